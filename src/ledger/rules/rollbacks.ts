// A run's files are on its own machine, so the ledger only notes who rolled them back.
import type { Act, LedgerEvent } from "../entities.js";
import { raise } from "./events.js";
import { latchesOver } from "./latches.js";
import { findContext } from "./run-row.js";
import { all, one, type Transaction, type Work } from "./transaction.js";

export const MAX_ROLLBACKS = 100;

const UNDID = "Undid the rollback of its files.";

/** `withKill`: a supervisor reports a rollback that followed its kill. A snapshot can outlast its run's record. */
export function* recordRollback(
  tx: Transaction,
  request: Act & { run: string; undo?: boolean; withKill?: boolean },
): Work<null> {
  const { run, undo, withKill, reason } = request;
  const owner = yield* one<{ agent: string; thread: string }>("SELECT agent, thread FROM runs WHERE id = ?", run);
  const context = withKill ? yield* findContext(tx, run) : undefined;
  // A supervisor's key names its agent. The latch names the operator who gave the order.
  const ordered = context && (yield* latchesOver(context)).find(({ order }) => order?.rollback);
  const said = undo ? UNDID : `Rolled back its files${withKill ? " after the kill" : ""}.`;
  const act = { reason: reason ? `${said} ${reason}` : said, by: ordered?.by ?? request.by };
  yield* raise(tx, { type: "rollback", target: `run:${run}`, ...owner, run, ...act });
  return null;
}

/** Newest first. */
export function* listRollbacks(run: string): Work<(Required<Act> & { at: number; undo: boolean })[]> {
  const start = JSON.stringify({ type: "rollback", target: `run:${run}` }).slice(0, -1);
  // The pattern is spelled out, so that the index of rollbacks is used.
  const rows = yield* all<{ at: number; author: string; body: string }>(
    `SELECT at, author, body FROM events WHERE body LIKE '{"type":"rollback"%' AND substr(body, 1, length(?)) = ?
     ORDER BY id DESC LIMIT ${MAX_ROLLBACKS}`,
    start,
    start,
  );
  return rows.map(({ at, author, body }) => {
    const { reason } = JSON.parse(body) as LedgerEvent;
    return { at, by: author, reason, undo: reason.startsWith(UNDID) };
  });
}
