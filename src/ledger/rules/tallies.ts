// The records and the runs, summed for the charts of activity and spend.
import type { Cause, Grounds } from "../../decision.js";
import type { Labels } from "../../policy/subject.js";
import { type Inexact, sumCosts } from "../../prices/cost.js";
import { budgetTokens } from "../../prices/price.js";
import { parseJson } from "../../text/json.js";
import type { RecordBody } from "../entities.js";
import { when, where } from "./listing.js";
import { ON_SUBSCRIPTION } from "./run-trees.js";
import { all, allIn, one, type Work } from "./transaction.js";

export const MINUTE = 60_000;

export interface Sums {
  steps: number;
  refused: number;
  /** Model calls that reported or were charged for their usage. */
  calls: number;
  tokens: number;
  usd: number;
  inexact?: Inexact;
  /** The part of `usd` that is the list price of calls on a subscription. */
  subscriptionUsd: number;
  nudges: number;
}

export const noSums = (): Sums => ({
  steps: 0,
  refused: 0,
  calls: 0,
  tokens: 0,
  usd: 0,
  subscriptionUsd: 0,
  nudges: 0,
});

export function addTo(sums: Sums, more: Partial<Sums>): void {
  for (const sum of ["steps", "refused", "calls", "tokens", "subscriptionUsd", "nudges"] as const)
    sums[sum] += more[sum] ?? 0;
  Object.assign(sums, sumCosts([sums, more]));
}

/** What the runs of one agent with the same labels did in the minute that begins at `at`. */
export interface Tally extends Sums {
  readonly agent: string;
  readonly labels: Labels;
  readonly at: number;
  /** Calls of a model, and refusals, have tallies of their own. */
  readonly model?: string;
  readonly refusal?: { readonly name: string; readonly cause?: Cause; readonly rule?: string };
}

/** The ids of the first and the last record. */
export function* recordRange(): Work<{ first: number; last: number }> {
  const row = yield* one<{ first: number | null; last: number | null }>(
    "SELECT (SELECT MIN(id) FROM records) AS first, (SELECT MAX(id) FROM records) AS last",
  );
  return { first: row?.first ?? 1, last: row?.last ?? 0 };
}

/** It counts as the ledger does for a run, so a chart agrees with the reports of its runs. */
function sumsOf(record: RecordBody, subscription: boolean): Partial<Sums> & Pick<Tally, "model" | "refusal"> {
  if (record.kind === "action") {
    const { decision, observed, on, takes, scope, name, cause, rule } = record;
    const steps = on || takes || (decision === "review" && !observed) ? 0 : 1;
    if (observed || (decision !== "deny" && decision !== "halt")) return { steps };
    return { steps, refused: 1, refusal: { name, cause, rule }, model: scope === "model" ? name : undefined };
  }
  if (record.kind !== "outcome") return {};
  const { name, usage, taken, usd = 0, inexact, finding } = record;
  const nudges = finding?.level === "nudge" ? 1 : 0;
  if (!usage || taken) return { nudges };
  const subscriptionUsd = subscription ? usd : 0;
  return { model: name, calls: 1, tokens: budgetTokens(usage), usd, inexact, subscriptionUsd, nudges };
}

/** Tallies the records whose ids are at least `from` and below `to`. */
export function* tally(from: number, to: number): Work<Tally[]> {
  const rows = yield* all<{ run: string; at: number; body: string }>(
    "SELECT run, at, body FROM records WHERE id >= ? AND id < ? AND run <> ''",
    from,
    to,
  );
  const records = rows.map(({ run, at, body: json }) => {
    const body = JSON.parse(json) as RecordBody;
    return { run, at, body, maker: (body.kind === "outcome" && body.madeBy) || run };
  });
  const runs = yield* allIn<{ id: string; agent: string; labels: string; subscription: number }>(
    (list) => `SELECT id, agent, labels, ${ON_SUBSCRIPTION} AS subscription FROM runs WHERE id IN (${list})`,
    [...new Set(records.flatMap(({ run, maker }) => [run, maker]))],
  );
  const byId = new Map(runs.map((run) => [run.id, run]));
  const tallies = new Map<string, Tally>();
  for (const record of records) {
    const own = byId.get(record.run);
    if (!own) continue;
    // A call that a gateway counted is the spend of the run that made it.
    const { agent, labels } = byId.get(record.maker) ?? own;
    const { model, refusal, ...sums } = sumsOf(record.body, own.subscription > 0);
    const at = record.at - (record.at % MINUTE);
    const key = JSON.stringify([at, agent, labels, model, refusal]);
    const entry = tallies.get(key) ?? { agent, labels: parseJson(labels) as Labels, at, model, refusal, ...noSums() };
    tallies.set(key, entry);
    addTo(entry, sums);
  }
  return [...tallies.values()];
}

export const MAX_STOPS = 10_000;

/** Why the newest runs that were halted since then were. One stop that halts a run and its children counts once. */
export function* stopsSince(since: number, agent: string | undefined): Work<Grounds[]> {
  const { sql, values } = where(
    { sql: "ended >= ? AND state = 'halted' AND grounds IS NOT NULL", values: [since] },
    when("agent = ?", agent),
    {
      sql: `NOT EXISTS (SELECT 1 FROM runs AS above WHERE above.id = runs.parent AND above.grounds = runs.grounds
        ${agent === undefined ? "" : "AND above.agent = runs.agent"})`,
      values: [],
    },
  );
  const rows = yield* all<{ grounds: string }>(
    `SELECT grounds FROM runs ${sql} ORDER BY ended DESC LIMIT ${MAX_STOPS}`,
    ...values,
  );
  return rows.map(({ grounds }) => JSON.parse(grounds) as Grounds);
}
