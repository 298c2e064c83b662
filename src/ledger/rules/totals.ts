// A total counts up for ever. Marks note where it stood at times past, so that any window is a subtraction, costs the
// same however many actions it holds, and can be edited without emptying the total.
import type { BudgetTerms, Measure, Window } from "../../policy/policy.js";
import type { Target } from "../entities.js";
import type { BudgetTotal } from "./context.js";
import { execute, one, type Transaction, type Work } from "./transaction.js";

const HOUR = 3_600_000;

/** One budget's reading of a total. Several can share one, such as a daily and a monthly cap. */
export interface View {
  readonly limit: number;
  readonly window?: Window;
  readonly when?: string;
}

const views = new WeakMap<BudgetTerms, string>();

/** The JSON of a budget's `View`. */
export function viewOf(terms: BudgetTerms): string {
  const { limit, window, when } = terms;
  if (!views.has(terms)) views.set(terms, JSON.stringify({ limit, window, when }));
  return views.get(terms) as string;
}

interface Sums {
  spent: number;
  topped: number;
}

export interface TotalRow extends Sums {
  readonly id: string;
  /** The id of the budget that last drew on it. */
  budget: string;
  /** The JSON of its views at the last charge. */
  views: string;
  reserved: number;
  /** When its newest mark ends. */
  marked: number;
  exhausted: number;
  warned: number;
  /** When dollars that are an estimate were last added. */
  estimated?: number | null;
  readonly measure: Measure;
  /** What was spent and reserved when it was read. */
  readonly before: number;
}

/** Sums such as 0.1 + 0.2 must not pass a limit of 0.3. */
export const rounded = (amount: number): number =>
  Number.isInteger(amount) || Math.abs(amount) > 1e12 ? amount : Number(amount.toPrecision(15));

export function windowStart(window: Window, now: number): number {
  if (typeof window === "number") return now - window;
  const date = new Date(now);
  return Date.UTC(date.getUTCFullYear(), date.getUTCMonth(), window === "day" ? date.getUTCDate() : 1);
}

export function* findTotal(id: string): Work<TotalRow | undefined> {
  return yield* one<TotalRow>(
    "SELECT id, budget, views, spent, reserved, topped, marked, exhausted, warned, estimated, measure, spent + reserved AS before FROM totals WHERE id = ?",
    id,
  );
}

/** It starts with what `base` has spent. */
export function* createTotal(
  tx: Transaction,
  budgetTotal: BudgetTotal,
  { id, group }: { readonly id: string; readonly group: string },
  base: TotalRow | undefined,
): Work<TotalRow> {
  const { id: budget, measure, per } = budgetTotal.terms;
  const values: [string, string, Measure, Target, string | null, string, number] = [
    id,
    budget,
    measure,
    budgetTotal.target,
    per === "all" ? null : budgetTotal.agent,
    group,
    tx.now,
  ];
  yield* execute(
    `INSERT INTO totals (id, budget, measure, target, agent, grp, at, views, spent, reserved, topped, marked, exhausted, warned)
     VALUES (?, ?, ?, ?, ?, ?, ?, '[]', 0, 0, 0, 0, 0, 0)`,
    ...values,
  );
  if (base) {
    yield* execute(
      "INSERT INTO marks (total, ends, spent, topped) SELECT ?, ends, spent, 0 FROM marks WHERE total = ?",
      id,
      base.id,
    );
  }
  const { spent = 0, marked = 0 } = base ?? {};
  return {
    id,
    budget,
    views: "[]",
    spent,
    reserved: 0,
    topped: 0,
    marked,
    exhausted: 0,
    warned: 0,
    measure,
    before: 0,
  };
}

/** What a view sees: the spend inside its window, and its limit with the top-ups made inside it. */
export function* read(tx: Transaction, total: TotalRow, view: View): Work<{ spent: number; limit: number }> {
  if (view.window === undefined) return { spent: total.spent, limit: rounded(view.limit + total.topped) };
  const before =
    (yield* one<Sums>(
      "SELECT spent, topped FROM marks WHERE total = ? AND ends > ? ORDER BY ends LIMIT 1",
      total.id,
      windowStart(view.window, tx.now),
    )) ?? total;
  return {
    spent: difference(total.spent, before.spent),
    limit: rounded(view.limit + difference(total.topped, before.topped)),
  };
}

/** `a - b`, without the noise that is left in the last digits of two large sums. */
function difference(a: number, b: number): number {
  if (Number.isInteger(a) && Number.isInteger(b)) return a - b;
  return Number((a - b).toFixed(Math.max(0, Math.min(100, 14 - Math.ceil(Math.log10(Math.max(a, 1e-9)))))));
}

/**
 * Adds to a total. A mark spans a thousandth of the shortest rolling window, and never crosses an hour: spending leaves
 * a rolling window at most that late, never early, and a calendar window exactly.
 */
export function* add(tx: Transaction, total: TotalRow, field: keyof Sums, amount: number): Work<void> {
  if (amount === 0) return;
  if (total.marked <= tx.now) {
    const spans = (JSON.parse(total.views) as View[]).map(({ window }) =>
      typeof window === "number" ? Math.ceil(window / 1000) : HOUR,
    );
    total.marked = Math.min(tx.now + Math.min(HOUR, ...spans), (Math.floor(tx.now / HOUR) + 1) * HOUR);
    yield* execute(
      "INSERT INTO marks (total, ends, spent, topped) VALUES (?, ?, ?, ?)",
      total.id,
      total.marked,
      total.spent,
      total.topped,
    );
  }
  total[field] = rounded(total[field] + amount);
}

/** Takes back what was added under the mark that ends at `marked`, as if it never had been. */
export function* takeBack(total: TotalRow, amount: number, marked: number): Work<void> {
  total.spent = Math.max(0, difference(total.spent, amount));
  yield* execute("UPDATE marks SET spent = spent - ? WHERE total = ? AND ends > ?", amount, total.id, marked);
}

/** Whether a power cut must not undo this change: any rise of a `sum`, and each hundredth of a limit on what is billed. */
function needsDisk({ measure, views, spent, reserved, before }: TotalRow): boolean {
  const after = spent + reserved;
  if (after <= before || measure === "steps" || measure === "time") return false;
  if (measure === "sum") return true;
  const step = Math.min(...(JSON.parse(views) as View[]).map(({ limit }) => limit)) / 100;
  return Math.floor(after / step) !== Math.floor(before / step);
}

export function* saveTotal(tx: Transaction, total: TotalRow): Work<void> {
  tx.durable ||= needsDisk(total);
  yield* execute(
    "UPDATE totals SET budget = ?, views = ?, spent = ?, reserved = ?, topped = ?, marked = ?, exhausted = ?, warned = ?, estimated = ?, at = ? WHERE id = ?",
    total.budget,
    total.views,
    total.spent,
    total.reserved,
    total.topped,
    total.marked,
    total.exhausted,
    total.warned,
    total.estimated ?? null,
    tx.now,
    total.id,
  );
}
