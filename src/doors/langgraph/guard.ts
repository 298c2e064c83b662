import type { CheckpointTuple } from "@langchain/langgraph";
import { InputError } from "../../errors.js";
import { isCommand } from "../../formats/langchain/messages.js";
import { lastAnswer } from "../../gate/last-answer.js";
import { topologyOf } from "../../traces/topology.js";
import { GraphWords } from "../conversation/graph-words.js";
import { ChainSpans } from "./internals/chains.js";
import { intercepted, mergeConfigs, outerSignal } from "./internals/context.js";
import { shapeOf } from "./internals/graph-shape.js";
import { installPatches } from "./internals/install.js";
import type { Config } from "./internals/interceptor.js";
import { type Agent, isGuarded, isPregel, type Pregel, pregelOf, type Stream, wrapGraph } from "./internals/pregel.js";
import { StoredThread } from "./internals/stored-thread.js";
import { Invocation } from "./invocation.js";
import { checkTakesAnswer, isInterrupt, streamLastAnswer } from "./last-answer.js";
import { type GuardGraphOptions, Source } from "./options.js";
import { abandonLaterEffects } from "./time-travel.js";
import { answerOpenCalls, noteEnd, noteResume } from "./unanswered-calls.js";

/** A compiled graph, or the agent that `createAgent` returns. */
export type Graph = { invoke(input: never, config?: never): Promise<unknown> };

const sources = new WeakMap<object, Source>();

/** Where the runs of a guarded graph, or of any copy of it, come from. */
export const sourceOf = (graph: Pregel): Source | undefined => sources.get(graph.constructor);

/**
 * A copy of `graph` in which every node, tool, model and retriever passes killcord's gate. Each invocation is a run.
 * It throws `Halted` when the run is stopped, and a refused tool call goes back to the model as that call's result.
 */
export function guard<G extends Graph>(graph: G, options: GuardGraphOptions = {}): G {
  if (isGuarded(pregelOf(graph, "guard()"))) {
    throw new InputError(
      "guard() was given a graph that is guarded already. Guard the original, once for each policy.",
    );
  }
  const source = new Source(options, "guard()", ["onHalt"]);
  const { onHalt } = options;
  if (onHalt !== undefined) checkTakesAnswer(pregelOf(graph, "guard()"));
  source.announce("langgraph", topologyOf(shapeOf(pregelOf(graph, "guard()"))));
  const original = graph as unknown as Pregel | Agent;
  const systemPrompt = isPregel(original) ? undefined : original.options?.systemPrompt;
  const words = new GraphWords();
  let installed: Promise<void> | undefined;

  async function* invoke(self: Pregel, input: unknown, given: Config, stream: Stream): AsyncGenerator<unknown> {
    installed ??= installPatches(self);
    await installed;
    const config = mergeConfigs(self.config, given);
    const run = await source.start(config);
    run.abortOn(given.signal, outerSignal(given));
    const chains = run.policy.spans.includes("chain") ? new ChainSpans(run) : undefined;
    const invocation = new Invocation(run, words, chains);
    // A caller who closes the stream aborts this signal, and may never call this generator again.
    run.signal.addEventListener("abort", () => queueMicrotask(() => invocation.end({ error: run.signal.reason })));
    const thread = StoredThread.of(self, config);
    const named = config.configurable?.checkpoint_id;
    const resumes = input === null || input === undefined || isCommand(input);
    let start: CheckpointTuple | undefined;
    let chunks: AsyncGenerator<unknown> | undefined;
    let answer: string | undefined;
    try {
      run.signal.throwIfAborted();
      await words.recordInput(run, input, systemPrompt);
      start = await thread?.checkpoint(named);
      if (thread && start) {
        await abandonLaterEffects(run, thread, start, named !== undefined);
        if (resumes) await noteResume(thread, start, run.id);
      }
      const traced = chains?.addTo(given) ?? given;
      const inner = stream(
        await answerOpenCalls(self, input, config, start),
        intercepted(traced, run.signal, invocation, run),
      );
      chunks = inner;
      const interrupts: unknown[] = [];
      for (;;) {
        const { done, value } = await run.enter(() => inner.next());
        if (done) break;
        // A last answer would end the turn, and leave the caller with an interrupt that it cannot resume.
        if (onHalt !== undefined && isInterrupt(value)) interrupts.push(value);
        else yield value;
      }
      await invocation.end();
      if (run.stoppedBy) throw run.stoppedBy;
      yield* interrupts;
    } catch (error) {
      await invocation.end({ error });
      answer = await lastAnswer(run, onHalt, error);
      if (answer === undefined) throw run.stoppedBy ?? error;
    } finally {
      await invocation.end({ error: undefined });
      await chunks?.return(undefined);
      // Without this memo, the calls that are open count as unknown.
      if (thread && chunks && !invocation.finished)
        await noteEnd(thread, start, run.id, invocation.calls).catch(() => {});
      await source.deliver();
    }
    if (answer !== undefined) yield* streamLastAnswer(self, { input, resumes, given, invocation }, answer);
  }

  const guarded = wrapGraph(original, invoke);
  sources.set(pregelOf(guarded, "guard()").constructor, source);
  return guarded as unknown as G;
}
