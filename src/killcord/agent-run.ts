import { InputError } from "../errors.js";
import type { Estimate } from "../gate/action.js";
import { perform } from "../gate/perform.js";
import type { Run } from "../gate/run.js";
import type { Usage } from "../prices/price.js";
import { checkOptions } from "./check-options.js";
import { type SpanCall, type SpanKind, span } from "./span.js";

/** What a model call is handed once it has been admitted. */
export interface ModelCall {
  /** Aborts when the run is stopped. Pass it to the SDK. */
  readonly signal: AbortSignal;
  /** The output that was reserved. Send it as the request's cap, so that no budget can be passed. */
  readonly outputTokens: number;
  /** Reports the provider's count. The last report holds. With none, the estimate stays charged. */
  used(usage: Usage): void;
}

/** One run of your agent. Its functions are bound, so they may be passed around. */
export interface AgentRun {
  readonly id: string;
  readonly thread: string;
  /** Aborts, with a `Halted` as its reason, when the run is stopped or killed from anywhere. */
  readonly signal: AbortSignal;
  /**
   * Runs `fn` if the gate admits the call, and otherwise throws `Denied`, `Unavailable` or `Halted`. A repeat of an
   * effect resolves with the recorded result instead.
   */
  tool<T>(name: string, args: unknown, fn: (signal: AbortSignal) => T | Promise<T>): Promise<T>;
  /**
   * With `editable`, a reviewer may approve the call with other arguments, and `fn` must use those that it is given.
   * Without it, such a call is `Denied`, with a message that tells the model what was approved.
   */
  tool<T, Args>(
    name: string,
    args: Args,
    fn: (signal: AbortSignal, args: Args) => T | Promise<T>,
    options: { readonly editable: true },
  ): Promise<T>;
  /** Reserves the estimate, runs `fn`, and charges what it reports. It throws as `tool` does. */
  model<T>(name: string, estimate: Estimate, fn: (call: ModelCall) => T | Promise<T>): Promise<T>;
  /** Times `fn` as a step in the run's trace. It is not judged or charged: use `tool` or `model` for that. */
  span<T>(kind: SpanKind, name: string, input: unknown, fn: (call: SpanCall) => T | Promise<T>): Promise<T>;
  /**
   * Gives the gate what the user or the system prompt said, for `from_user`. Never pass a tool's result. A `fresh`
   * message, which is the default, also clears the loop window.
   */
  hear(words: string | readonly string[], options?: { readonly fresh?: boolean }): Promise<void>;
  /** Takes the nudges and warnings that the model should read. Append them to the next result that it gets. */
  notes(): string[];
}

function checkCall(method: string, name: unknown, fn: unknown): void {
  if (typeof name !== "string" || name === "") throw new InputError(`run.${method} needs a name first.`);
  if (typeof fn !== "function") throw new InputError(`run.${method} needs a function last, which makes the call.`);
}

function isCount(count: unknown): boolean {
  return Number.isSafeInteger(count) && (count as number) >= 0;
}

function hasCounts(counts: Usage | Estimate | undefined): boolean {
  if (!counts || !isCount(counts.inputTokens) || !isCount(counts.outputTokens)) return false;
  const { tier, containers = [], otherModels = [] } = counts as Usage;
  return (
    Object.entries(counts).every(([key, count]) => !/(Tokens|Searches)$/.test(key) || isCount(count ?? 0)) &&
    typeof (tier ?? "") === "string" &&
    Array.isArray(containers) &&
    containers.every((container) => isCount(container?.gigabytes)) &&
    Array.isArray(otherModels) &&
    otherModels.every((other) => hasCounts(other) && typeof other.model === "string")
  );
}

async function callModel<T>(run: Run, name: string, estimate: Estimate, fn: (call: ModelCall) => T | Promise<T>) {
  checkCall("model", name, fn);
  if (!hasCounts(estimate)) {
    throw new InputError("run.model needs an estimate with inputTokens and outputTokens: whole numbers, from 0.");
  }
  let usage: Usage | undefined;
  const used = (counted: Usage): void => {
    // Throwing here would lose an answer that has been paid for.
    if (hasCounts(counted)) usage = counted;
    else process.emitWarning("call.used needs inputTokens and outputTokens as whole numbers.", "KillcordWarning");
  };
  return perform<T>(
    run,
    { scope: "model", name, estimate },
    (signal, { outputTokens = estimate.outputTokens }) => fn({ signal, outputTokens, used }),
    {},
    // A call that was cut off has used more than it had reported by then, so its reservation stands.
    { returned: () => ({ usage }), threw: (_error, cutOff) => (cutOff ? undefined : { usage }) },
  );
}

/** The public face of a run. */
export function agentRun(run: Run): AgentRun {
  return {
    id: run.id,
    thread: run.thread,
    signal: run.signal,
    async tool<T>(
      name: string,
      args: unknown,
      fn: (signal: AbortSignal, args?: unknown) => T | Promise<T>,
      options = {},
    ) {
      checkCall("tool", name, fn);
      const { editable } = checkOptions<{ editable?: boolean }>("run.tool", options, ["editable"]);
      if (!editable) return run.perform({ scope: "tool", name, args }, fn);
      const action = { scope: "tool", name, args, acceptEdit: (edit: unknown) => edit } as const;
      return perform(run, action, (signal, ticket) => fn(signal, ticket.action.args));
    },
    model: (name, estimate, fn) => callModel(run, name, estimate, fn),
    span: (kind, name, input, fn) => span(run, { kind, name, input }, fn),
    async hear(words, options = {}) {
      const { fresh = true } = checkOptions("run.hear", options, ["fresh"]);
      const texts = [words].flat();
      if (texts.some((text) => typeof text !== "string"))
        throw new InputError("run.hear needs text, or a list of texts.");
      await run.hear(texts, { fresh });
    },
    notes: () => run.notes(),
  };
}
