import { InputError } from "../../errors.js";
import { isRecord } from "../../text/record.js";
import { recordInput } from "../sdk/input.js";
import type { SdkOptions } from "../sdk/invocation.js";
import { Source } from "../source.js";
import { withApprovals } from "./approvals.js";
import { type Call, type GuardedRun, startGuardedRun } from "./guarded-run.js";
import { withLastAnswer } from "./last-answer.js";
import { guardModel } from "./model.js";
import { resolveModel } from "./resolve-model.js";
import type { Settings, StepCallbacks } from "./shapes.js";
import { withEndWatcher } from "./stream.js";
import { guardTool, hideRefusedCalls } from "./tools.js";

/** A function for `thread` or `labels` is given the options of the call. */
export type GuardOptions = SdkOptions<Call>;

interface Agent {
  readonly id?: string;
  readonly settings?: StepCallbacks & {
    readonly prepareCall?: (call: Settings) => Settings | undefined | PromiseLike<Settings>;
  };
  generate(call: Call): Promise<unknown>;
  stream(call: Call): Promise<unknown>;
}

type Guardable = ((call: never) => unknown) | { generate(call: never): unknown; stream(call: never): unknown };

const guarded = new WeakSet<object>();

/** The same settings, with the gate in front of every model and tool. */
function guardSettings(settings: Settings, running: Promise<GuardedRun>, answers: boolean): Settings {
  const started = running.then(async (guardedRun) => {
    const { system, instructions, prompt, messages } = settings;
    await recordInput(guardedRun.invocation.run, instructions ?? system, messages ?? prompt);
    return guardedRun;
  });
  started.catch(() => {});
  const model = resolveModel(settings.model);
  const own = settings.prepareStep ?? settings.experimental_prepareStep;
  const tools = Object.entries(settings.tools ?? {}).map(([name, tool]) => [name, guardTool(name, tool, started)]);
  const guarded: Settings = {
    ...settings,
    ...(settings.tools && withApprovals(Object.fromEntries(tools), settings.toolApproval, started)),
    model: guardModel(model, settings.tools, started),
    ...(own && {
      async prepareStep(step) {
        // It gets the model itself, so that one it wraps and returns is not guarded twice.
        const prepared = await own({ ...step, model });
        if (!prepared?.model) return prepared;
        return { ...prepared, model: guardModel(resolveModel(prepared.model), settings.tools, started) };
      },
    }),
  };
  return answers ? withLastAnswer(guarded, started) : guarded;
}

/** What a call needs beside its settings: a signal that a stop aborts, and a transform that sees its stream end. */
function controls(call: Call, running: Promise<GuardedRun>): Pick<Settings, "abortSignal" | "experimental_transform"> {
  const controller = new AbortController();
  running.then(
    ({ invocation }) => invocation.onAbort((reason) => controller.abort(reason)),
    // The first model or tool that is asked throws this.
    () => {},
  );
  return {
    abortSignal: controller.signal,
    experimental_transform: withEndWatcher(running, [call.experimental_transform ?? []].flat()),
  };
}

const isStream = (result: unknown): boolean => isRecord(result) && "textStream" in result;

/** `generateText` and `streamText` are told apart by what they return. */
function invoke(running: Promise<GuardedRun>, begin: () => unknown): unknown {
  let result: unknown;
  try {
    result = begin();
    // It takes no transform, so its run would never end.
    if (isRecord(result) && "partialObjectStream" in result) {
      throw new InputError("guard() cannot follow streamObject. Guard streamText, and give it `output`.");
    }
  } catch (error) {
    running.then(({ invocation }) => invocation.end({ error })).catch(() => {});
    throw error;
  }
  if (isStream(result)) return result;
  const pending = Promise.resolve(result);
  pending.catch(() => {});
  return running.then(({ invocation }) => invocation.complete(() => pending, isStream));
}

function guardAgent(agent: Agent, start: (call: Call, agent?: string) => Promise<GuardedRun>, answers: boolean): Agent {
  const method = (name: "generate" | "stream") => async (call: Call) => {
    const running = start(call, agent.id);
    const prepareCall = async (base: Settings) =>
      guardSettings((await agent.settings?.prepareCall?.(base)) ?? base, running, answers);
    const settings = { ...agent.settings, ...hideRefusedCalls(agent.settings ?? {}, running), prepareCall };
    const twin: Agent = Object.create(agent, { settings: { value: settings } });
    return invoke(running, () => twin[name]({ ...call, ...controls(call, running) }));
  };
  return Object.create(agent, { generate: { value: method("generate") }, stream: { value: method("stream") } });
}

/**
 * `generateText`, `streamText` or a `ToolLoopAgent`, with killcord's gate in front of every model and tool. Each call is
 * a run. A stop throws `Halted`, or ends a stream with it, and a refused tool call goes back to the model as an error.
 */
export function guard<T extends Guardable>(target: T, options: GuardOptions = {}): T {
  const agent = target as unknown as Agent & { prepareCall?: unknown };
  if (typeof target !== "function" && (typeof agent?.prepareCall !== "function" || !agent.settings)) {
    throw new InputError("guard() takes generateText, streamText or a ToolLoopAgent, such as guard(generateText).");
  }
  if (guarded.has(target)) throw new InputError("guard() was given what is guarded already. Guard the original.");
  const source = new Source(options, "guard()", ["thread", "onHalt"]);
  const answers = options.onHalt !== undefined;
  source.announce("ai-sdk");
  const start = (call: Call, id?: string) => startGuardedRun(source, options, call, id);
  const result =
    typeof target === "function"
      ? (call: Call) => {
          const running = start(call);
          const given = { ...controls(call, running), ...hideRefusedCalls(call, running) };
          return invoke(running, () =>
            target({ ...guardSettings(call as Settings, running, answers), ...given } as never),
          );
        }
      : guardAgent(agent, start, answers);
  guarded.add(result);
  return result as unknown as T;
}
