// One call of an agent SDK, as one run. These SDKs loop over a model and tools, and have no graph.
import { Denied, InputError } from "../../errors.js";
import type { Action } from "../../gate/action.js";
import type { Run } from "../../gate/run.js";
import { Passage, type Place } from "../passage.js";
import type { Source, SourceOptions } from "../source.js";

export interface SdkOptions<Call> extends SourceOptions<Call> {
  /** The conversation or job. Budgets, effects, reviews and latches follow it from one call to the next. */
  readonly thread?: string | ((call: Call) => string | undefined);
}

export function threadOf<Call>({ thread }: SdkOptions<Call>, call: Call): string | undefined {
  const id: unknown = typeof thread === "function" ? thread(call) : thread;
  if (typeof id === "string" || typeof id === "number") return String(id);
  if (id === undefined || id === null) return undefined;
  throw new InputError("guard(): thread must be the conversation's id as text, or a function that returns it at once.");
}

export class Invocation {
  readonly run: Run;
  readonly passage: Passage;
  /** The SDK has handed a call back to its caller, for approval. */
  paused = false;
  /** How many times a model has been asked. */
  turns = 0;
  readonly #source: Pick<Source<never>, "deliver">;
  #ending: Promise<void> | undefined;
  readonly #beforeEnd: (() => Promise<void>)[] = [];

  /** `signals` are the caller's. */
  constructor(source: Pick<Source<never>, "deliver">, run: Run, signals: readonly (AbortSignal | undefined)[]) {
    this.#source = source;
    this.run = run;
    this.passage = new Passage(run, signals);
  }

  /** `agent` names which of several is acting. `signal` is the one that the SDK gave for this action. */
  place(agent?: string, signal?: AbortSignal): Place {
    const both = signal ? AbortSignal.any([signal, this.passage.signal]) : this.passage.signal;
    const reply = `${this.run.id} ${this.turns}`;
    return { node: agent, actor: agent, reply, checkpoint: undefined, signal: both, hold: undefined };
  }

  /** What may be passed on of an action's result. It throws `Denied` if nothing may. */
  async released<T>(action: Action, result: T, place: Place): Promise<T> {
    if (!this.run.withholds(action.scope, action.name)) return result;
    const release = await this.passage.release(action, result, place);
    if (release.kind === "deny") throw release.error;
    return release.result as T;
  }

  beforeEnd(work: () => Promise<void>): void {
    this.#beforeEnd.push(work);
  }

  /** Runs the call and ends the run, unless the result is a stream that `goesOn`. A stop does not wait for `work`. */
  async complete<T>(work: () => Promise<T>, goesOn: (result: T) => boolean): Promise<T> {
    try {
      const result = await this.passage.race(() => this.run.enter(work));
      if (goesOn(result)) return result;
      await this.end();
      if (this.passage.halted) throw this.passage.halted;
      return result;
    } catch (error) {
      await this.end({ error });
      throw this.passage.halted ?? error;
    }
  }

  /** Ends the run, by the error that ended the call if there was one. Only the first call counts. It never throws. */
  end(failure?: { readonly error: unknown }): Promise<void> {
    this.#ending ??= Promise.resolve().then(async () => {
      const { passage, run } = this;
      if (failure) passage.abort(failure.error);
      for (const work of this.#beforeEnd) await work();
      await passage.close();
      if (passage.halted) await run.end("halted", passage.halted);
      else if (failure?.error instanceof Denied) await run.end("blocked", failure.error);
      else await run.end(failure ? "failed" : this.paused ? "paused" : "completed");
      await this.#source.deliver().catch(() => {});
    });
    return this.#ending;
  }
}
