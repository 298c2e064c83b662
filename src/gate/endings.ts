// The ends of runs that the ledger has yet to hear of. Until it does, they keep their reservations and hold up their
// effects, and a process that lives on is never taken for lost.
import { Rejected, Unavailable } from "../errors.js";
import type { Ending } from "../ledger/claims.js";
import type { Ledger } from "../ledger/ledger.js";

/** Past this, the oldest is dropped, and its run stays open until the process is gone. */
const MOST_OWED = 1000;
const BETWEEN_TRIES = 1000;
/** By then an opening that got no answer has arrived, if it ever will. */
const LATEST_OPENING = 30_000;

const mayPass = (error: unknown): boolean => error instanceof Unavailable && !(error instanceof Rejected);

/** None of it rejects, or keeps a process alive. */
export class Endings {
  readonly #owed = new Map<Ending, number>();
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(private readonly ledger: Ledger) {}

  async send(ending: Ending): Promise<void> {
    try {
      await this.ledger.endRun(ending);
    } catch (error) {
      const settled = ending.settled?.map((settlement) => ({ ...settlement, again: true as const }));
      // The time until the ledger is back is not the run's.
      if (mayPass(error)) this.#owe({ ...ending, charges: [], settled }, 0);
    }
  }

  /** For a run whose opening failed with `error`, and may have been recorded all the same. */
  giveUp(run: string, error: unknown): void {
    if (mayPass(error)) this.#owe({ run, state: "failed", charges: [] }, performance.now() + LATEST_OPENING);
  }

  /** Tries once more, for a ledger that is about to be closed. */
  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    await this.#pay();
    this.#owed.clear();
  }

  #owe(ending: Ending, due: number): void {
    if (this.#owed.size >= MOST_OWED) this.#owed.delete(this.#owed.keys().next().value as Ending);
    this.#owed.set(ending, due);
    this.#arm();
  }

  #arm(): void {
    if (this.#timer || this.#closed || this.#owed.size === 0) return;
    this.#timer = setTimeout(async () => {
      await this.#pay();
      this.#timer = undefined;
      this.#arm();
    }, BETWEEN_TRIES).unref();
  }

  async #pay(): Promise<void> {
    for (const [ending, due] of this.#owed) {
      if (due > performance.now()) continue;
      if (await this.ledger.endRun(ending).then(() => false, mayPass)) return;
      this.#owed.delete(ending);
    }
  }
}
