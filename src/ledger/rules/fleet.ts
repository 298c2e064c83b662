// What only a server's readers ask: every agent, and the operators' acts.

import type { LedgerEvent } from "../entities.js";
import { limitOf, when, where } from "./listing.js";
import { all, type Transaction, type Work } from "./transaction.js";

/** In the database's order of names: those that have a working key, or have ever run. */
export function* listAgents(tx: Transaction, request: { after?: string; limit: number }): Work<string[]> {
  const { after = "" } = request;
  // It steps through the index from one agent to the next, where DISTINCT would read every run.
  const rows = yield* all<{ name: string }>(
    `WITH RECURSIVE seen (name) AS (
       SELECT MIN(agent) FROM runs WHERE agent > ?
       UNION ALL SELECT (SELECT MIN(agent) FROM runs WHERE agent > seen.name) FROM seen WHERE name IS NOT NULL
     )
     SELECT name FROM seen WHERE name IS NOT NULL
     UNION SELECT name FROM keys WHERE role = 'agent' AND name > ? AND revoked IS NULL AND (expires IS NULL OR expires > ?)
     ORDER BY name LIMIT ?`,
    ...[after, after, tx.now, limitOf(request)],
  );
  return rows.map(({ name }) => name);
}

/** The events that name who caused them, newest first. */
export function* listActs(request: {
  by?: string;
  agent?: string;
  before?: number;
  limit: number;
}): Work<LedgerEvent[]> {
  const { sql, values } = where(
    { sql: "author IS NOT NULL", values: [] },
    when("author = ?", request.by),
    when("agent = ?", request.agent),
    when("id < ?", request.before),
  );
  const rows = yield* all<{ id: number; at: number; body: string }>(
    `SELECT id, at, body FROM events ${sql} ORDER BY id DESC LIMIT ?`,
    ...values,
    limitOf(request),
  );
  return rows.map(({ id, at, body }) => ({ id, at, ...JSON.parse(body) }));
}
