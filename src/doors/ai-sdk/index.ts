export { Denied, Halted, NotRun, Unavailable } from "../../errors.js";
export { type GuardOptions, guard } from "./guard.js";
