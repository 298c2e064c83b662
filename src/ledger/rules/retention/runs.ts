// Removes runs that ended long ago. A long one takes several steps, and its chain verifies after each of them.
import { mayStillRun } from "../confirmations.js";
import { type Context, SUPERVISOR } from "../context.js";
import { findRun, type RunRow } from "../run-row.js";
import { all, execute, lock, one, type Transaction, type Work } from "../transaction.js";
import { foldSeals } from "./seals.js";
import { STEP, type Stage } from "./stage.js";

const RUNS_AT_ONCE = 20;

/** A run outlasts the runs below it, and its open reviews. */
const IS_DUE = `SELECT 1 FROM runs WHERE id = ? AND ended < ? AND alive < ?
  AND NOT EXISTS (SELECT 1 FROM runs AS child WHERE child.parent = runs.id)
  AND NOT EXISTS (SELECT 1 FROM reviews WHERE reviews.thread = runs.thread AND reviews.run = runs.id
    AND reviews.state IN ('pending', 'approved') AND expires > ?)`;

export const runs: Stage = function* (tx, before, from) {
  const old = yield* all<{ id: string; at: number; n: number }>(
    `SELECT id, ended AS at, n FROM runs WHERE ended IS NOT NULL AND (ended, n) > (?, ?) AND ended < ?
     ORDER BY ended, n LIMIT ${RUNS_AT_ONCE}`,
    from.at,
    from.n,
    before,
  );
  const pruned = { runs: 0, records: 0, more: old.length > 0 ? from : undefined };
  for (const { id, at, n } of old) {
    // A parent that ended before its child has been passed over already.
    for (let next: string | undefined = id; next !== undefined; ) {
      const run: RunRow | undefined = yield* findRun(tx, next);
      if (!run || !(yield* one(IS_DUE, next, before, before, tx.now))) break;
      // Without its run, a supervisor that came back would never learn of a stop.
      if (run.context.door === SUPERVISOR && (yield* mayStillRun(next))) break;
      const { records, gone } = yield* shorten(tx, run);
      pruned.records += records;
      // A parent that is too long for one step is behind the cursor.
      if (!gone) return next === id ? pruned : { ...pruned, more: { at: 0, n: 0 } };
      pruned.runs++;
      next = run.context.ancestors[0]?.id;
    }
    pruned.more = { at, n };
    if (pruned.records >= STEP) break;
  }
  return pruned;
};

function* shorten(tx: Transaction, { context, seq }: RunRow): Work<{ records: number; gone: boolean }> {
  const { id } = context;
  yield* lock(tx, [`spans:${id}`]);
  const spans = yield* one<{ place: number | null }>("SELECT MAX(place) AS place FROM spans WHERE run = ?", id);
  const spansKept = Math.max(0, (spans?.place ?? 0) - STEP);
  yield* execute("DELETE FROM contents WHERE run = ?", id);
  yield* execute("DELETE FROM spans WHERE run = ? AND place > ?", id, spansKept);
  if (spansKept > 0) return { records: 0, gone: false };

  yield* foldSeals(tx, id);
  yield* execute("DELETE FROM pending WHERE run = ?", id);
  yield* execute("DELETE FROM notes WHERE run = ?", id);
  const kept = Math.max(0, seq - STEP);
  yield* dropRecords(id, kept);
  if (kept > 0) {
    const head = "COALESCE((SELECT hash FROM records WHERE run = ? AND seq = ?), '')";
    yield* execute(`UPDATE runs SET seq = ?, head = ${head}, unsettled = 0 WHERE id = ?`, kept, id, kept, id);
  } else yield* forget(context);
  return { records: seq - kept, gone: kept === 0 };
}

/** SQLite would give the newest id out again, behind a reader's back. So that row is left, blank and of no run. */
function* dropRecords(run: string, kept: number): Work<void> {
  const newest = "(SELECT MAX(id) FROM records)";
  yield* execute(
    `UPDATE records SET run = '', seq = id, name = NULL, body = '' WHERE id = ${newest} AND run = ? AND seq > ?`,
    run,
    kept,
  );
  yield* execute("DELETE FROM records WHERE run = ? AND seq > ?", run, kept);
  yield* execute(`DELETE FROM records WHERE run = '' AND id < ${newest}`);
}

function* forget({ id, agent, thread, place, named, leased }: Context): Work<void> {
  yield* execute("DELETE FROM runs WHERE id = ?", id);
  yield* execute("DELETE FROM contexts WHERE run = ?", id);
  yield* execute("DELETE FROM run_labels WHERE run = ?", id);
  yield* execute("DELETE FROM reviews WHERE thread = ? AND run = ? AND state <> 'rejected'", thread, id);
  // A thread with a name can be resumed, and a run with no process joined again: those keep their words and loops.
  if (leased) return;
  yield* execute("DELETE FROM windows WHERE place = ?", `run:${id}`);
  if (named || (yield* one("SELECT 1 FROM runs WHERE thread = ? AND agent = ? LIMIT 1", thread, agent))) return;
  yield* execute("DELETE FROM windows WHERE place = ?", place);
  yield* execute("DELETE FROM said WHERE place = ?", place);
}
