export { Denied, Halted, NotRun, Unavailable } from "../adapter/index.js";
export { guardTransport } from "./code-mode.js";
export { type GuardOptions, guard } from "./guard.js";
