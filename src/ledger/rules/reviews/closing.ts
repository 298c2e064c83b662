// How a review ends without letting its action run: it expires, or it becomes void. Each raises an event.
import type { Context } from "../context.js";
import { raise } from "../events.js";
import { all, type Transaction, type Work } from "../transaction.js";
import { OPEN, type Row } from "./row.js";

export const EXPIRED_AT_ONCE = 50;

export const VOID_REASONS = {
  changed: "The rule that asked for the review has changed.",
  denied: "The policy now denies the action.",
  editDenied: "The edited call was refused.",
  allowed: "The action no longer needs a review.",
  replaced: "Another rule asks about the action, so a new review has replaced this one.",
  superseded: "The user sent a new message, and the agent did not ask for the action again.",
};

type Closed = Pick<Row, "id" | "agent" | "thread" | "run" | "name">;

const CLOSED = "id, agent, thread, run, name";

const about = ({ id, agent, thread, run, name }: Closed) => ({ agent, thread, run, tools: [name], review: id });

/** Voids those of the reviews that are still open. */
export function* voidReviews(tx: Transaction, ids: readonly string[], reason: string): Work<void> {
  const voided: Closed[] = [];
  const sql = `UPDATE reviews SET state = 'void', void_reason = ? WHERE id = ? AND ${OPEN} AND expires > ?`;
  for (const id of ids) voided.push(...(yield* all<Closed>(`${sql} RETURNING ${CLOSED}`, reason, id, tx.now)));
  for (const row of voided) yield* raise(tx, { type: "void", ...about(row), reason });
}

export interface OpenReview extends Pick<Row, "id" | "grounds" | "thread" | "scope" | "moment"> {
  readonly n: number;
  readonly graph: string | null;
}

export const openReviews = (tx: Transaction, agent: string): Work<OpenReview[]> =>
  all<OpenReview>(
    `SELECT id, n, grounds, thread, scope, moment, (SELECT topology FROM runs WHERE runs.id = reviews.run) AS graph
     FROM reviews WHERE ${OPEN} AND expires > ? AND agent = ? ORDER BY n`,
    ...[tx.now, agent],
  );

/** Voids those of the agent's open reviews whose rule has `changed`. Returns the others. */
export function* voidChanged(
  tx: Transaction,
  agent: string,
  changed: (row: OpenReview) => boolean,
): Work<OpenReview[]> {
  const rows = yield* openReviews(tx, agent);
  const ids = new Set(rows.filter(changed).map(({ id }) => id));
  yield* voidReviews(tx, [...ids], VOID_REASONS.changed);
  return rows.filter(({ id }) => !ids.has(id));
}

/** A new message drops the calls that a framework had suspended. Returns what the model must be told of them. */
export function* supersede(tx: Transaction, { thread, agent }: Context): Work<string[]> {
  const update = (change: string, condition: string) =>
    all<Pick<Row, "id" | "name" | "state">>(
      `UPDATE reviews SET ${change} WHERE thread = ? AND agent = ? AND durable = 1 AND moment IS NULL
       AND scope IN ('tool', 'mcp') AND ${condition} RETURNING id, name, state`,
      ...[thread, agent, tx.now],
    );
  const open = yield* update("superseded = 1", `${OPEN} AND expires > ?`);
  const expired = yield* update("told = ''", `told IS NULL AND (state = 'expired' OR ${OPEN}) AND expires <= ?`);
  return [
    ...expired.map(({ id, name }) => `Your earlier call of ${name} has not run, because its review (${id}) expired.`),
    ...open.map(
      ({ id, name, state }) =>
        `Your earlier call of ${name} ${state === "approved" ? "was approved by" : "was waiting for"} a person (review ${id}), and has not run. ` +
        "If the user still wants it, make the same call again now, with the same arguments. Otherwise it is cancelled.",
    ),
  ];
}

/** At the end of a turn: the agent has not asked again for what a new message dropped, so nothing would run it. */
export function* voidSuperseded(tx: Transaction, { thread, agent }: Context): Work<void> {
  const sql = `SELECT id FROM reviews WHERE thread = ? AND ${OPEN} AND agent = ? AND superseded = 1 ORDER BY n`;
  const ids = (yield* all<{ id: string }>(sql, thread, agent)).map(({ id }) => id);
  yield* voidReviews(tx, ids, VOID_REASONS.superseded);
}

export function* overdueReviews(tx: Transaction): Work<string[]> {
  const sql = `SELECT id FROM reviews WHERE ${OPEN} AND expires <= ? ORDER BY expires LIMIT ${EXPIRED_AT_ONCE}`;
  return (yield* all<{ id: string }>(sql, tx.now)).map(({ id }) => id);
}

/** Records the expiry of those of the reviews whose time has run out, once. */
export function* expireReviews(tx: Transaction, ids: readonly string[]): Work<void> {
  const expired: (Closed & Pick<Row, "author" | "durable">)[] = [];
  const sql = `UPDATE reviews SET state = 'expired' WHERE id = ? AND ${OPEN} AND expires <= ?`;
  for (const id of ids)
    expired.push(...(yield* all<(typeof expired)[0]>(`${sql} RETURNING ${CLOSED}, author, durable`, id, tx.now)));
  // Ledger format 1 recorded no expiry, and an upgrade must not raise an alert for each review of the past.
  for (const row of expired.filter(({ durable }) => durable !== null)) {
    const reason = row.author
      ? "The action was approved, but the agent did not ask for it again in time."
      : "Nobody decided in time.";
    yield* raise(tx, { type: "expire", ...about(row), reason });
  }
}
