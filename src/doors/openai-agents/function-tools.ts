// A function tool, or an MCP server's, is guarded by its own `needsApproval` and guardrails.
import { Denied, messageOf } from "../../errors.js";
import type { Action, Ticket } from "../../gate/action.js";
import { isRecord } from "../../text/record.js";
import { asText } from "../as-text.js";
import type { Guarding } from "./guarding.js";
import { overlay } from "./overlay.js";
import type { Guardrail, GuardrailUse, Reply, Tool } from "./shapes.js";

/** What the SDK returns for a tool that threw, unless the tool has an `errorFunction`. */
const THREW = /^An error occurred while running the tool\./;
const ALLOW = { behavior: { type: "allow" } } as const;
const rejection = (message: string) => ({ behavior: { type: "rejectContent", message } }) as const;

interface Call {
  /** As the tool's schema parsed them. Only `needsApproval` is shown these. */
  readonly args: unknown;
  /** The run that handed it back for approval. */
  heldBy?: Guarding;
  ticket?: Ticket;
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

const actionOf = (tool: Tool, args: unknown): Action => ({
  scope: fromServers.has(tool) ? "mcp" : "tool",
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

export function garbledIn({ output }: Reply): string[] {
  return output.flatMap((item) =>
    item.type === "function_call" && !isRecord(parsed(item.arguments ?? "")) ? (item.name ?? []) : [],
  );
}

async function before(tool: Tool, guarding: Guarding, { context, agent, toolCall }: GuardrailUse) {
  const { callId } = toolCall;
  const { invocation, resumed, checksFirst } = guarding;
  const known = callsOf(context).get(callId);
  // The look that comes before a request for approval runs nothing.
  if (checksFirst && known?.heldBy === guarding && !resumed.has(callId)) return ALLOW;
  callsOf(context).delete(callId);
  const current = known && !known.ticket && (known.heldBy === undefined || resumed.has(callId));
  const args = current ? known.args : parsed(toolCall.arguments);
  const answer = await invocation.tools.admit(callId, actionOf(tool, args), invocation.place(agent.name));
  if (answer.kind === "deny") return rejection(answer.error.message);
  if (answer.kind === "repeat") return rejection(`${asText(answer.result)}\n\n${answer.note}`.trim());
  callsOf(context).set(callId, { args, ticket: answer.ticket });
  return ALLOW;
}

async function after({ invocation }: Guarding, { context, toolCall, output }: GuardrailUse) {
  const ticket = callsOf(context).get(toolCall.callId)?.ticket;
  callsOf(context).delete(toolCall.callId);
  if (!ticket) return ALLOW;
  const { tools } = invocation;
  const place = invocation.place(ticket.action.node);
  try {
    const threw = typeof output === "string" && THREW.test(output);
    const cleared = await (threw ? tools.threw(ticket, place, output) : tools.returned(ticket, place, output));
    return Object.is(cleared, output) ? ALLOW : rejection(threw ? messageOf(cleared) : asText(cleared));
  } catch (error) {
    if (error instanceof Denied) return rejection(error.message);
    throw error;
  }
}

/** A tool that was copied inside a run brings that run's guardrails with it. */
const others = (guardrails: readonly Guardrail[] = []) => guardrails.filter(({ name }) => name !== "killcord");

function reviewing(tool: Tool, own: Tool["needsApproval"], guarding: Guarding): Tool["needsApproval"] {
  return async (context, args, callId) => {
    const { invocation, resumed, agent } = guarding;
    const call: Call = { args };
    callsOf(context).set(callId, call);
    // On a resume the SDK may ask again, and then goes by the answer that the app gave.
    const held =
      (await own?.(context, args, callId)) ||
      resumed.has(callId) ||
      (await invocation.tools.needsReview(callId, actionOf(tool, args), invocation.place(agent)));
    if (held) call.heldBy = guarding;
    return held;
  };
}

export function coverFunctionTool(tool: Tool): void {
  // The SDK ends the run to ask a person about a garbled call of a tool with conditional approval. Left as it was, the
  // tool has the model try again, and its guardrails still judge whatever runs.
  overlay(tool, "needsApproval", (own, guarding) =>
    guarding.garbled.some((name) => name === tool.name || name.endsWith(`.${tool.name}`))
      ? own
      : reviewing(tool, own, guarding),
  );
  overlay(tool, "inputGuardrails", (own, guarding): Guardrail[] => [
    ...others(own),
    { type: "tool_input", name: "killcord", run: (use) => before(tool, guarding, use) },
  ]);
  overlay(tool, "outputGuardrails", (own, guarding): Guardrail[] => [
    { type: "tool_output", name: "killcord", run: (use) => after(guarding, use) },
    ...others(own),
  ]);
}
