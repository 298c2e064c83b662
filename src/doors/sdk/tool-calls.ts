// An SDK asks whether a call needs approval some time before it runs the call. Only the ledger knows, so the call is
// admitted at that question, and its admission is kept until it runs.
import { randomUUID } from "node:crypto";
import { Denied, messageOf } from "../../errors.js";
import type { Action, Admission, Ticket } from "../../gate/action.js";
import { canonical } from "../../gate/canonical.js";
import { onlyWaits } from "../../loops/phrases.js";
import type { Place } from "../passage.js";
import type { Invocation } from "./invocation.js";

export type Answer = Exclude<Admission, { kind: "review" }>;

/** A refusal that lasts only until someone decides. */
class Unapproved extends Denied {
  constructor(review: string) {
    const reason = `A person must approve this call. Ask the user to run \`killcord approve ${review}\`, then make exactly the same call again.`;
    super({ cause: "review", reason });
  }
}

function identityOf({ scope, name, args }: Action): string | undefined {
  try {
    return canonical([scope, name, args]);
  } catch {
    return undefined;
  }
}

export class ToolCalls {
  /** A tool of this run has started another agent. */
  delegates = false;
  readonly #invocation: Invocation;
  readonly #resumable: boolean;
  readonly #early = new Map<unknown, { name: string; identity: string | undefined; answer: Answer }>();

  /** A review goes back to the caller only if the call that resumes will be on the same thread. Otherwise it waits. */
  constructor(invocation: Invocation, resumable: boolean) {
    this.#invocation = invocation;
    this.#resumable = resumable;
    invocation.beforeEnd(() => this.forgetUnused());
  }

  /** Gives back the calls that were admitted and that the SDK then did not run. Their turn is over. */
  async forgetUnused(): Promise<void> {
    for (const key of [...this.#early.keys()]) await this.#forget(key);
  }

  /** Whether the SDK must hand this call back to its caller. `key` is what `admit` will be given for it. */
  async needsReview(key: unknown, action: Action, place: Place): Promise<boolean> {
    await this.#forget(key);
    // An effect would wait for its twin to end, and the SDK starts neither until it has asked about both.
    const twin = [...this.#early.values()].some(
      ({ name, answer }) => name === action.name && answer.kind === "allow" && answer.ticket.effect,
    );
    if (!this.#resumable || twin) return false;
    const identity = identityOf(action);
    const answer = await this.#ask(action, place);
    if (answer.kind === "deny" && answer.error instanceof Unapproved) return true;
    this.#early.set(key, { name: action.name, identity, answer });
    return false;
  }

  /** The last word before a call runs. The SDK's own approval counts for nothing here: a browser may have sent it. */
  async admit(key: unknown, action: Action, place: Place): Promise<Answer> {
    const answer = await this.#answer(key, action, place);
    if (answer.kind !== "repeat") return answer;
    try {
      return { ...answer, result: await this.#invocation.released(action, answer.result, place) };
    } catch (error) {
      if (error instanceof Denied) return { kind: "deny", error };
      throw error;
    }
  }

  async #answer(key: unknown, action: Action, place: Place): Promise<Answer> {
    const early = this.#early.get(key);
    if (early?.identity !== undefined && early.identity === identityOf(action) && !place.signal.aborted) {
      this.#early.delete(key);
      return early.answer;
    }
    await this.#forget(key);
    return this.#ask(action, place);
  }

  /** Runs an admitted call, and settles it. Resolves with what may be passed on of its result. */
  async perform<T>(ticket: Ticket, place: Place, work: () => Promise<T>): Promise<T> {
    let result: T;
    try {
      result = await this.#invocation.passage.race(work, ticket);
    } catch (error) {
      throw await this.threw(ticket, place, error);
    }
    return this.returned(ticket, place, result);
  }

  async returned<T>(ticket: Ticket, place: Place, result: T): Promise<T> {
    // A sub-agent that answers only that it waits for another is taking a turn in a deadlock.
    const waits = this.delegates && typeof result === "string" && onlyWaits(result);
    const step = waits ? ({ kind: "message", actor: ticket.action.name, text: result } as const) : undefined;
    await this.#invocation.passage.settle(ticket, { status: "ok", result, step });
    return this.#invocation.released(ticket.action, result, place);
  }

  /** Resolves with the error to pass on, since the model reads its message too. */
  async threw(ticket: Ticket, place: Place, error: unknown): Promise<unknown> {
    const result = messageOf(error);
    await this.#invocation.passage.settle(ticket, { status: place.signal.aborted ? "unknown" : "error", result });
    if (place.signal.aborted) return error;
    const cleared = await this.#invocation.released(ticket.action, result, place);
    return cleared === result ? error : new Error(cleared);
  }

  async #ask(action: Action, place: Place): Promise<Answer> {
    const refuse = (review: string): never => {
      throw new Unapproved(review);
    };
    try {
      // With `call`, one that never runs gets its charges back.
      const refundable = { ...action, call: randomUUID(), withholds: true };
      return await this.#invocation.passage.admit(refundable, { ...place, hold: this.#resumable ? refuse : undefined });
    } catch (error) {
      if (error instanceof Unapproved) return { kind: "deny", error };
      throw error;
    }
  }

  async #forget(key: unknown): Promise<void> {
    const answer = this.#early.get(key)?.answer;
    this.#early.delete(key);
    if (answer?.kind === "allow") await this.#invocation.passage.settle(answer.ticket, { status: "not-run" });
  }
}
