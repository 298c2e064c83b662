export { Denied, Halted, Unavailable } from "../../errors.js";
export { type GuardOptions, guard } from "./guard.js";
