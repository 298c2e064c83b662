// What belongs to no one run, and is kept for as long as runs are.
import { lockOfTotal } from "../total-slots.js";
import { findTotal, type View, windowStart } from "../totals.js";
import { all, execute, lock } from "../transaction.js";
import { STEP, type Stage } from "./stage.js";

const MARKS_AT_ONCE = 100;

/** Operators' acts stay. So does the newest event, whose id SQLite would give out again. */
export const events: Stage = function* (_, before, from) {
  const rows = yield* all<{ id: number; at: number }>(
    `SELECT id, at FROM events WHERE id > ? AND id < (SELECT MAX(id) FROM events) ORDER BY id LIMIT ${STEP}`,
    from.n,
  );
  const last = rows.findLast(({ at }) => at < before);
  if (!last) return {};
  yield* execute("DELETE FROM events WHERE id > ? AND id <= ? AND at < ? AND author IS NULL", from.n, last.id, before);
  return { more: { at: 0, n: last.id } };
};

/**
 * Folds a total's marks into one, up to where its longest window starts. If a window is later made so long that it
 * reaches the fold, it counts all that was ever spent, so nothing is refunded.
 */
export const marks: Stage = function* (tx, before, from) {
  // A total's first mark, and a fold, have nothing spent before them.
  const rows = yield* all<{ total: string; ends: number }>(
    `SELECT total, ends FROM marks WHERE spent > 0 AND ends > ? AND ends < ? ORDER BY ends LIMIT ${STEP}`,
    from.at,
    before,
  );
  const newest = new Map<string, number>();
  let at: number | undefined;
  for (const { total, ends } of rows) {
    if (newest.size >= MARKS_AT_ONCE && ends !== at) break;
    newest.set(total, ends);
    at = ends;
  }
  const keys = [...newest.keys()].map(lockOfTotal);
  yield* lock(tx, keys);
  for (const [id, last] of newest) {
    const views = JSON.parse((yield* findTotal(id))?.views ?? "[]") as View[];
    const edge = Math.min(last, ...views.map(({ window }) => (window ? windowStart(window, tx.now) : last)));
    const [fold] = yield* all<{ ends: number }>(LAST_MARK, id, edge);
    if (!fold) continue;
    yield* execute("DELETE FROM marks WHERE total = ? AND ends < ?", id, fold.ends);
    yield* execute("UPDATE marks SET spent = 0, topped = 0 WHERE total = ? AND ends = ?", id, fold.ends);
  }
  return { more: at === undefined ? undefined : { at, n: 0 } };
};

const LAST_MARK = "SELECT ends FROM marks WHERE total = ? AND ends <= ? ORDER BY ends DESC LIMIT 1";

export const topologies: Stage = function* (_, before) {
  yield* execute(
    `DELETE FROM topologies WHERE seen < ?
     AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.agent = topologies.agent AND runs.topology = topologies.digest)`,
    before,
  );
  return {};
};
