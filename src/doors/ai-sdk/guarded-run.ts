import { currentRun, type Run } from "../../gate/run.js";
import { Invocation, type SdkOptions, threadOf } from "../sdk/invocation.js";
import type { ToolCalls } from "../sdk/tool-calls.js";
import type { Source } from "../source.js";

/** What the caller passed to `generateText`, `streamText`, or an agent's `generate` or `stream`. */
// biome-ignore lint/suspicious/noExplicitAny: the caller knows the shape of its own context, and the SDK's versions differ.
export type Call = Readonly<Record<string, any>>;

/** One call of the SDK, once its run has started. */
export interface GuardedRun {
  readonly invocation: Invocation;
  /** The `id` of the agent that was called, if it has one. */
  readonly agent: string | undefined;
  /** The names of the tools without `execute` that the model has called. */
  readonly runByApp: Set<string>;
  /** It is a call of `streamText`, and its stream has begun. */
  streams?: true;
}

const toolsOf = new WeakMap<Run, ToolCalls>();

export async function startGuardedRun(
  source: Source<Call>,
  options: SdkOptions<Call>,
  call: Call,
  agent: string | undefined,
): Promise<GuardedRun> {
  const thread = threadOf(options, call);
  const parent = currentRun();
  const above = parent && toolsOf.get(parent);
  if (above) above.delegates = true;
  const run = await source.startRun(call, { door: "ai-sdk", thread });
  // A sub-agent's request for approval would go to the tool that called it, which only wants its text.
  const resumable = above === undefined && run.thread !== run.id;
  const invocation = new Invocation(source, run, call.abortSignal, resumable, options.onHalt);
  toolsOf.set(run, invocation.tools);
  return { invocation, agent, runByApp: new Set() };
}
