import { InputError } from "../../errors.js";
import type { OnHalt } from "../../gate/last-answer.js";
import { watched } from "../provider-fetch.js";
import { recordInput } from "../sdk/input.js";
import { Invocation, type SdkOptions, threadOf } from "../sdk/invocation.js";
import { Source } from "../source.js";
import { expectPending, guardAgents, guardPending } from "./agents.js";
import { coreOf } from "./core.js";
import type { GuardedRun } from "./guarded-run.js";
import { clearWayForAnswer, resumeForAnswer, withAnswerAtMaxTurns } from "./last-answer.js";
import { guardModel, guardProvider } from "./model.js";
import { definingPrototype, inside, outside, overlay } from "./overlay.js";
import type { Agent, Result, Runner, RunOptions, State, StreamedResult } from "./shapes.js";
import { followStream } from "./stream.js";

/** The options of `runner.run`. On a resume, `context` is the state's. */
// biome-ignore lint/suspicious/noExplicitAny: the caller knows the shape of its own context.
type Call = Readonly<Record<string, any>>;

/** The default `thread` is the session's id, the `conversationId`, or the runner's `groupId`. */
export type GuardOptions = SdkOptions<Call>;

type Request = Parameters<GuardedRun["delegate"]>;

const guarded = new WeakSet<object>();

const stateIn = (input: unknown): State | undefined =>
  typeof (input as State | undefined)?.getInterruptions === "function" ? (input as State) : undefined;

async function invoke(
  source: Source<Call>,
  thread: string | undefined,
  call: Call,
  [runner, go, agent, input, options = {}]: Request,
  onHalt?: OnHalt,
): Promise<Result> {
  if (typeof agent?.getAllTools !== "function") throw new InputError("runner.run needs an Agent first.");
  const state = stateIn(input);
  guardAgents(agent);
  if (onHalt !== undefined) clearWayForAnswer(agent);
  if (state) guardPending(state);
  guardProvider(runner.config.modelProvider);
  guardModel(runner.config.model);
  // A session that compacts itself has a client of its own, which may have been given another `fetch`.
  const client = options.session?.client;
  if (typeof client?.fetch === "function") client.fetch = watched(client.fetch);
  const core = await coreOf(agent);
  const run = await source.startRun(call, { door: "openai-agents", thread });
  // The SDK passes an agent tool's request for approval up to the caller, but a tool that calls `run` would drop it.
  const resumable = run.thread !== run.id && (thread !== undefined || options.context !== undefined);
  const invocation = new Invocation(source, run, options.signal, resumable, onHalt);
  const guardedRun: GuardedRun = {
    invocation,
    core,
    resumed: new Set(state?.getInterruptions().map(({ rawItem }) => rawItem.callId)),
    checksFirst: (options.toolExecution ?? runner.config.toolExecution)?.preApprovalInputGuardrails === true,
    tools: new Map(),
    unconditional: [],
    substitutes: new Set(),
    agent: (state?._currentAgent ?? agent).name,
    delegate(...request) {
      invocation.tools.delegates = true;
      return invoke(source, undefined, call, request);
    },
  };
  const controller = new AbortController();
  invocation.onAbort((reason) => queueMicrotask(() => controller.abort(reason)));
  return invocation.complete(
    async () => {
      if (state) expectPending(guardedRun, state);
      else await recordInput(run, agent.instructions, input);
      const errorHandlers = withAnswerAtMaxTurns(invocation, options.errorHandlers);
      const given: RunOptions = { ...options, errorHandlers, signal: controller.signal };
      const start = (from: unknown) => inside.run(guardedRun, () => go.call(runner, agent, from, given));
      const result = await start(input);
      if (result.completed) {
        followStream(invocation, result as StreamedResult, start as (from: State) => Promise<StreamedResult>);
        return result;
      }
      invocation.paused = Boolean(result.interruptions?.length);
      return (await resumeForAnswer(invocation, result, start)) ?? result;
    },
    (result) => result.completed !== undefined,
  );
}

/**
 * A runner in whose runs every model, tool, handoff and sub-agent passes killcord's gate. It throws `Halted` when the
 * run is stopped, and a refused tool call goes back to the model as that call's result.
 */
export function guard<R extends { run(agent: never, input: never): Promise<unknown> }>(
  runner: R,
  options: GuardOptions = {},
): R {
  const original = runner as unknown as Runner;
  if (typeof original?.config?.modelProvider?.getModel !== "function") {
    throw new InputError("guard() takes a Runner, such as guard(new Runner()).");
  }
  if (guarded.has(runner)) throw new InputError("guard() was given a runner that is guarded already.");
  const source = new Source(options, "guard()", ["thread", "onHalt"]);
  source.announce("openai-agents");
  overlay(
    definingPrototype(original, "run"),
    "run",
    (own, guardedRun) =>
      function (this: Runner, ...rest) {
        return guardedRun.delegate(this, own, ...rest);
      },
  );

  async function run(agent: Agent, input: unknown, given: RunOptions = {}): Promise<Result> {
    const state = stateIn(input);
    const call = { ...given, context: state?._context?.context ?? given.context };
    const thread =
      threadOf(options, call) ??
      (await given.session?.getSessionId()) ??
      given.conversationId ??
      state?._conversationId ??
      original.config.groupId;
    const go = outside(() => original.run);
    return invoke(source, thread, call, [original, go, agent, input, given], options.onHalt);
  }

  const result = Object.create(runner, { run: { value: run } });
  guarded.add(result);
  return result;
}
