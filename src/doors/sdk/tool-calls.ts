// An SDK asks whether a call needs approval some time before it runs the call. Only the ledger knows, so the call is
// admitted at that question, and its admission is kept, and checked again as it is about to run.

import { Denied, Halted, NotRun } from "../../errors.js";
import type { Action, Admission, Caller, Ticket } from "../../gate/action.js";
import { NOT_STARTED, OUTCOME_UNKNOWN } from "../../gate/last-answer.js";
import { begin, type Decided, type Ended, execute, finishOrThrow, type Translation } from "../../gate/perform.js";
import { refundable } from "../../gate/refundable.js";
import type { Run } from "../../gate/run.js";
import { onlyWaits } from "../../loops/phrases.js";
import { canonical } from "../../text/canonical.js";

type Answer = Decided<Admission>;

/** A refusal that lasts only until someone decides. */
export class ReviewPending extends Denied {
  constructor(review: string) {
    const reason = `A person must approve this call. Ask the user to run \`killcord approve ${review}\`, then make exactly the same call again.`;
    super({ cause: "review", reason });
  }
}

/** The result of a call that a stop ended. */
class StoppedCall extends Denied {
  constructor(
    halted: Halted,
    override readonly message: string,
  ) {
    super(halted);
  }
}

function identityOf({ scope, name, args }: Action): string | undefined {
  try {
    return canonical([scope, name, args]);
  } catch {
    return undefined;
  }
}

/** A call that has been answered, and has yet to run. */
interface EarlyAnswer {
  readonly name: string;
  readonly identity: string | undefined;
  readonly answer: Answer;
}

export class ToolCalls {
  /** A tool of this run has started another agent. */
  delegates = false;
  readonly #early = new Map<unknown, EarlyAnswer>();

  /**
   * A review goes back to the caller only if the call that resumes will be on the same thread. Otherwise it waits.
   * If the run `answers` after a stop, each call that the stop ends gets a result that says what became of it.
   */
  constructor(
    private readonly run: Run,
    private readonly resumable: boolean,
    private readonly answers = false,
  ) {}

  /** Gives back the calls that were admitted and that the SDK then did not run. Their turn is over. */
  async forgetUnused(): Promise<void> {
    for (const key of [...this.#early.keys()]) await this.#forget(key);
  }

  /** Whether the SDK must hand this call back to its caller. `key` is what `admit` will be given for it. */
  async needsReview(key: unknown, action: Action, caller: Caller): Promise<boolean> {
    await this.#forget(key);
    // An effect would wait for its twin to end, and the SDK starts neither until it has asked about both.
    const twin = [...this.#early.values()].some(
      ({ name, answer }) => name === action.name && answer.kind === "allow" && answer.ticket.effect,
    );
    if (!this.resumable || twin) return false;
    const identity = identityOf(action);
    const answer = await this.#ask(action, caller);
    if (answer.kind === "deny" && answer.error instanceof ReviewPending) return true;
    this.#early.set(key, { name: action.name, identity, answer });
    return false;
  }

  /** Decides just before a call runs. The SDK's own approval counts for nothing here: a browser may have sent it. */
  async admit(key: unknown, action: Action, caller: Caller): Promise<Answer> {
    const early = this.#early.get(key);
    if (early && (await this.#isStillValid(early, action, caller))) {
      this.#early.delete(key);
      return early.answer;
    }
    await this.#forget(key);
    return this.#ask(action, caller);
  }

  /** Asking again costs a step, and any approval that the call has spent, so it is done only for a reason. */
  async #isStillValid({ identity, answer }: EarlyAnswer, action: Action, caller: Caller): Promise<boolean> {
    const { run } = this;
    if (identity === undefined || identity !== identityOf(action)) return false;
    if (answer.kind === "allow" && !(await run.recheck(answer.ticket))) return false;
    return !caller.signal?.aborted && !run.status.latch;
  }

  /** Runs an admitted call, and settles it. Resolves with what may be passed on of its result. */
  execute<T>(ticket: Ticket, caller: Caller, work: () => Promise<T>): Promise<T> {
    let told = NOT_STARTED;
    const watched = async () => {
      told = OUTCOME_UNKNOWN;
      try {
        return await work();
      } catch (error) {
        if (error instanceof NotRun) told = NOT_STARTED;
        throw error;
      }
    };
    return execute<T>(this.run, ticket, watched, caller, this.#translation(ticket)).catch((error) =>
      this.#fail(error, told),
    );
  }

  /** The status is `error` for a result that the SDK made of the tool's failure. */
  finish<T>(ticket: Ticket, caller: Caller, ended: Ended<T>, status?: "ok" | "error"): Promise<T> {
    const notRun = "error" in ended && ended.error instanceof NotRun;
    return finishOrThrow(this.run, ticket, ended, caller, this.#translation(ticket, status)).catch((error) =>
      this.#fail(error, notRun ? NOT_STARTED : OUTCOME_UNKNOWN),
    );
  }

  #fail(error: unknown, told: string): never {
    throw this.answers && this.run.stoppedBy ? new StoppedCall(this.run.stoppedBy, told) : error;
  }

  #translation<T>({ action }: Ticket, status: "ok" | "error" = "ok"): Translation<T> {
    return {
      returned: (result) => {
        // A sub-agent that answers only that it waits for another is taking a turn in a deadlock.
        const waits = this.delegates && typeof result === "string" && onlyWaits(result);
        return { status, step: waits ? { kind: "message", actor: action.name, text: result } : undefined };
      },
    };
  }

  async #ask(action: Action, caller: Caller): Promise<Answer> {
    const refuse = (review: string): never => {
      throw new ReviewPending(review);
    };
    try {
      const onReview = this.resumable ? refuse : undefined;
      return await begin(this.run, refundable({ ...action, withholds: true }), { ...caller, onReview });
    } catch (error) {
      if (error instanceof ReviewPending) return { kind: "deny", error };
      if (this.answers && error instanceof Halted) return { kind: "deny", error: new StoppedCall(error, NOT_STARTED) };
      throw error;
    }
  }

  async #forget(key: unknown): Promise<void> {
    const answer = this.#early.get(key)?.answer;
    this.#early.delete(key);
    if (answer?.kind === "allow") await this.run.settle(answer.ticket, { status: "not-run" });
  }
}
