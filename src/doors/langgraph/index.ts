export { Denied, Halted, NotRun, Unavailable } from "../../errors.js";
export { guard } from "./guard.js";
export { type GuardNodeOptions, guardNode } from "./guard-node.js";
export { guardTools } from "./guard-tools.js";
export type { GuardGraphOptions, GuardOptions } from "./options.js";
export { type RewindOptions, type Rewound, rewind } from "./rewind.js";
export { type LoopRouterOptions, loopRouter } from "./router.js";
