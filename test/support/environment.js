// Every test loads this file, so it does not wait for all of internals.js.
export { scratch, scrubbedEnv } from "../../dist/doors/adapter/contract/environment.js";
