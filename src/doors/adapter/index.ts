export { Denied, Halted, InputError, NotRun, Unavailable } from "../../errors.js";
export type { Usage } from "../../prices/price.js";
export { ReviewPending } from "../sdk/tool-calls.js";
export { createAdapter } from "./adapter.js";
export type {
  Adapter,
  AdapterRun,
  AgentProcess,
  GuardOptions,
  ModelReply,
  ModelRequest,
  StartedTool,
  StartOptions,
  ToolCall,
} from "./types.js";
