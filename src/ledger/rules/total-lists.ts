// What an operator sees of totals, and may add to them.
import { InputError } from "../../errors.js";
import type { Measure } from "../../policy/policy.js";
import { formatAmount } from "../../text/amount.js";
import { fingerprint } from "../../text/fingerprint.js";
import type { Act, Listing, Target, Total } from "../entities.js";
import { raise } from "./events.js";
import { type Clause, limitOf, partsOf, targetClauses, when, where } from "./listing.js";
import { contextOf } from "./run-row.js";
import { ledgerKey } from "./settings.js";
import { resumeAfterTopup } from "./stopping.js";
import { add, read, saveTotal, type TotalRow, type View, windowStart } from "./totals.js";
import { all, one, placeholders, type Transaction, type Work } from "./transaction.js";

interface Row extends TotalRow {
  readonly budget: string;
  readonly measure: Measure;
  readonly target: Target;
  readonly agent: string | null;
  readonly grp: string;
  readonly at: number;
}

/** The total as the view with the least left sees it. */
function* totalOf(tx: Transaction, row: Row): Work<Total> {
  const readings: (View & { spent: number })[] = [];
  for (const view of JSON.parse(row.views) as View[]) readings.push({ ...view, ...(yield* read(tx, row, view)) });
  const [tightest = { limit: 0, spent: row.spent }] = readings.sort((a, b) => a.limit - a.spent - (b.limit - b.spent));
  const { id, budget, measure, target, reserved } = row;
  // A refusal says nothing of a window that has since emptied.
  const refuses = row.exhausted === 1 && (tightest.spent > 0 || tightest.window === undefined);
  const exhausted = refuses || tightest.spent >= tightest.limit;
  const [agent, group] = [row.agent ?? undefined, row.grp || undefined];
  const since = tightest.window === undefined ? 0 : windowStart(tightest.window, tx.now);
  const inexact = (row.estimated ?? -1) >= since ? { inexact: "estimated" as const } : {};
  return { id, budget, measure, target, agent, group, ...tightest, reserved, exhausted, ...inexact };
}

/** A value of `by` is kept as it is, or as a fingerprint. */
function* groupNames(value: string): Work<string[]> {
  return [value, `#${fingerprint(yield* ledgerKey(), value)}`];
}

/** The totals on the target, above it and below it. */
function* totalsCovering(tx: Transaction, { target = "all", agent }: Listing): Work<Clause | undefined> {
  const { kind, name } = partsOf(target);
  if (kind === "all") return when("agent = ? OR agent IS NULL", agent);
  if (kind === "agent") return when("agent = ? OR agent IS NULL", name);
  if (kind === "run") {
    const { budgets } = yield* contextOf(tx, name);
    const targets = [...new Set(budgets.map((budget) => budget.target))];
    const starts = budgets.map((budget) => budget.total);
    // The targets only let an index narrow the search.
    return starts.length > 0
      ? {
          sql: `target IN (${placeholders(targets)}) AND substr(id, 1, 20) IN (${placeholders(starts)})`,
          values: [...targets, ...starts],
        }
      : { sql: "1 = 0", values: [] };
  }
  const runs = where(...targetClauses({ target, agent }, "id"));
  if (kind === "label") {
    // Of the totals that `by` keeps apart, only the one for the label's own value is its.
    const groups = yield* groupNames(name.slice(name.indexOf("=") + 1));
    return {
      sql: `grp IN ('', ?, ?) AND (target = 'all' OR target IN (SELECT 'agent:' || agent FROM runs ${runs.sql}))
        OR (target, agent) IN (SELECT 'thread:' || thread, agent FROM runs ${runs.sql})
        OR target IN (SELECT 'run:' || id FROM runs ${runs.sql})`,
      values: [...groups, ...runs.values, ...runs.values, ...runs.values],
    };
  }
  return {
    sql: `target = 'all' OR target IN (SELECT 'agent:' || agent FROM runs ${runs.sql} UNION SELECT 'run:' || id FROM runs ${runs.sql})
      OR (target = ? AND agent IN (SELECT agent FROM runs ${runs.sql}))`,
    values: [...runs.values, ...runs.values, target, ...runs.values],
  };
}

export function* listTotals(tx: Transaction, request: Listing & { budget?: string; group?: string }): Work<Total[]> {
  const { group } = request;
  const names = group === undefined ? [] : yield* groupNames(group);
  const { sql, values } = where(
    yield* totalsCovering(tx, request),
    when("budget = ?", request.budget),
    names.length > 0 ? { sql: "grp IN (?, ?)", values: names } : undefined,
    // The total of a run that has ended holds nothing.
    request.target?.startsWith("run:")
      ? undefined
      : {
          sql: "target NOT LIKE 'run:%' OR substr(target, 5) IN (SELECT id FROM runs WHERE state = 'running')",
          values: [],
        },
  );
  const rows = yield* all<Row>(`SELECT * FROM totals ${sql} ORDER BY at DESC LIMIT ?`, ...values, limitOf(request));
  const totals: Total[] = [];
  for (const row of rows) totals.push(yield* totalOf(tx, row));
  return totals;
}

export function* topup(tx: Transaction, request: Act & { total: string; amount: number }): Work<Total[]> {
  const { amount, by } = request;
  if (!(amount > 0 && Number.isFinite(amount))) throw new InputError("A top-up must be a number above 0.");
  if (amount > Number.MAX_SAFE_INTEGER) throw new InputError("That top-up is too large to add up. Give a smaller one.");
  const row = yield* one<Row>("SELECT * FROM totals WHERE id = ?", request.total);
  if (!row) throw new InputError(`There is no total ${request.total}. \`killcord status\` lists them.`);
  yield* add(tx, row, "topped", amount);
  row.exhausted = row.warned = 0;
  yield* saveTotal(tx, row);
  const reason = `Raised by ${formatAmount(row.measure, amount)}.${request.reason ? ` ${request.reason}` : ""}`;
  yield* raise(tx, { type: "topup", rule: row.budget, target: row.target, agent: row.agent ?? undefined, reason, by });
  yield* resumeAfterTopup(tx, row, by);
  return [yield* totalOf(tx, row)];
}
