import { messageOf } from "../../errors.js";
import type { Passage, Place } from "../passage.js";
import { asText, contentOf, readMessage } from "./messages.js";
import type { ToolUse } from "./seam/interceptor.js";
import { controlFlowOf } from "./seam/task.js";

function reply(use: ToolUse, id: string, status: "success" | "error", content: string, artifact?: unknown): unknown {
  const message = use.message({ status, content, artifact, name: use.name, tool_call_id: id });
  return use.paired ? [message, artifact] : message;
}

/** Notes join a result that is prose. Code may parse any other, so those notes wait for the model's next prompt. */
function withNotes(passage: Passage, use: ToolUse, result: unknown): unknown {
  const content = use.paired && Array.isArray(result) ? result[0] : result;
  if (use.id === undefined || typeof content !== "string" || /^\s*[[{]/.test(content)) return result;
  const noted = [content, ...passage.notes()].join("\n\n");
  return use.paired ? [noted, (result as unknown[])[1]] : noted;
}

/** Runs one tool call if the gate admits it. A refusal goes back to the model as the call's result. */
export async function passTool(
  passage: Passage,
  use: ToolUse,
  place: Place,
  go: () => Promise<unknown>,
): Promise<unknown> {
  const { name, args, id, paired } = use;
  const admission = await passage.admit({ scope: "tool", name, args }, place);
  if (admission.kind === "deny") {
    if (id === undefined) throw admission.error;
    return reply(use, id, "error", [admission.error.message, ...passage.notes()].join("\n\n"));
  }
  if (admission.kind === "repeat") {
    const { result, note } = admission;
    const [content, artifact] = paired && Array.isArray(result) ? result : [result];
    if (id !== undefined)
      return reply(use, id, "success", [asText(content), note, ...passage.notes()].join("\n\n"), artifact);
    passage.tell(note);
    return paired ? [content, artifact] : content;
  }

  let result: unknown;
  try {
    result = await passage.race(go);
  } catch (error) {
    // LangGraph runs a tool that called `interrupt` again from its start, and requires it to have done nothing yet.
    const flow = controlFlowOf(error);
    const status = flow === "pause" || use.unfit ? "not-run" : flow ? "ok" : place.signal.aborted ? "unknown" : "error";
    await passage.settle(admission.ticket, { status, result: flow ? undefined : messageOf(error) });
    throw error;
  }
  const content = contentOf(result, paired);
  const failed = (typeof result === "object" && readMessage(result)?.failed) || undefined;
  await passage.settle(admission.ticket, {
    status: "ok",
    result: paired && Array.isArray(result) ? [content, result[1]] : content,
    step: { kind: "call", actor: place.actor, name, args, result: content, failed },
  });
  return withNotes(passage, use, result);
}
