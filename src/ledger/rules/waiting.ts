// A run that waits for a person stops its own clocks and those of the runs above it.
import type { Standing } from "../claims.js";
import { type Context, lineageOf } from "./context.js";
import { holding } from "./latches.js";
import { contextOf, type RunRow } from "./run-row.js";
import { all, execute, slots, type Transaction, type Work } from "./transaction.js";

/** Notes that the run waits until `until` at the latest, and tells the runs above it. */
export function* beginWait(tx: Transaction, run: RunRow, until: number): Work<void> {
  tx.signalled ||= run.awaits <= tx.now && run.context.ancestors.length > 0;
  run.awaits = until;
  yield* execute("UPDATE runs SET awaits = ? WHERE id = ?", until, run.context.id);
}

/** A tree in which an action is admitted is at work, so that an open review cannot hold off its timeout. */
export function* endWaits(tx: Transaction, run: RunRow): Work<void> {
  if (run.awaits === 0 && run.children === 0 && run.context.ancestors.length === 0) return;
  const ended = yield* all("UPDATE runs SET awaits = 0 WHERE root = ? AND awaits > 0 RETURNING id", run.context.root);
  tx.signalled ||= ended.length > 0;
}

/** Ends a wait that a person has ended. A frozen process could not keep its clock up meanwhile. */
export function* restartClocks(tx: Transaction, context: Context): Work<void> {
  const ids = lineageOf(context).map((member) => member.id);
  yield* execute(`UPDATE runs SET clock = ? WHERE id IN (${slots(ids)})`, tx.now, ...ids);
  yield* execute("UPDATE runs SET awaits = 0 WHERE id = ?", context.id);
}

export function* awaitsPerson(tx: Transaction, context: Context): Work<boolean> {
  const rows = yield* all<{ id: string }>(
    "SELECT id FROM runs WHERE root = ? AND awaits > 0 AND awaits > ?",
    context.root,
    tx.now,
  );
  for (const { id } of rows) {
    if (lineageOf(yield* contextOf(tx, id)).some((member) => member.id === context.id)) return true;
  }
  return false;
}

export function* standingOf(tx: Transaction, context: Context): Work<Standing> {
  const latch = yield* holding(context);
  return { run: context.id, latch, waiting: latch?.level === "pause" || (yield* awaitsPerson(tx, context)) };
}
