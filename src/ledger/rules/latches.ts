// Which latch holds a run, and how one is set.
import type { Cause, Grounds, Level } from "../../decision.js";
import type { Latch, Selector, Target } from "../entities.js";
import { isLabelTarget, labelTargets } from "../label-targets.js";
import { type Context, lineageOf, type RunIdentity, SUPERVISOR } from "./context.js";
import { raise, runFields } from "./events.js";
import { all, allIn, execute, one, placeholders, storable, type Transaction, type Work } from "./transaction.js";

const LEVEL_RANK: Record<Level, number> = { pause: 1, stop: 2, kill: 3 };

export interface LatchRow {
  readonly target: Target;
  readonly agent: string;
  readonly cause: Cause;
  readonly level: Level;
  readonly rule: string | null;
  readonly reason: string;
  readonly at: number;
  readonly since: number | null;
  readonly author: string | null;
  readonly orders: string | null;
}

export function latchOf({ target, agent, cause, level, rule, reason, at, since, author, orders }: LatchRow): Latch {
  return {
    target,
    agent: agent || undefined,
    cause,
    level,
    rule: rule ?? undefined,
    reason,
    at,
    ...(since !== null && { since }),
    by: author ?? undefined,
    ...(orders !== null && { order: JSON.parse(orders) }),
  };
}

type Member = Pick<RunIdentity, "id" | "agent" | "thread" | "labels">;

const targetsOfMember = ({ id, agent, thread, labels }: Member): Target[] => [
  `run:${id}`,
  `thread:${thread}`,
  `agent:${agent}`,
  ...labelTargets(labels),
];

export const isOn = (selector: Selector, member: Member): boolean =>
  selector.target === "all" ||
  (targetsOfMember(member).includes(selector.target) && (!selector.agent || selector.agent === member.agent));

export const reaches = (selector: Selector, context: Context): boolean =>
  lineageOf(context).some((member) => isOn(selector, member));

const targetsOver = (context: Context): Target[] => ["all", ...new Set(lineageOf(context).flatMap(targetsOfMember))];

/** SQLite builds a temporary table for each `IN` list, which costs more than up to this many lookups do. */
const MOST_LOOKUPS = 50;

/** Reads the table's rows on some of the targets over a run. It is one statement, which is built once for each run. */
export function rowsOver<Row>(table: string, wanted: (target: Target) => boolean): (context: Context) => Work<Row[]> {
  const queries = new WeakMap<Context, { sql: string; targets: Target[] }>();
  return (context) => {
    let query = queries.get(context);
    if (!query) {
      const targets = targetsOver(context).filter(wanted);
      const select = `SELECT * FROM ${table} WHERE target`;
      const sql =
        targets.length > MOST_LOOKUPS
          ? `${select} IN (${placeholders(targets)})`
          : targets.map(() => `${select} = ?`).join(" UNION ALL ");
      query = { targets, sql };
      queries.set(context, query);
    }
    return all<Row>(query.sql, ...query.targets);
  };
}

const latchRowsOver = rowsOver<LatchRow>("latches", () => true);

export function* latchesOver(context: Context): Work<Latch[]> {
  return (yield* latchRowsOver(context)).map(latchOf).filter((latch) => reaches(latch, context));
}

/** The highest latch that holds the run, and of those the first. */
export function* activeLatch(context: Context, unrecorded: readonly Latch[] = []): Work<Latch | undefined> {
  const latches = yield* latchesOver(context);
  for (const latch of unrecorded) if (reaches(latch, context)) latches.push(latch);
  return latches.length > 0 ? highest(context, latches) : undefined;
}

/** `holding`, for many runs at once. */
export function* activeLatches(tx: Transaction, contexts: readonly Context[]): Work<(Latch | undefined)[]> {
  const latches = yield* latchesOverEach(tx, contexts);
  return contexts.map((context, i) => highest(context, latches[i] ?? []));
}

export function* latchesOverEach(tx: Transaction, contexts: readonly Context[]): Work<Latch[][]> {
  const targets = contexts.map(targetsOver);
  const rows = yield* allIn<LatchRow>(
    (list) => `SELECT * FROM latches WHERE target IN (${list})`,
    [...new Set(targets.flat())],
  );
  const on = new Map<Target, Latch[]>();
  for (const row of rows) on.set(row.target, [...(on.get(row.target) ?? []), latchOf(row)]);
  return contexts.map((context, i) => {
    const latches = (targets[i] ?? []).flatMap((target) => on.get(target) ?? []).concat(tx.unrecorded ?? []);
    return latches.filter((latch) => reaches(latch, context));
  });
}

function highest(context: Context, latches: readonly Latch[]): Latch | undefined {
  const binds = (latch: Latch): boolean =>
    latch.cause === "operator" ||
    // Only a flag, a supervisor or an enforcing policy latches a run.
    latch.target.startsWith("run:") ||
    lineageOf(context).some((member) => !member.observe && isOn(latch, member));
  return latches.filter(binds).sort((a, b) => LEVEL_RANK[b.level] - LEVEL_RANK[a.level] || a.at - b.at)[0];
}

/** Stores a latch, unless its cause has one there that is as high. Returns the one that stands. */
export function* setLatch(tx: Transaction, latch: Latch, about?: Context, quietly = false): Work<Latch> {
  const { target, agent = "", cause, level, rule = null, reason, at, by = null } = latch;
  const standing = yield* one<LatchRow>(
    "SELECT * FROM latches WHERE target = ? AND agent = ? AND cause = ?",
    target,
    agent,
    cause,
  );
  if (standing && LEVEL_RANK[standing.level] >= LEVEL_RANK[level]) return latchOf(standing);
  const since = standing?.level === "stop" ? standing.at : null;
  yield* execute(
    `INSERT INTO latches (target, agent, cause, level, rule, reason, at, since, author, orders) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
     ON CONFLICT (target, agent, cause) DO UPDATE SET level = excluded.level, rule = excluded.rule,
       reason = excluded.reason, at = excluded.at, since = excluded.since, author = excluded.author, orders = excluded.orders`,
    target,
    agent,
    cause,
    level,
    rule,
    storable(reason),
    at,
    since,
    by,
    latch.order ? JSON.stringify(latch.order) : null,
  );
  tx.durable = tx.signalled = true;
  if (!quietly) {
    const { at: _, ...event } = latch;
    const type = level === "pause" ? "pause" : "stop";
    yield* raise(tx, { type, ...event, ...(about ? runFields(about) : subjectOf(latch)) });
  }
  return latch;
}

/** The agent or thread that a target names. */
export function subjectOf({ target, agent }: Selector): { agent?: string; thread?: string } {
  if (target.startsWith("agent:")) return { agent: target.slice("agent:".length) };
  return target.startsWith("thread:") ? { agent, thread: target.slice("thread:".length) } : { agent };
}

/** The supervised run that holds this run's processes, if that is another run. */
export const supervisorOf = (context: Context): RunIdentity | undefined =>
  context.door === SUPERVISOR ? undefined : context.ancestors.find((member) => member.door === SUPERVISOR);

/** Latches a run for a cause of its own. Only a supervisor can end processes, so a kill reaches that too. */
export function* tripRun(tx: Transaction, context: Context, level: Level, grounds: Grounds): Work<Latch> {
  const { cause, rule, reason } = grounds;
  const latch: Latch = { target: `run:${context.id}`, level, cause, rule, reason, at: tx.now };
  const supervisor = level === "kill" ? supervisorOf(context) : undefined;
  if (supervisor) yield* setLatch(tx, { ...latch, target: `run:${supervisor.id}` }, context, true);
  return yield* setLatch(tx, latch, context);
}

export function* clearLatches(targets: readonly Target[], agent: string | undefined): Work<Latch[]> {
  const narrowed = agent === undefined ? [] : [agent];
  // One agent's reset of a label must not let the other agents' runs go on.
  const whose = targets.some(isLabelTarget) ? "AND agent = ?" : "AND agent IN ('', ?)";
  const rows = yield* all<LatchRow>(
    `DELETE FROM latches WHERE target IN (${placeholders(targets)}) ${narrowed.length > 0 ? whose : ""} RETURNING *`,
    ...targets,
    ...narrowed,
  );
  return rows.map(latchOf);
}
