// What an operator sees of runs and their records.

import type { Cause } from "../../decision.js";
import type { Inexact } from "../../prices/cost.js";
import { parseJson } from "../../text/json.js";
import type { LedgerRecord, Listing, RecordBody, RunEntry, RunState, Selector } from "../entities.js";
import { contentOfRef } from "./contents.js";
import { type Clause, limitOf, startsWith, targetClauses, when, where } from "./listing.js";
import { deadOf, type LivenessRow } from "./liveness.js";
import type { Stored } from "./records.js";
import { withTrees } from "./run-trees.js";
import { all, one, parsed, storable, type Transaction, type Work } from "./transaction.js";

type Json = "labels" | "details";
type Nullable = "parent" | "topology" | "grounds" | "process";

export interface EntryRow
  extends Omit<RunEntry, Json | Nullable | "ended" | "inexact">,
    Record<Json, string>,
    Record<Nullable, string | null> {
  readonly ended: number | null;
  readonly inexact: Inexact | null;
}

export const ENTRY_COLUMNS = `id, agent, thread, parent, root, door, policy, state, started, ended, active, steps, refused,
  tokens, usd, inexact, topology, labels, grounds, process, details`;

export function entryOf(row: EntryRow): RunEntry {
  const { id, agent, thread, root, door, policy, state, started, active, steps, refused, tokens, usd } = row;
  return {
    id,
    agent,
    thread,
    parent: row.parent ?? undefined,
    root,
    door,
    policy,
    state,
    started,
    ended: row.ended ?? undefined,
    active,
    steps,
    refused,
    tokens,
    usd,
    ...(row.inexact && { inexact: row.inexact }),
    topology: row.topology ?? undefined,
    labels: parseJson(row.labels) as RunEntry["labels"],
    grounds: parsed(row.grounds),
    process: parsed(row.process),
    details: JSON.parse(row.details),
  };
}

export function* listRuns(
  tx: Transaction,
  request: Listing & {
    id?: string;
    state?: RunState;
    cause?: Cause;
    since?: number;
    until?: number;
    before?: string;
    /** Those that had not ended by this time. */
    activeSince?: number;
    parent?: string;
    /** Only those that have ended, the last to end first. */
    byEnd?: boolean;
    trees?: boolean;
  },
): Work<RunEntry[]> {
  const { state, byEnd } = request;
  const order = byEnd ? ["ended", "n"] : ["n"];
  const { sql, values } = where(
    ...targetClauses(request, "id"),
    // Spelled out, so that the index of running runs is used.
    state === "running" ? { sql: "state = 'running'", values: [] } : when("state = ?", state),
    when("id = ?", request.id),
    when("grounds LIKE ?", request.cause && `%"cause":"${request.cause}"%`),
    when("started >= ?", request.since),
    when("started < ?", request.until),
    when("ended IS NULL OR ended >= ?", request.activeSince),
    when("parent = ?", request.parent),
    byEnd ? { sql: "ended IS NOT NULL", values: [] } : undefined,
    when(`(${order}) < (SELECT ${order} FROM runs WHERE id = ?)`, request.before),
  );
  const rows = yield* all<EntryRow & LivenessRow>(
    `SELECT * FROM runs ${sql} ORDER BY ${order.map((column) => `${column} DESC`)} LIMIT ?`,
    ...values,
    limitOf(request),
  );
  // A ledger that cannot be written to still has its dead runs marked as running.
  const dead = new Set(state === "running" ? deadOf(tx, rows) : []);
  const entries = rows.filter((row) => !dead.has(row)).map(entryOf);
  return request.trees ? yield* withTrees(entries) : entries;
}

/** Past this many runs, it is quicker to read the newest records of all than to sort all of theirs. */
const MANY_RUNS = 5000;

function* ofRuns(request: Partial<Selector> & { since?: number; after?: number }): Work<Clause | undefined> {
  // Records have no index by time, which each action would pay for. But a run that wrote one was alive then, unless the
  // clock has since been set back.
  const recent = when("alive >= ?", request.after === undefined ? request.since : undefined);
  const { sql, values } = where(...targetClauses(request, "id"), recent);
  if (!sql) return undefined;
  const many = yield* one(`SELECT 1 FROM runs ${sql} LIMIT 1 OFFSET ${MANY_RUNS}`, ...values);
  // No index serves an expression.
  return { sql: `${many ? "run || ''" : "run"} IN (SELECT id FROM runs ${sql})`, values };
}

export function* listRecords(
  _: Transaction,
  request: Listing & { since?: number; name?: string; refused?: boolean; after?: number; before?: number },
): Work<LedgerRecord[]> {
  const { after, name } = request;
  const { sql, values } = where(
    yield* ofRuns(request),
    // Pruning leaves one blank row.
    { sql: "run <> ''", values: [] },
    when("at >= ?", request.since),
    when("name = ?", name && storable(name)),
    // Spelled out, so that the index of refusals is used.
    request.refused ? { sql: "refused = 1", values: [] } : undefined,
    when("id > ?", after),
    when("id < ?", request.before),
  );
  type Row = Pick<LedgerRecord, "id" | "run" | "agent" | "thread" | "seq" | "at" | "hash"> & {
    body: string;
    content: string | null;
  };
  const rows = yield* all<Row>(
    `SELECT page.id, page.run, agent, thread, page.seq, page.at, hash, page.body, contents.body AS content
     FROM (SELECT * FROM records ${sql} ORDER BY id ${after === undefined ? "DESC" : ""} LIMIT ?) AS page
     JOIN runs ON runs.id = page.run
     LEFT JOIN contents ON contents.run = page.run AND contents.id = 'r' || page.seq ORDER BY page.id`,
    ...values,
    limitOf(request),
  );
  return rows.map(({ body: json, content, ...row }) => {
    const body = JSON.parse(json) as Stored<RecordBody>;
    return { ...row, ...body, ...(body.captured && { captured: contentOfRef(body.captured, content) }) };
  });
}

export function* find(_: Transaction, { name }: { name: string }): Work<Selector[]> {
  if (name === "") return [];
  const isThere = function* (sql: string, ...values: string[]): Work<boolean> {
    return (yield* one(`${sql} LIMIT 1`, ...values)) !== undefined;
  };
  const selectors: Selector[] = [];
  const isAgent =
    (yield* isThere("SELECT 1 FROM runs WHERE agent = ?", name)) ||
    (yield* isThere("SELECT 1 FROM grants WHERE target = ?", `agent:${name}`)) ||
    (yield* isThere("SELECT 1 FROM latches WHERE target = ?", `agent:${name}`));
  if (isAgent) selectors.push({ target: `agent:${name}` });
  // A run that is its own thread is found once, as the run.
  if (yield* isThere("SELECT 1 FROM runs WHERE id = ?", name)) return [...selectors, { target: `run:${name}` }];
  const isThread =
    (yield* isThere("SELECT 1 FROM runs WHERE thread = ?", name)) ||
    (yield* isThere("SELECT 1 FROM latches WHERE target = ?", `thread:${name}`));
  if (isThread) selectors.push({ target: `thread:${name}` });
  const { sql, values } = where(startsWith("id", name));
  const runs = yield* all<{ id: string }>(`SELECT id FROM runs ${sql} LIMIT 20`, ...values);
  return [...selectors, ...runs.map(({ id }): Selector => ({ target: `run:${id}` }))];
}
