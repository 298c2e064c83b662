// The clean-up that requests trigger. It works in small transactions, beside agents, so that it never holds up a stop.
import { deadRuns } from "./rules/liveness.js";
import { dropOldReceipts } from "./rules/receipts.js";
import { EXPIRED_AT_ONCE, expireReviews, overdueReviews } from "./rules/reviews/closing.js";
import { markLost } from "./rules/runs.js";
import type { Store } from "./store.js";

const RUNS_AT_ONCE = 10;
const BRIEFLY = { briefly: true };
const SWEEP_INTERVAL = 250;
/** Longer than any client goes on retrying. */
const DROP_INTERVAL = 60_000;

/** None of it rejects: a ledger that cannot be written to can still be read. */
export class Maintenance {
  readonly #store: Pick<Store, "transact">;
  #nextSweep = 0;
  #nextDrop = 0;
  /** The ledger's clock at the last drop. */
  #earlier = 0;

  constructor(store: Pick<Store, "transact">) {
    this.#store = store;
  }

  async markDeadRunsLost(except?: string): Promise<void> {
    try {
      const dead = (await this.#store.transact("read", deadRuns)).filter((id) => id !== except);
      for (let from = 0; from < dead.length; from += RUNS_AT_ONCE) {
        await this.#store.transact("agent", (tx) => markLost(tx, dead.slice(from, from + RUNS_AT_ONCE)), BRIEFLY);
      }
    } catch {
      // The next request that depends on it tries again.
    }
  }

  async expireReviews(): Promise<void> {
    try {
      for (let more = true; more; ) {
        const overdue = await this.#store.transact("read", overdueReviews);
        if (overdue.length > 0) await this.#store.transact("agent", (tx) => expireReviews(tx, overdue), BRIEFLY);
        more = overdue.length === EXPIRED_AT_ONCE;
      }
    } catch {
      // They count as expired all the same, and the next request tries again.
    }
  }

  /** For a run that must wait. A whole fleet may be waiting on one budget, so not each of them sets off a sweep. */
  async sweepForWaitingRun(run: string): Promise<void> {
    if (performance.now() < this.#nextSweep) return;
    this.#nextSweep = Number.POSITIVE_INFINITY;
    await this.markDeadRunsLost(run);
    this.#nextSweep = performance.now() + SWEEP_INTERVAL;
  }

  dropOldReceipts(): void {
    if (performance.now() < this.#nextDrop) return;
    this.#nextDrop = Number.POSITIVE_INFINITY;
    void this.#store
      .transact("agent", (tx) => dropOldReceipts(tx, this.#earlier))
      .catch(() => ({ now: this.#earlier, more: false }))
      .then(({ now, more }) => {
        if (!more) this.#earlier = now;
        this.#nextDrop = more ? 0 : performance.now() + DROP_INTERVAL;
      });
  }
}
