export { similarity } from "./similarity.js";
export type { Finding, Step } from "./step.js";
export { Watchdog, type WatchdogOptions, type WatchdogReport } from "./watchdog.js";
