// Turns a target into SQL.
import { InputError } from "../../errors.js";
import type { Selector, Target } from "../entities.js";
import type { Value } from "./transaction.js";

export interface Clause {
  readonly sql: string;
  readonly values: readonly Value[];
}

export function limitOf({ limit = 1000 }: { readonly limit?: number }): number {
  return Math.max(0, Math.min(Math.floor(limit), 10_000));
}

export type TargetKind = "all" | "agent" | "thread" | "run" | "label";

export function partsOf(target: Target): { kind: TargetKind; name: string } {
  if (target === "all") return { kind: "all", name: "" };
  const [, kind, name] = /^(agent|thread|run|label):(.+)$/s.exec(target) ?? [];
  if (name !== undefined) return { kind: kind as TargetKind, name };
  throw new InputError(`"${target}" is no target. Use all, agent:NAME, thread:ID, run:ID or label:KEY=VALUE.`);
}

/** A condition that is left out when its value is. */
export const when = (sql: string, value: Value | undefined): Clause | undefined =>
  value === undefined ? undefined : { sql, values: [value] };

/** A range, so that an index serves it. Both databases compare text byte by byte. */
export const startsWith = (column: string, start: string | undefined): Clause | undefined =>
  start === undefined ? undefined : { sql: `${column} >= ? AND ${column} < ?`, values: [start, `${start}\u{10ffff}`] };

export function where(...clauses: (Clause | undefined)[]): Clause {
  const given = clauses.filter((clause) => clause !== undefined);
  return {
    sql: given.length > 0 ? `WHERE ${given.map((clause) => `(${clause.sql})`).join(" AND ")}` : "",
    values: given.flatMap((clause) => clause.values),
  };
}

/** The ids of a run and of all below it. It takes the run's id as its value. UNION would end even a circle. */
export const SUBTREE = `WITH RECURSIVE below (id) AS (
  SELECT id FROM runs WHERE id = ? UNION SELECT runs.id FROM runs JOIN below ON runs.parent = below.id
) SELECT id FROM below`;

/** The conditions for a target, on a table with `agent` and `thread`, whose column `run` holds a run's id. */
export function targetClauses({ target = "all", agent }: Partial<Selector>, run: string): (Clause | undefined)[] {
  const { kind, name } = partsOf(target);
  const sql = {
    all: undefined,
    agent: "agent = ?",
    thread: "thread = ?",
    run: `${run} IN (${SUBTREE})`,
    label: `${run} IN (SELECT run FROM run_labels WHERE label = ?)`,
  }[kind];
  return [
    sql === undefined ? undefined : { sql, values: [kind === "label" ? target : name] },
    when("agent = ?", agent),
  ];
}
