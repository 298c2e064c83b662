// A run's labels are kept in its context, for the latches and grants that an action checks, and in `run_labels`, for lists.
import type { Labels } from "../../policy/subject.js";
import { parseJson } from "../../text/json.js";
import type { LabelTarget, Selector } from "../entities.js";
import { labelTargets } from "../label-targets.js";
import { type Context, lineageOf } from "./context.js";
import { targetClauses, where } from "./listing.js";
import { execute, one, type Work } from "./transaction.js";

const ROWS_AT_ONCE = 200;

export const labelsIn = (row: { readonly labels: string } | undefined) => (row ? parseJson(row.labels) : {}) as Labels;

/** A context is plain JSON, which has no bigint, so the values become text. */
export function withLabels(context: Context, labels: Labels): Context {
  const entries = Object.entries(labels).map(([key, value]) => [key, String(value)]);
  return entries.length > 0 ? { ...context, labels: Object.fromEntries(entries) } : context;
}

/** A child that gives a label another value is still under its parent's. */
export const labelsOver = (context: Context): LabelTarget[] => [
  ...new Set(lineageOf(context).flatMap((member) => labelTargets(member.labels))),
];

export function* indexLabels(context: Context): Work<void> {
  const labels = labelsOver(context);
  while (labels.length > 0) {
    const rows = labels.splice(0, ROWS_AT_ONCE).map((label) => [label, context.id]);
    const values = rows.map(() => "(?, ?)").join(", ");
    yield* execute(`INSERT INTO run_labels (label, run) VALUES ${values} ON CONFLICT DO NOTHING`, ...rows.flat());
  }
}

/** Whether the ledger has a run that is under both. */
export function* shareRun(a: Partial<Selector>, b: Partial<Selector>): Work<boolean> {
  const { sql, values } = where(...targetClauses(a, "id"), ...targetClauses(b, "id"));
  return (yield* one(`SELECT 1 FROM runs ${sql} LIMIT 1`, ...values)) !== undefined;
}
