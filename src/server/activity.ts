// Spend and refusals over time, summed from the records so that no action pays for the chart.

import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { InputError } from "../errors.js";
import { addTo, MINUTE, noSums, recordRange, type Sums, type Tally, tally } from "../ledger/rules/tallies.js";
import type { Store } from "../ledger/store.js";

/** Records are read this many at a time, so that a stop never waits long behind a chart. */
const BLOCK = 2000;
const MAX_BLOCKS = 5000;
/** Both in one answer and in memory. Labels with many values make many. */
const MAX_TALLIES = 500_000;
const MAX_POINTS = 1500;
/** After this long, no transaction still holds an id of a block that it has not committed. */
const SETTLES_IN = 2 * MINUTE;

export interface SeriesQuery {
  readonly span: number;
  /** The default is about a hundredth of `span`. */
  readonly step?: number;
  readonly agent?: string;
}

export interface Series {
  readonly step: number;
  readonly points: (Sums & { readonly at: number })[];
  /** False if there were too many records to reach the start. */
  readonly complete: boolean;
}

export class Activity {
  /** The tallies of blocks that can no longer change. */
  readonly #blocks = new Map<number, Tally[]>();
  #lastTurn: Promise<unknown> = Promise.resolve();

  constructor(private readonly store: Store) {}

  /** A point for each `step` of the last `span`, oldest first. `visit` is given each tally, and its point's index. */
  async series(query: SeriesQuery, visit?: (tally: Tally, index: number) => void): Promise<Series> {
    const { span, agent, step = Math.ceil(span / 100 / MINUTE) * MINUTE } = query;
    if (step % MINUTE !== 0 || span / step > MAX_POINTS) {
      throw new InputError(`"step" must be whole minutes, in milliseconds, and give at most ${MAX_POINTS} points.`);
    }
    const { now, first, last } = await this.store.transact("read", function* (tx) {
      return { now: tx.now, ...(yield* recordRange()) };
    });
    const count = Math.ceil(span / step);
    const start = now - (now % step) - (count - 1) * step;
    const points = Array.from({ length: count }, (_, index) => ({ at: start + index * step, ...noSums() }));
    const newest = Math.floor(last / BLOCK);
    this.#trim(newest);
    for (let block = newest, read = 0; block >= Math.floor(first / BLOCK); block--) {
      if (block <= newest - MAX_BLOCKS || read >= MAX_TALLIES) return { step, points, complete: false };
      const tallies = await this.#inTurn(() => this.#blocks.get(block) ?? this.#read(block, block < newest ? now : 0));
      read += tallies.length;
      for (const each of tallies) {
        const index = Math.floor((each.at - start) / step);
        const point = (agent ?? each.agent) === each.agent ? points[index] : undefined;
        if (!point) continue;
        addTo(point, each);
        visit?.(each, index);
      }
      if (tallies.length > 0 && tallies.every(({ at }) => at < start)) break;
    }
    return { step, points, complete: true };
  }

  /** Requests take turns, so a stop waits behind one block however many charts are open, and they share what is read. */
  #inTurn(read: () => Tally[] | Promise<Tally[]>): Promise<Tally[]> {
    const turn = this.#lastTurn.then(() => yieldToEventLoop()).then(read);
    this.#lastTurn = turn.catch(() => {});
    return turn;
  }

  /** Forgets the blocks that no answer reaches any more. */
  #trim(newest: number): void {
    let kept = 0;
    for (const [block, { length }] of [...this.#blocks].sort(([a], [b]) => b - a)) {
      if (block <= newest - MAX_BLOCKS || kept >= MAX_TALLIES) this.#blocks.delete(block);
      kept += length;
    }
  }

  async #read(block: number, now: number): Promise<Tally[]> {
    const tallies = await this.store.transact("read", () => tally(block * BLOCK, (block + 1) * BLOCK));
    if (now > 0 && tallies.every(({ at }) => at + SETTLES_IN < now)) this.#blocks.set(block, tallies);
    return tallies;
  }
}
