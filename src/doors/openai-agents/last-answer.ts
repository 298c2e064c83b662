// With `onHalt`, a stop does not abort the SDK's loop. Its tools are refused, and the last answer takes the place of
// the model's next reply. So the result, the stream and the session all get a whole history.
import { NOT_STARTED } from "../../gate/last-answer.js";
import type { Invocation } from "../sdk/invocation.js";
import { overlay } from "./overlay.js";
import type { Agent, AgentGuardrail, Model, Reply, Result, RunOptions, State, StreamEvent } from "./shapes.js";

function replyWith(text: string): Reply {
  const message = { type: "message", role: "assistant", status: "completed", content: [{ type: "output_text", text }] };
  const counts = { requests: 0, inputTokens: 0, outputTokens: 0, totalTokens: 0 };
  return { output: [message], usage: { ...counts, inputTokensDetails: [], outputTokensDetails: [] } };
}

function noteReply(invocation: Invocation, { output }: Reply): void {
  if (output.every(({ type }) => type === "message" || type === "reasoning")) invocation.answered = "model";
}

export function orLastAnswer(invocation: Invocation, ask: Model["getResponse"]): Model["getResponse"] {
  if (invocation.onHalt === undefined) return ask;
  return async (request) => {
    const reply = await invocation.unlessStopped(() => ask(request));
    if (reply) noteReply(invocation, reply);
    return reply ?? replyWith(await invocation.giveLastAnswer());
  };
}

type Stream = (request: Parameters<Model["getResponse"]>[0]) => AsyncGenerator<StreamEvent>;

export function orStreamedLastAnswer(invocation: Invocation, ask: Stream): Stream {
  if (invocation.onHalt === undefined) return ask;
  return async function* (request) {
    const events = ask(request);
    let wrote = false;
    try {
      for (;;) {
        const next = await invocation.unlessStopped(() => events.next());
        if (!next) break;
        if (next.done) return;
        const { type, response } = next.value;
        wrote ||= type === "output_text_delta";
        if (type === "response_done" && response) noteReply(invocation, response);
        yield next.value;
        if (type === "response_done") return;
      }
    } finally {
      await events.return(undefined);
    }
    const text = await invocation.giveLastAnswer();
    yield { type: "output_text_delta", delta: wrote ? `\n\n${text}` : text };
    yield { type: "response_done", response: { id: "", ...replyWith(text) } as Reply };
  };
}

/** A stop in the last turn that `maxTurns` allows leaves no turn for the answer, so the SDK's handler gives it. */
export function withAnswerAtMaxTurns(
  invocation: Invocation,
  own: RunOptions["errorHandlers"],
): RunOptions["errorHandlers"] {
  if (invocation.onHalt === undefined) return own;
  return {
    ...own,
    async maxTurns(failure) {
      if (!invocation.run.stoppedBy) return (own?.maxTurns ?? own?.default)?.(failure);
      const text = await invocation.giveLastAnswer();
      return { finalOutput: failure.runData.lastAgent.outputType === "text" ? text : JSON.parse(text) };
    },
  };
}

/** The SDK's loop ends at a call that waits for approval. In a stopped run, this refuses those calls and resumes it. */
export async function resumeForAnswer<R extends Result>(
  invocation: Invocation,
  { state }: Result,
  resume: (state: State) => Promise<R>,
): Promise<R | undefined> {
  if (invocation.answered || (await invocation.lastAnswer()) === undefined) return undefined;
  const waiting = state.getInterruptions();
  for (const call of waiting) state.reject(call, { message: NOT_STARTED });
  return waiting.length > 0 ? resume(state) : undefined;
}

const PASSED = { tripwireTriggered: false, outputInfo: undefined };

export function clearWayForAnswer(agent: Agent): void {
  // A refusal must not become the final output.
  overlay(agent, "toolUseBehavior", (own, { invocation }) =>
    invocation.onHalt !== undefined && invocation.run.stoppedBy ? "run_llm_again" : own,
  );
  // A guardrail often asks a model, which a stopped run cannot. The last answer is the app's own text, and needs none.
  const wrapped = (own: readonly AgentGuardrail[], run: (execute: () => Promise<unknown>) => Promise<unknown>) =>
    own.map((guardrail) => ({ ...guardrail, execute: (use: unknown) => run(async () => guardrail.execute(use)) }));
  overlay(agent, "inputGuardrails", (own, { invocation }) =>
    invocation.onHalt === undefined
      ? own
      : wrapped(own, (execute) =>
          execute().catch((error) => {
            // The model's own reply must not go out unchecked.
            if (invocation.run.stoppedBy && invocation.answered !== "model") return PASSED;
            throw error;
          }),
        ),
  );
  overlay(agent, "outputGuardrails", (own, { invocation }) =>
    invocation.onHalt === undefined
      ? own
      : wrapped(own, async (execute) => (invocation.answered === "onHalt" ? PASSED : execute())),
  );
}
