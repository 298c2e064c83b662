// The ledger's rules are generators that yield SQL which both SQLite and Postgres accept. A store runs them: SQLite's
// without ever leaving the call stack, so that no lock is held across an `await`.

import { BoundedMap } from "../../text/bounded-map.js";
import { parseJson } from "../../text/json.js";
import type { Latch } from "../entities.js";
import type { Context } from "./context.js";

export type Value = string | number | null;

export interface Query {
  readonly op: "one" | "all" | "run";
  readonly sql: string;
  readonly values: readonly Value[];
}

export type Instruction =
  | Query
  /** A hint: these reads are likely to follow the next one, with no write and no lock before them. */
  | { readonly op: "prefetch"; readonly reads: readonly Query[] }
  /** Takes these locks until the transaction ends. A key is `kind:name`. The store sees to it that none deadlock. */
  | { readonly op: "lock"; readonly keys: readonly string[] };

export type Work<T> = Generator<Instruction, T, unknown>;

/** What a store keeps of runs between transactions. */
export const contextCache = () => new BoundedMap<string, Context>(10_000);

export interface Transaction {
  /** The ledger's clock, in whole milliseconds. */
  readonly now: number;
  /** Other transactions write at the same time, so `lock` is needed. */
  readonly concurrent: boolean;
  /** What the store remembers of runs between transactions. */
  readonly contexts: BoundedMap<string, Context>;
  /** For a read: the latches that hold though they are not recorded yet. A write records them before it begins. */
  readonly unrecorded?: readonly Latch[];
  /** Set by a write that must survive a power cut. */
  durable: boolean;
  /** Set when an event was added. */
  signalled: boolean;
}

export function* one<Row>(sql: string, ...values: Value[]): Work<Row | undefined> {
  return (yield { op: "one", sql, values }) as Row | undefined;
}

export function* all<Row>(sql: string, ...values: Value[]): Work<Row[]> {
  return (yield { op: "all", sql, values }) as Row[];
}

export function* execute(sql: string, ...values: Value[]): Work<void> {
  yield { op: "run", sql, values };
}

export function* lock(tx: Transaction, keys: readonly string[]): Work<void> {
  if (tx.concurrent && keys.length > 0) yield { op: "lock", keys };
}

/** Lets a store across a network fetch what each of `works` reads first, in the next round trip. None is carried out. */
export function* prefetch(works: readonly Work<unknown>[]): Work<void> {
  yield { op: "prefetch", reads: works.map((work) => work.next().value as Query) };
}

/** A placeholder for each value, for `IN (…)`. */
export function placeholders(values: readonly unknown[]): string {
  return `?${", ?".repeat(values.length - 1)}`;
}

/** The rows that `sql` gives for any of `values`. It is given the placeholders for its `IN (…)`. */
export function* allIn<Row>(sql: (placeholders: string) => string, values: readonly Value[]): Work<Row[]> {
  const rows: Row[] = [];
  for (let from = 0; from < values.length; from += 512) {
    const some = values.slice(from, from + 512);
    // Filled up to a power of two, so that there are few statements to prepare.
    while (some.length & (some.length - 1)) some.push(null);
    for (const row of yield* all<Row>(sql(placeholders(some)), ...some)) rows.push(row);
  }
  return rows;
}

export function parsed<T>(json: string | null): T | undefined {
  return json === null ? undefined : (parseJson(json) as T);
}

export { storable } from "../../text/storable.js";

/**
 * `read` sees one moment of the ledger. `agent` writes, beside other agents, under the locks that it takes. `operator`
 * writes alone: it waits for every `agent` transaction that has begun, which is why nothing is admitted after a stop.
 */
export type Access = "read" | "agent" | "operator";
