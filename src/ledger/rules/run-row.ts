// A run while one transaction works on it: read once, changed in memory, written once.
import { InputError } from "../../errors.js";
import type { RunState } from "../entities.js";
import { type Context, lineageOf } from "./context.js";
import { execute, lock, one, type Transaction, type Work } from "./transaction.js";

const MOST_CONTEXTS = 2000;

interface Row {
  readonly policy: string;
  readonly children: number;
  state: RunState;
  /** The number and hash of its last record. */
  seq: number;
  head: string;
  steps: number;
  refused: number;
  tokens: number;
  usd: number;
  active: number;
  /** Until when its time has been charged. */
  clock: number;
  /** Until when it waits for a person, or 0. */
  awaits: number;
}

export interface RunRow extends Row {
  readonly context: Context;
}

export function* findContext(tx: Transaction, id: string): Work<Context | undefined> {
  const known = tx.contexts.get(id);
  if (known) return known;
  const row = yield* one<{ context: string }>("SELECT context FROM contexts WHERE run = ?", id);
  if (!row) return undefined;
  const context = JSON.parse(row.context) as Context;
  if (tx.contexts.size >= MOST_CONTEXTS) tx.contexts.delete(tx.contexts.keys().next().value as string);
  tx.contexts.set(id, context);
  return context;
}

export function* contextOf(tx: Transaction, id: string): Work<Context> {
  const context = yield* findContext(tx, id);
  if (!context) throw new InputError(`There is no run ${id} in this ledger. \`killcord status\` lists the runs.`);
  return context;
}

/** Locks all that the run shares with others, totals aside: its tree and its threads. */
export function* lockRun(tx: Transaction, context: Context): Work<void> {
  const places = lineageOf(context).map((member) => `thread:${member.place}`);
  yield* lock(tx, [`run:${context.root}`, ...places]);
}

export function* loadRun(tx: Transaction, id: string): Work<RunRow> {
  let context = yield* contextOf(tx, id);
  if (tx.concurrent) yield* lockRun(tx, context);
  const row = (yield* one<Row>(
    "SELECT policy, children, state, seq, head, steps, refused, tokens, usd, active, clock, awaits FROM runs WHERE id = ?",
    id,
  )) as Row;
  if (row.policy !== context.terms.policy) {
    tx.contexts.delete(id);
    context = yield* contextOf(tx, id);
  }
  const { policy, children, state, seq, head, steps, refused, tokens, usd, active, clock, awaits } = row;
  return { context, policy, children, state, seq, head, steps, refused, tokens, usd, active, clock, awaits };
}

export function* saveRun(tx: Transaction, run: RunRow): Work<void> {
  yield* execute(
    "UPDATE runs SET seq = ?, head = ?, steps = ?, refused = ?, tokens = ?, usd = ?, active = ?, clock = ?, alive = ? WHERE id = ?",
    run.seq,
    run.head,
    run.steps,
    run.refused,
    run.tokens,
    run.usd,
    run.active,
    run.clock,
    tx.now,
    run.context.id,
  );
}
