import { randomUUID } from "node:crypto";
import type { Message } from "./shapes.js";

/** The two messages with which the CLI ends a turn. No model wrote this one, so it has no usage. */
export function lastMessages(text: string, session_id: string | undefined): Message[] {
  const usage = { input_tokens: 0, output_tokens: 0, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 };
  const [content, stop_reason] = [[{ type: "text", text }], "end_turn"];
  const message = {
    id: randomUUID(),
    type: "message",
    role: "assistant",
    model: "<synthetic>",
    content,
    stop_reason,
    usage,
  };
  const reply = { type: "assistant", message, parent_tool_use_id: null };
  const totals = { duration_ms: 0, duration_api_ms: 0, num_turns: 0, total_cost_usd: 0, usage, modelUsage: {} };
  const result = {
    type: "result",
    subtype: "success",
    is_error: false,
    result: text,
    stop_reason,
    permission_denials: [],
  };
  return [reply, { ...result, ...totals }].map((each) => ({ ...each, session_id, uuid: randomUUID() }));
}
