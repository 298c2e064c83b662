// The SDK's loop ends at a call that waits for an approval or for the app's own code, so a stopped run gets no further
// step. Here those calls get their results, and the last answer is added to what the SDK has made.
import { NOT_STARTED } from "../../gate/last-answer.js";
import type { Invocation } from "../sdk/invocation.js";
import type { FinishedStep, Part } from "./shapes.js";

const RESULTS = ["tool-result", "tool-error", "tool-output-denied"];

/** The errors for those calls among a step's `parts` that have no result. */
function refusalsFor(parts: readonly Part[]): Part[] {
  const ended = parts.filter(({ type, preliminary }) => RESULTS.includes(type) && !preliminary);
  return parts
    .filter(({ type, providerExecuted }) => type === "tool-call" && !providerExecuted)
    .filter((call) => !ended.some(({ toolCallId }) => toolCallId === call.toolCallId))
    .map((call) => ({ ...call, type: "tool-error", error: NOT_STARTED }));
}

/** For `generateText`, whose result and callbacks all read from its steps. */
export async function answerInStep(invocation: Invocation, step: FinishedStep): Promise<void> {
  const refusals = invocation.run.stoppedBy ? refusalsFor(step.content) : [];
  if (refusals.length === 0 || (await invocation.lastAnswer()) === undefined) return;
  const answer = { type: "text", text: await invocation.giveLastAnswer() };
  const output = { type: "error-text", value: NOT_STARTED };
  const results = refusals.map(({ toolCallId, toolName }) => ({ type: "tool-result", toolCallId, toolName, output }));
  const kept = step.content.filter(({ type }) => type !== "tool-approval-request" && type !== "text");
  Object.assign(step, { content: [...kept, ...refusals, answer], finishReason: "stop" });
  step.response.messages.push({ role: "tool", content: results }, { role: "assistant", content: [answer] });
}

const NO_USAGE = { inputTokens: 0, outputTokens: 0, totalTokens: 0, inputTokenDetails: {}, outputTokenDetails: {} };

/** For `streamText`. The function gives the parts that take the place of each. */
export function answerInStream(): (invocation: Invocation, part: Part) => Promise<Part[]> {
  let step: Part[] = [];
  let answered = false;
  return async (invocation, part) => {
    if (part.type === "start-step") step = [];
    if (/^(start-step|tool-(call|result|error|output-denied))$/.test(part.type)) step.push(part);
    if (part.type === "finish" && answered) return [{ ...part, finishReason: "stop" }];
    const refusals = part.type === "finish-step" && invocation.run.stoppedBy ? refusalsFor(step) : [];
    if (refusals.length === 0 || (await invocation.lastAnswer()) === undefined) return [part];
    const [id, text] = ["killcord", await invocation.giveLastAnswer()];
    answered = true;
    return [
      ...[...refusals, part, ...step.filter(({ type }) => type === "start-step")],
      { type: "text-start", id },
      { type: "text-delta", id, text },
      { type: "text-end", id },
      { ...part, finishReason: "stop", usage: NO_USAGE },
    ];
  };
}
