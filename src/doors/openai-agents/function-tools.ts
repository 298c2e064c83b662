// A function tool, or an MCP server's, is guarded by its own `needsApproval` and guardrails.
import { Denied, messageOf, NotRun } from "../../errors.js";
import type { Action, Ticket } from "../../gate/action.js";
import { isRecord } from "../../text/record.js";
import { asText } from "../as-text.js";
import { toolScope } from "../tool-scope.js";
import { attemptFailed, beginAttempt, currentAttempt, watchTimeouts } from "./failures.js";
import type { GuardedRun } from "./guarded-run.js";
import { expectInvoke, watchInvoke } from "./invoke.js";
import { outside, overlay } from "./overlay.js";
import type { Guardrail, GuardrailUse, Item, Tool } from "./shapes.js";
import { allowSubstitutes } from "./typed-output.js";

const ALLOW = { behavior: { type: "allow" } } as const;

/** Gives the model `message` in the place of the call's result. */
function substitute({ substitutes }: GuardedRun, message: unknown) {
  substitutes.add(message);
  return { behavior: { type: "rejectContent", message } } as const;
}

interface Call {
  /** As the tool's schema parsed them. Only `needsApproval` is shown these. */
  readonly args: unknown;
  /** The run that handed it back for approval. */
  heldBy?: GuardedRun;
  ticket?: Ticket;
  /** The tool's schema rejects its arguments, so its body does not begin. */
  unfit?: boolean;
}

/** By the SDK's context, which a resume in the same process keeps, and then by the call's id. */
const calls = new WeakMap<object, Map<string | undefined, Call>>();
const fromServers = new WeakSet<Tool>();

function callsOf(context: object): Map<string | undefined, Call> {
  const found = calls.get(context) ?? new Map();
  calls.set(context, found);
  return found;
}

export function markAsMcp(tool: Tool): void {
  fromServers.add(tool);
}

/** The SDK marks an MCP server's tool only in private. One that the app lists itself shows by the SDK's extractor. */
const isListedMcp = (tool: Tool): boolean => String(tool.customDataExtractor).includes("getMcpCustomDataContext");

const actionOf = (tool: Tool, args: unknown): Action => ({
  ...(fromServers.has(tool) ? { scope: "mcp" } : toolScope(isListedMcp(tool))),
  name: tool.name,
  args,
});

function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}

const parse = (tool: Tool, { core }: GuardedRun, json: string) =>
  outside(() => core?.prepareFunctionToolInput(tool, json))?.result;

/** For a call that `needsApproval` was not shown. One that its schema rejects will not run, and is judged as written. */
function argsOf(tool: Tool, guardedRun: GuardedRun, json: string): unknown {
  const result = parse(tool, guardedRun, json);
  return result?.success ? result.value : parsed(json);
}

/** Conditional approval needs a JSON object from the model, and plain data from the schema: no `Date`, for one. */
function isPlain({ core }: GuardedRun, tool: Tool | undefined, json: string): boolean {
  try {
    core?.prepareFunctionToolInput({ invoke: tool?.invoke }, json);
  } catch {
    return false;
  }
  return isRecord(parsed(json));
}

/** Takes in the calls that are about to run. */
export function expectCalls(guardedRun: GuardedRun, items: readonly Item[]): void {
  guardedRun.substitutes.clear();
  guardedRun.unconditional = items.flatMap(({ type, name = "", arguments: json = "" }) => {
    const tool = guardedRun.tools.get(name.slice(name.lastIndexOf(".") + 1));
    return type === "function_call" && !isPlain(guardedRun, tool, json) ? (tool?.name ?? name) : [];
  });
}

async function before(tool: Tool, guardedRun: GuardedRun, { context, agent, toolCall }: GuardrailUse) {
  const { callId } = toolCall;
  const { invocation, resumed, checksFirst } = guardedRun;
  const known = callsOf(context).get(callId);
  // The look that comes before a request for approval runs nothing.
  if (checksFirst && known?.heldBy === guardedRun && !resumed.has(callId)) return ALLOW;
  callsOf(context).delete(callId);
  const current = known && !known.ticket && (known.heldBy === undefined || resumed.has(callId));
  const args = current ? known.args : argsOf(tool, guardedRun, toolCall.arguments);
  const answer = await invocation.tools.admit(callId, actionOf(tool, args), invocation.caller(agent.name));
  if (answer.kind === "deny") return substitute(guardedRun, answer.error.message);
  if (answer.kind === "repeat") return substitute(guardedRun, `${asText(answer.result)}\n\n${answer.note}`.trim());
  const unfit = parse(tool, guardedRun, toolCall.arguments)?.success === false;
  callsOf(context).set(callId, { args, ticket: answer.ticket, unfit });
  expectInvoke(guardedRun, tool, answer.ticket);
  return ALLOW;
}

async function after(tool: Tool, guardedRun: GuardedRun, { context, toolCall, output }: GuardrailUse) {
  const { ticket, unfit } = callsOf(context).get(toolCall.callId) ?? {};
  callsOf(context).delete(toolCall.callId);
  if (!ticket || currentAttempt()?.stopped) return ALLOW;
  const { invocation } = guardedRun;
  const caller = invocation.caller(ticket.action.node);
  const failed = attemptFailed(output);
  // A guardrail is shown no error, so `watchInvoke` passes a `NotRun` on as the output.
  const notRun = output instanceof NotRun ? output : unfit && failed ? new NotRun(asText(output)) : undefined;
  try {
    const ended = notRun ? { error: notRun } : { result: output };
    const cleared = await invocation.tools.finish(ticket, caller, ended, failed ? "error" : "ok");
    return Object.is(cleared, output) ? ALLOW : substitute(guardedRun, tool.outputSchema ? cleared : asText(cleared));
  } catch (error) {
    if (error instanceof Denied || (notRun && !invocation.run.signal.aborted))
      return substitute(guardedRun, messageOf(error));
    throw error;
  }
}

/** A tool that was copied inside a run brings that run's guardrails with it. */
const others = (guardrails: readonly Guardrail[] = []) => guardrails.filter(({ name }) => name !== "killcord");

function reviewing(tool: Tool, own: Tool["needsApproval"], guardedRun: GuardedRun): Tool["needsApproval"] {
  return async (context, args, callId) => {
    const { invocation, resumed, agent } = guardedRun;
    const call: Call = { args };
    callsOf(context).set(callId, call);
    // On a resume the SDK may ask again, and then goes by the answer that the app gave.
    const held =
      (await own?.(context, args, callId)) ||
      resumed.has(callId) ||
      (await invocation.tools.needsReview(callId, actionOf(tool, args), invocation.caller(agent)));
    if (held) call.heldBy = guardedRun;
    return held;
  };
}

export function guardFunctionTool(tool: Tool): void {
  // With conditional approval, the SDK ends the run at a call that is not plain. Left as it was, the tool runs the call
  // or has the model try again, and its guardrails still judge whatever runs.
  overlay(tool, "needsApproval", (own, guardedRun) =>
    guardedRun.unconditional.includes(tool.name) ? own : reviewing(tool, own, guardedRun),
  );
  overlay(tool, "inputGuardrails", (own, guardedRun): Guardrail[] => {
    beginAttempt(guardedRun.core);
    return [...others(own), { type: "tool_input", name: "killcord", run: (use) => before(tool, guardedRun, use) }];
  });
  overlay(tool, "outputGuardrails", (own, guardedRun): Guardrail[] => [
    { type: "tool_output", name: "killcord", run: (use) => after(tool, guardedRun, use) },
    ...others(own),
  ]);
  watchInvoke(tool);
  watchTimeouts(tool);
  allowSubstitutes(tool);
}
