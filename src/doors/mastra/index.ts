export { Denied, Halted, NotRun, Unavailable } from "../adapter/index.js";
export { type GuardOptions, guard } from "./guard.js";
