// A message is written in the transaction that makes its news, so neither exists without the other.

import type { Grounds } from "../../decision.js";
import type { Topic } from "../../policy/sinks.js";
import { ALERT_TOPICS } from "../../policy/sinks.js";
import { newId } from "../../text/new-id.js";
import type { RunState } from "../entities.js";
import type { Notice, OutboxMessage } from "../outbox.js";
import { targetClauses, where } from "./listing.js";
import type { RunRow } from "./run-row.js";
import { all, execute, lock, one, type Transaction, type Value, type Work } from "./transaction.js";

/** How long a message is tried, and how long a sink outlasts its last sender. */
const KEPT_FOR = 86_400_000;
/** Longer than a sender waits for its receiver. */
const LEASE = 30_000;
const MAX_COUNTED = 1000;
/** Stands for all agents in `sinks`, and for an event that is about all of them in `outbox`. */
const ALL = "";

/** Without an `agent`, which only a process with the database itself can leave out, it is about all agents. */
export interface Sink {
  readonly agent?: string;
  readonly sink: string;
}

export const isAlerted = (type: string): type is (typeof ALERT_TOPICS)[number] =>
  (ALERT_TOPICS as readonly string[]).includes(type);

/** Which sinks the event concerns, and whose key may collect it. */
function audienceOf({ agent, thread, target }: Notice): { sql: string; owner: string; values: readonly Value[] } {
  if (agent !== undefined) return { sql: "agent IN ('', ?)", owner: "CAST(? AS TEXT)", values: [agent, agent] };
  const on = target?.startsWith("label:") ? target : thread && (`thread:${thread}` as const);
  if (!on) return { sql: "1 = 1", owner: "''", values: [] };
  const { sql, values } = where(...targetClauses({ target: on }, "id"));
  return { sql: `(agent = '' OR agent IN (SELECT agent FROM runs ${sql}))`, owner: "MAX(agent)", values };
}

/** One message for each sink, however many agents share it. */
export function* enqueue(tx: Transaction, notice: Notice): Work<void> {
  const { sql, owner, values } = audienceOf(notice);
  yield* execute(
    `INSERT INTO outbox (sink, id, at, due, tries, body, agent)
     SELECT sink, CAST(? AS TEXT), CAST(? AS BIGINT), 0, 0, CAST(? AS TEXT), ${owner}
     FROM sinks WHERE ${sql} AND topic = ? AND seen > ? GROUP BY sink`,
    ...[newId(), tx.now, JSON.stringify(notice), ...values, notice.type, tx.now - KEPT_FOR],
  );
}

/** A run inside another of the same agent is part of that one, and its end is not reported. */
export function* enqueueRunEnd(
  tx: Transaction,
  run: RunRow,
  state: RunState,
  grounds: Grounds | undefined,
): Work<void> {
  const { id, agent, thread, ancestors } = run.context;
  yield* enqueue(tx, { type: "trace", agent, run: id });
  if (ancestors.some((above) => above.agent === agent)) return;
  const { steps, refused, tokens, usd } = run;
  const inexact = run.inexact ?? undefined;
  yield* enqueue(tx, { type: "end", agent, thread, run: id, state, ...grounds, steps, refused, tokens, usd, inexact });
}

export function* enlist(tx: Transaction, { agent = ALL, sink, on }: Sink & { on: readonly Topic[] }): Work<null> {
  yield* lock(tx, ["sinks"]);
  yield* execute("DELETE FROM sinks WHERE seen <= ? OR (agent = ? AND sink = ?)", tx.now - KEPT_FOR, agent, sink);
  yield* execute("DELETE FROM outbox WHERE at <= ?", tx.now - KEPT_FOR);
  for (const topic of new Set(on)) {
    yield* execute("INSERT INTO sinks (topic, agent, sink, seen) VALUES (?, ?, ?, ?)", topic, agent, sink, tx.now);
  }
  return null;
}

function within({ agent, sink }: { agent?: string; sink: string }): [sql: string, ...values: string[]] {
  return agent === undefined ? ["sink = ?", sink] : ["sink = ? AND agent IN ('', ?)", sink, agent];
}

/** `waiting` counts the rest, and `due` says whether any of those could be taken. */
export function* collect(
  tx: Transaction,
  request: Sink & { limit: number },
): Work<{ letters: OutboxMessage[]; waiting: number; due: boolean }> {
  const [mine, ...values] = within(request);
  const kept = `FROM outbox WHERE ${mine} AND at > ?`;
  const counted = yield* one<{ count: number }>(
    `SELECT COUNT(*) AS count FROM (SELECT 1 ${kept} LIMIT ${MAX_COUNTED}) AS few`,
    ...[...values, tx.now - KEPT_FOR],
  );
  if (!counted?.count) return { letters: [], waiting: 0, due: false };
  yield* lock(tx, [`outbox:${request.sink}`]);
  const ready = yield* all<Omit<OutboxMessage, "notice"> & { n: number; body: string }>(
    `SELECT n, id, at, tries, body ${kept} AND due <= ? ORDER BY n LIMIT ?`,
    ...[...values, tx.now - KEPT_FOR, tx.now, request.limit + 1],
  );
  const rows = ready.slice(0, request.limit);
  for (const { n } of rows)
    yield* execute("UPDATE outbox SET due = ?, tries = tries + 1 WHERE n = ?", tx.now + LEASE, n);
  const letters = rows.map(({ id, at, tries, body }) => ({ id, at, tries, notice: JSON.parse(body) as Notice }));
  return { letters, waiting: Math.max(0, counted.count - rows.length), due: ready.length > rows.length };
}

export function* dispose(tx: Transaction, request: Sink & { ids: readonly string[]; retry?: number }): Work<null> {
  const [mine, ...values] = within(request);
  const { retry } = request;
  yield* lock(tx, [`outbox:${request.sink}`]);
  for (const id of request.ids) {
    if (retry === undefined) yield* execute(`DELETE FROM outbox WHERE ${mine} AND id = ?`, ...values, id);
    else yield* execute(`UPDATE outbox SET due = ? WHERE ${mine} AND id = ?`, tx.now + Math.ceil(retry), ...values, id);
  }
  return null;
}
