// Which runs are not known to have ended, though they should have.
import type { ProcessIdentity } from "../../host/process-identity.js";
import { type Confirmation, isUnconfirmed, type StoppedRun } from "../confirmations.js";
import type { Act, Latch, Selector } from "../entities.js";
import { type Context, SUPERVISOR } from "./context.js";
import { raise } from "./events.js";
import { latchesOverEach, reaches, supervisorOf } from "./latches.js";
import { type Clause, limitOf, targetClauses, when, where } from "./listing.js";
import { deadOf, type LivenessRow, seenAlive } from "./liveness.js";
import { type EntryRow, entryOf } from "./run-lists.js";
import { all, allIn, execute, parsed, type Transaction, type Work } from "./transaction.js";

type Row = EntryRow & LivenessRow & { readonly dismissed: number | null };

const MOST = limitOf({ limit: Number.POSITIVE_INFINITY });

const RUNNING: Clause = { sql: "state = 'running'", values: [] };
/** Spelled as the index `runs_unconfirmed` is, so that it is used. */
const END_UNSEEN: Clause = { sql: `state = 'lost' OR details LIKE '%"verified":false%'`, values: [] };
const MAY_MATTER: Clause = {
  sql: `door = '${SUPERVISOR}' OR ended >= (SELECT MIN(COALESCE(since, at)) FROM latches WHERE level <> 'pause')`,
  values: [],
};
/** Spares reading the whole of a healthy fleet. A child may be held by a latch on any run above it. */
const MAY_BE_HELD: Clause = {
  sql: `door = '${SUPERVISOR}' OR parent IS NOT NULL OR EXISTS (SELECT 1 FROM latches WHERE level <> 'pause'
    AND target IN ('all', 'agent:' || runs.agent, 'thread:' || runs.thread, 'run:' || runs.id))
    OR EXISTS (SELECT 1 FROM run_labels JOIN latches ON target = label WHERE run_labels.run = runs.id AND level <> 'pause')`,
  values: [],
};

function* rowsWhere(...clauses: (Clause | undefined)[]): Work<(Row & { context: string })[]> {
  const { sql, values } = where(...clauses);
  return yield* all(
    `SELECT runs.*, context FROM runs JOIN contexts ON run = id ${sql}
     ORDER BY door = '${SUPERVISOR}' DESC, n DESC LIMIT ${MOST}`,
    ...values,
  );
}

/** What the run's own row says. `dead` is true of one that is marked as running and has stopped showing signs of life. */
function reported(row: Row, dead = false): Confirmation {
  const { verified, commandEnded } = JSON.parse(row.details) as Record<string, unknown>;
  if (commandEnded === true) return "confirmed";
  if (row.state === "running" && !dead) return "waiting";
  if (verified === false) return "survived";
  if (row.state !== "lost" && !dead) return "confirmed";
  // A supervisor that dies takes its command with it.
  const process = parsed<ProcessIdentity>(row.process);
  return process && seenAlive(process) === false ? "confirmed" : "lost";
}

/** A dismissal lasts until the run is active again. Without a supervisor it may stay open, so it lasts until the next stop. */
function isDismissed({ dismissed, alive, door }: Row, stops: readonly Latch[]): boolean {
  if (dismissed === null) return false;
  return alive <= dismissed || (door !== SUPERVISOR && stops.every(({ at }) => at <= dismissed));
}

/** Whether it is a supervised command that ended unseen, and that nobody has dismissed. */
export function* mayStillRun(id: string): Work<boolean> {
  const [row] = yield* rowsWhere(when("id = ?", id), END_UNSEEN);
  return row?.door === SUPERVISOR && reported(row) !== "confirmed" && !isDismissed(row, []);
}

/** The runs inside supervised commands that have fallen silent. They may still be going. */
export function* insideSilentCommands(tx: Transaction): Work<Context[]> {
  const supervised = when("door = ?", SUPERVISOR);
  const dead = deadOf(tx, yield* rowsWhere(RUNNING, supervised));
  const silent = [...dead, ...(yield* rowsWhere(END_UNSEEN, supervised))].filter(
    (row) => reported(row, true) === "lost" && !isDismissed(row, []),
  );
  const rows = yield* allIn<{ context: string }>(
    (ids) =>
      `SELECT context FROM runs JOIN contexts ON run = id WHERE parent IN (${ids}) AND state IN ('running', 'lost')`,
    silent.map(({ id }) => id),
  );
  return rows.map(({ context }) => JSON.parse(context) as Context);
}

/** The target's unconfirmed runs. With `since`, also those that have confirmed or been dismissed since that time. */
export function* confirmations(tx: Transaction, selector: Selector, since?: number): Work<StoppedRun[]> {
  const running = yield* rowsWhere(RUNNING, tx.unrecorded?.length ? undefined : MAY_BE_HELD);
  const unseen = yield* rowsWhere(END_UNSEEN, MAY_MATTER);
  const ended =
    since === undefined
      ? []
      : yield* rowsWhere(...targetClauses(selector, "id"), when("ended >= ?", since), when("started <= ?", since));
  const dead = new Set(deadOf(tx, running));
  const runs = [...new Map([...running, ...unseen, ...ended].map((row) => [row.id, row])).values()]
    .map((row) => ({ row, context: JSON.parse(row.context) as Context, own: reported(row, dead.has(row)) }))
    .filter(({ context }) => reaches(selector, context));
  const latches = yield* latchesOverEach(
    tx,
    runs.map(({ context }) => context),
  );
  const supervisors = yield* allIn<Row>(
    (ids) => `SELECT * FROM runs WHERE id IN (${ids})`,
    runs.flatMap(({ context, own }) => (own === "lost" ? (supervisorOf(context)?.id ?? []) : [])),
  );
  const gone = new Set(supervisors.filter((row) => reported(row) === "confirmed").map(({ id }) => id));

  const found = runs.flatMap(({ row, context, own }, index): StoppedRun[] => {
    const stops = (latches[index] ?? []).filter(({ level, cause, target }) => {
      return level !== "pause" && (cause === "operator" || target === selector.target);
    });
    // Any other run that was lost before the stop can do nothing without the ledger's leave.
    const isOwed =
      (row.door === SUPERVISOR && own !== "waiting") ||
      stops.some((stop) => row.ended === null || row.ended >= (stop.since ?? stop.at));
    if (!isOwed) return [];
    const isOver = own === "confirmed" || (own === "lost" && gone.has(supervisorOf(context)?.id ?? ""));
    const confirmation = isOver ? "confirmed" : isDismissed(row, stops) ? "dismissed" : own;
    const run: StoppedRun = { ...entryOf(row), confirmation };
    const isRecent = since !== undefined && Math.max(row.alive, row.dismissed ?? 0) >= since;
    return isUnconfirmed(run) || isRecent ? [run] : [];
  });
  return found.sort((a, b) => Number(b.door === SUPERVISOR) - Number(a.door === SUPERVISOR)).slice(0, MOST);
}

export function* unconfirmed(tx: Transaction, { target = "all", agent }: Partial<Selector>): Work<StoppedRun[]> {
  return (yield* confirmations(tx, { target, agent })).filter(isUnconfirmed);
}

export function* dismiss(tx: Transaction, request: Selector & Act): Work<StoppedRun[]> {
  const { by, reason = "An operator dismissed it." } = request;
  const runs = yield* unconfirmed(tx, request);
  for (const { id, agent, thread } of runs) {
    yield* execute("UPDATE runs SET dismissed = ? WHERE id = ?", tx.now, id);
    yield* raise(tx, { type: "dismiss", target: `run:${id}`, run: id, agent, thread, reason, by });
  }
  return runs.map((run) => ({ ...run, confirmation: "dismissed" }));
}
