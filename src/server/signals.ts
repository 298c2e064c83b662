// Tells agents that the ledger has news. Each then asks where its runs stand, unless the signal itself has stopped them.
import type { Latch, LedgerEvent } from "../ledger/entities.js";
import type { Ledger } from "../ledger/ledger.js";
import type { News } from "./news.js";

/** News that may concern nobody is passed on at one signal a millisecond, over all streams, and no sooner than this. */
const LEAST_SPACING = 100;

interface Follower {
  /** Undefined for an operator, whom everything concerns. */
  readonly agent: string | undefined;
  signal(latch?: Latch): void;
  /** How many of the ledger's signals had come when it was last told. */
  told: number;
}

/** The latch of an operator's stop of a whole agent or of all, which holds every run there. */
function sweepingLatch(event: LedgerEvent & Pick<Latch, "order">): Latch | undefined {
  const { type, cause, target, level, reason, at, by, order } = event;
  const sweeps = type === "stop" && cause === "operator" && (target === "all" || target?.startsWith("agent:"));
  return sweeps && target && level ? { target, level, cause, reason, at, by, order } : undefined;
}

export class Signals {
  readonly #followers = new Set<Follower>();
  readonly #stops: (() => void)[];
  #heard = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(ledger: Ledger, news: News) {
    this.#stops = [
      news.follow((events) => {
        const agents = new Set<string | undefined>();
        for (const event of events) {
          const latch = sweepingLatch(event);
          if (latch) this.#tell(({ agent }) => agent !== undefined && (event.agent ?? agent) === agent, latch);
          else if (event.type !== "key") agents.add(event.agent);
        }
        this.#tell(({ agent }) => agent === undefined || agents.has(agent) || agents.has(undefined));
      }),
      // Some changes raise no event, such as a run's starting to wait, so nothing says whom they concern.
      ledger.subscribe(() => {
        this.#heard++;
        this.#timer ??= setTimeout(() => this.#tellTheRest(), Math.max(LEAST_SPACING, this.#followers.size)).unref();
      }),
    ];
  }

  /** It is signalled at once, for what it has missed. Returns how to stop. */
  follow(agent: string | undefined, signal: Follower["signal"]): () => void {
    const follower = { agent, signal, told: this.#heard };
    this.#followers.add(follower);
    signal();
    return () => void this.#followers.delete(follower);
  }

  #tellTheRest(): void {
    this.#timer = undefined;
    this.#tell(({ told }) => told < this.#heard);
  }

  #tell(concerned: (follower: Follower) => boolean, latch?: Latch): void {
    for (const follower of this.#followers) {
      if (!concerned(follower)) continue;
      follower.told = this.#heard;
      follower.signal(latch);
    }
  }

  close(): void {
    clearTimeout(this.#timer);
    for (const stop of this.#stops) stop();
  }
}
