import { InputError, messageOf } from "../errors.js";
import type { LedgerEvent } from "../ledger/entities.js";
import type { Ledger } from "../ledger/ledger.js";
import { printable } from "../text/printable.js";

export type EventType = LedgerEvent["type"];
export type Listener = (event: LedgerEvent) => unknown;

const PAGE = 1000;
const EXPIRY_POLL = 5000;

const TYPES: Record<EventType, true> = {
  stop: true,
  pause: true,
  warn: true,
  review: true,
  revoke: true,
  loop: true,
  relatch: true,
  reset: true,
  dismiss: true,
  grant: true,
  topup: true,
  approve: true,
  reject: true,
  expire: true,
  void: true,
  resolve: true,
  prune: true,
  publish: true,
  assign: true,
  forget: true,
  rewind: true,
  rollback: true,
  key: true,
};

/** Hands the ledger's new events to listeners, once each and in order, whichever process raised them. */
export class EventFeed {
  readonly #ledger: Ledger;
  readonly #agent: string | undefined;
  readonly #listeners = new Set<{ type: EventType; listener: Listener }>();
  readonly #followers = new Set<(events: readonly LedgerEvent[]) => void>();
  #opened = Date.now();
  #unsubscribe: (() => void) | undefined;
  #after: number | undefined;
  /** Set when the ledger was out of reach at the start, so that only the time can tell old events from new. */
  #startUnknown = false;
  #last: Promise<void> = Promise.resolve();
  #queued = false;
  #expiryPoll: NodeJS.Timeout | undefined;

  private constructor(ledger: Ledger, agent: string | undefined) {
    this.#ledger = ledger;
    this.#agent = agent;
    this.#unsubscribe = ledger.subscribe((latch) => {
      if (latch?.cause === "unavailable") this.#startOver();
      void this.deliver();
    });
  }

  /** A ledger that was replaced numbers its events anew. */
  #startOver(): void {
    this.#after = undefined;
    this.#startUnknown = true;
    this.#opened = Date.now();
  }

  /** Without an agent, it reports every agent's events. */
  static async open(ledger: Ledger, agent?: string): Promise<EventFeed> {
    const feed = new EventFeed(ledger, agent);
    await feed.deliver();
    feed.#startUnknown = feed.#after === undefined;
    return feed;
  }

  on(type: EventType, listener: Listener): () => void {
    if (!Object.hasOwn(TYPES, type)) {
      throw new InputError(`There is no event "${printable(String(type))}". Use: ${Object.keys(TYPES).join(", ")}.`);
    }
    if (typeof listener !== "function") throw new InputError(`The listener for "${type}" must be a function.`);
    const entry = { type, listener };
    this.#listeners.add(entry);
    if (type === "expire") this.#pollForExpiry();
    return () => void this.#listeners.delete(entry);
  }

  /** Calls `follower` with each batch of new events, of every type. Returns how to stop. */
  follow(follower: (events: readonly LedgerEvent[]) => void): () => void {
    this.#followers.add(follower);
    this.#pollForExpiry();
    return () => void this.#followers.delete(follower);
  }

  /** No process waits for a suspended run's review. The ledger notices its expiry when it is asked for reviews. */
  #pollForExpiry(): void {
    if (!this.#unsubscribe) return;
    const ask = () => this.#ledger.reviews({ agent: this.#agent, limit: 1 }).catch(() => {});
    this.#expiryPoll ??= setInterval(ask, EXPIRY_POLL).unref();
  }

  /** Resolves once listeners have been called with every event raised before now. It never rejects. */
  deliver(): Promise<void> {
    if (!this.#queued) {
      this.#queued = true;
      this.#last = this.#last.then(() => {
        this.#queued = false;
        // A ledger that is out of reach keeps its events, and the next read picks them up.
        return this.#read().catch(() => {});
      });
    }
    return this.#last;
  }

  async close(): Promise<void> {
    await this.deliver();
    clearInterval(this.#expiryPoll);
    this.#unsubscribe?.();
    this.#unsubscribe = undefined;
  }

  async #read(): Promise<void> {
    if (!this.#unsubscribe) return;
    if (this.#after === undefined) {
      const newest = (await this.#ledger.events({}))[0]?.id ?? 0;
      this.#after = this.#startUnknown ? Math.max(0, newest - PAGE) : newest;
      if (!this.#startUnknown) return;
    }
    for (;;) {
      const events: LedgerEvent[] = await this.#ledger.events({ after: this.#after, agent: this.#agent, limit: PAGE });
      this.#after = events.at(-1)?.id ?? this.#after;
      const fresh = events.filter(({ at }) => !this.#startUnknown || at >= this.#opened);
      if (fresh.length > 0) for (const follower of [...this.#followers]) follower(fresh);
      for (const event of fresh) this.#emit(event);
      if (events.length < PAGE) break;
    }
    this.#startUnknown = false;
  }

  #emit(event: LedgerEvent): void {
    for (const { type, listener } of [...this.#listeners]) {
      if (type !== event.type) continue;
      // Not awaited: a listener may itself call the cord, and a failing one must not fail the agent.
      (async () => listener(event))().catch((error) => {
        process.emitWarning(`A listener for "${type}" failed: ${printable(messageOf(error))}`, "KillcordWarning");
      });
    }
  }
}
