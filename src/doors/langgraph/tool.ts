import { type Denied, messageOf } from "../../errors.js";
import { contentOf, conversationOf, isCommand, readMessage } from "../../formats/langchain/messages.js";
import type { Caller, Ticket } from "../../gate/action.js";
import { settleIfNotRun } from "../../gate/not-run.js";
import { perform, release } from "../../gate/perform.js";
import type { Run } from "../../gate/run.js";
import { asText } from "../as-text.js";
import { toolScope } from "../tool-scope.js";
import { outcomeOf } from "./control-flow.js";
import type { ToolUse } from "./internals/interceptor.js";

function reply(use: ToolUse, id: string, status: "success" | "error", content: string, artifact?: unknown): unknown {
  const message = use.message({ status, content, artifact, name: use.name, tool_call_id: id });
  return use.paired ? [message, artifact] : message;
}

/** Notes join a result that is prose. Code may parse any other, so those notes wait for the model's next prompt. */
function withNotes(run: Run, use: ToolUse, result: unknown): unknown {
  const content = use.paired && Array.isArray(result) ? result[0] : result;
  if (use.id === undefined || typeof content !== "string" || /^\s*[[{]/.test(content)) return result;
  const noted = [content, ...run.notes()].join("\n\n");
  return use.paired ? [noted, (result as unknown[])[1]] : noted;
}

/** What a call gave, or the message of what it threw. */
export interface ToolResult {
  readonly result: unknown;
  readonly threw?: boolean;
}

function refuse(run: Run, use: ToolUse, error: Denied): unknown {
  if (use.id === undefined) throw error;
  return reply(use, use.id, "error", [error.message, ...run.notes()].join("\n\n"));
}

/** Resolves with what the model may read of a call that has ended, or throws what it may read of its error. */
export async function releaseTool(
  run: Run,
  use: ToolUse,
  caller: Caller,
  ended: ToolResult,
  error?: unknown,
): Promise<unknown> {
  const { result, threw } = ended;
  const paired = use.paired && Array.isArray(result);
  const output: unknown = paired ? result[0] : result;
  const judged = isCommand(output) && conversationOf(output).length > 1 ? output.update : contentOf(output, false);
  const answer = await release(
    run,
    { ...toolScope(use.mcp), name: use.name, args: use.edit?.args ?? use.args },
    judged,
    caller,
  );
  if (answer.kind === "deny") return refuse(run, use, answer.error);
  if (threw) throw answer.result === result && error ? error : new Error(String(answer.result));
  const cleared = judged === output ? answer.result : answer.mask(output);
  return withNotes(run, use, paired ? [cleared, result[1]] : cleared);
}

/**
 * Runs one tool call if the gate admits it. A refusal goes back to the model as the call's result. Unless `releaseResult`
 * keeps the result across an interrupt, its review is waited for: on a resume the tool would run again.
 */
export function performTool(
  run: Run,
  use: ToolUse,
  caller: Caller,
  go: (withheld: boolean) => Promise<unknown>,
  releaseResult = (ended: ToolResult, error?: unknown) =>
    releaseTool(run, use, { ...caller, onReview: undefined }, ended, error),
): Promise<unknown> {
  const { name, args, id, paired } = use;
  const { scope, asTool } = toolScope(use.mcp);
  let held = false;
  const work = (_signal: AbortSignal, ticket: Ticket) => {
    const { action, edited } = ticket;
    if (action.refundable) use.onLateError = (error) => settleIfNotRun(run, ticket, error);
    if (edited) use.edit = { args: action.args, note: edited };
    held = run.withholds(scope, name, asTool);
    return go(held);
  };
  return perform<unknown>(run, { scope, asTool, name, args, withholds: true, acceptEdit: use.parse }, work, caller, {
    refused: (error) => refuse(run, use, error),
    repeated(result, note) {
      const [content, artifact] = paired && Array.isArray(result) ? result : [result];
      if (id !== undefined)
        return reply(use, id, "success", [asText(content), note, ...run.notes()].join("\n\n"), artifact);
      run.unread.add(note);
      return paired ? [content, artifact] : content;
    },
    returned(result) {
      const content = contentOf(result, paired);
      const failed = (typeof result === "object" && readMessage(result)?.results[0]?.failed) || undefined;
      return {
        result: paired && Array.isArray(result) ? [content, result[1]] : content,
        step: { kind: "call", actor: caller.actor, name, args: use.edit?.args ?? args, result: content, failed },
      };
    },
    threw: (error) => (use.unfit ? { status: "not-run" } : outcomeOf(error)),
    release(ended) {
      if ("result" in ended) return held ? releaseResult(ended) : withNotes(run, use, ended.result);
      if (!held) throw ended.error;
      return releaseResult({ result: messageOf(ended.error), threw: true }, ended.error);
    },
  });
}
