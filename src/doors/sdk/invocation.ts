// One call of an agent SDK, as one run. These SDKs loop over a model and tools, and have no graph.
import type { Caller } from "../../gate/action.js";
import { lastAnswer, type OnHalt } from "../../gate/last-answer.js";
import type { Run } from "../../gate/run.js";
import type { Source, SourceOptions } from "../source.js";
import { ModelCalls } from "./model-calls.js";
import { ToolCalls } from "./tool-calls.js";

export interface SdkOptions<Call> extends SourceOptions<Call> {
  /** The conversation or job. Budgets, effects, reviews and latches follow it from one call to the next. */
  readonly thread?: string | ((call: Call) => string | undefined);
  /** A stopped run ends with this reply, in the place of a thrown `Halted`. */
  readonly onHalt?: OnHalt;
}

export const threadOf = <Call>({ thread }: SdkOptions<Call>, call: Call): string | undefined =>
  typeof thread === "function" ? thread(call) : thread;

export class Invocation {
  readonly tools: ToolCalls;
  readonly models: ModelCalls;
  /** The SDK has handed a call back to its caller, for approval. */
  paused = false;
  /** With `onHalt`: who gave the reply that ends the call, once there is one. */
  answered: "model" | "onHalt" | undefined;
  #answer: Promise<string | undefined> | undefined;
  #ending: Promise<void> | undefined;

  /** `signal` is the caller's. For `resumable`, see `ToolCalls`. */
  constructor(
    private readonly source: Pick<Source<never>, "deliver">,
    readonly run: Run,
    signal: AbortSignal | undefined,
    resumable: boolean,
    readonly onHalt?: OnHalt,
  ) {
    run.abortOn(signal);
    this.tools = new ToolCalls(this.run, resumable, onHalt !== undefined);
    this.models = new ModelCalls(this.run, this.tools);
  }

  /** `agent` names which of several is acting. `signal` is the one that the SDK gave for this action. */
  caller(agent?: string, signal?: AbortSignal): Caller {
    const both = signal ? AbortSignal.any([signal, this.run.signal]) : this.run.signal;
    const reply = `${this.run.id} ${this.models.turns}`;
    return { node: agent, actor: agent, reply, signal: both };
  }

  /** Runs the call and ends the run, unless the result is a stream that `goesOn`. A stop does not wait for `work`. */
  async complete<T>(work: () => Promise<T>, goesOn: (result: T) => boolean): Promise<T> {
    let working: Promise<T> | undefined;
    const start = () => (working ??= this.run.enter(work));
    try {
      const result = await this.run.race(start);
      if (goesOn(result)) return result;
      await this.end();
      if (this.run.stoppedBy) throw this.run.stoppedBy;
      return result;
    } catch (error) {
      await this.end({ error });
      if ((await this.lastAnswer()) !== undefined) {
        const result = await start().catch(() => undefined);
        if (result !== undefined && (this.answered || goesOn(result))) return result;
      }
      throw this.run.stoppedBy ?? error;
    }
  }

  /** Calls `abort` when the run is cut off, unless the SDK must go on to give a last answer. */
  onAbort(abort: (reason: unknown) => void): void {
    const { signal } = this.run;
    const cut = (): void => {
      const always = (): void => abort(signal.reason);
      if (this.onHalt === undefined) always();
      else this.lastAnswer().then((answer) => answer === undefined && always(), always);
    };
    if (signal.aborted) cut();
    else signal.addEventListener("abort", cut);
  }

  /** What `work` gives, or undefined if a stop came before or during it. */
  async unlessStopped<T>(work: () => PromiseLike<T>): Promise<T | undefined> {
    try {
      const value = await work();
      return this.run.stoppedBy ? undefined : value;
    } catch (error) {
      if (!this.run.stoppedBy) throw error;
      return undefined;
    }
  }

  /** The text that takes the place of the model's reply in a stopped run. Without one, it throws the stop. */
  async giveLastAnswer(): Promise<string> {
    const answer = await this.lastAnswer();
    if (answer === undefined) throw this.run.stoppedBy;
    this.answered = "onHalt";
    return answer;
  }

  /** Undefined unless the run is stopped and `onHalt` has an answer for that. */
  lastAnswer(): Promise<string | undefined> {
    if (!this.run.stoppedBy) return Promise.resolve(undefined);
    this.#answer ??= lastAnswer(this.run, this.onHalt, undefined);
    return this.#answer;
  }

  /** Ends the run, by the error that ended the call if there was one. Only the first call counts. It never throws. */
  end(failure?: { readonly error: unknown }): Promise<void> {
    this.#ending ??= Promise.resolve().then(async () => {
      // Before anything is awaited, so that no call starts meanwhile.
      if (failure) this.run.abort(failure.error);
      await this.tools.forgetUnused();
      await this.run.close(failure ?? (this.paused ? "paused" : "completed"));
      await this.source.deliver().catch(() => {});
    });
    return this.#ending;
  }
}
