// Budgets that differ only in `when` each have a total of their own, and editing a condition must not empty one. So
// their totals are numbered slots under one id, and each slot has the name of the budget that last drew on it.
import type { BudgetTerms } from "../../policy/policy.js";
import type { BudgetTotal } from "./context.js";
import { createTotal, findTotal, type TotalRow, type View } from "./totals.js";
import type { Transaction, Work } from "./transaction.js";

const slotId = (first: string, slot: number): string => (slot === 0 ? first : `${slot}~${first}`);

/** The slots under one id share a lock. */
export const lockOfTotal = (id: string): string => `total:${id.replace(/^\d+~/, "")}`;

const fits = ({ views }: TotalRow, terms: BudgetTerms): boolean =>
  (JSON.parse(views) as View[]).some(({ limit, window }) => limit === terms.limit && window === terms.window);

/** The slot that has the budget's name, or else all the slots. */
function* search(first: string, name: string, loaded: readonly TotalRow[]): Work<TotalRow | TotalRow[]> {
  const slots: TotalRow[] = [];
  for (;;) {
    const id = slotId(first, slots.length);
    const slot = loaded.find((total) => total.id === id) ?? (yield* findTotal(id));
    if (!slot || slot.budget === name) return slot ?? slots;
    slots.push(slot);
  }
}

/**
 * The total that a budget draws on for `group`. A budget that has none takes over that of one which the run's `budgets`
 * no longer list: the one that had its limit and window, or else the fullest. If that could as well be another
 * budget's, it starts with a copy.
 */
export function* totalFor(
  tx: Transaction,
  budgetTotal: BudgetTotal,
  group: string,
  { budgets, loaded }: { readonly budgets: readonly BudgetTotal[]; readonly loaded: readonly TotalRow[] },
): Work<TotalRow> {
  const { terms, total, base } = budgetTotal;
  const slots = yield* search(total + group, terms.id, loaded);
  if (!Array.isArray(slots)) return slots;
  const siblings = budgets.filter((other) => other.total === total).map((other) => other.terms);
  const others = siblings.filter(({ id }) => id !== terms.id && !slots.some(({ budget }) => budget === id));
  const left = slots
    .filter(({ budget }) => !siblings.some(({ id }) => id === budget))
    .sort((a, b) => b.spent - a.spent);
  const fitsAnother = (slot: TotalRow) => others.some((other) => fits(slot, other));
  const former = left.find((slot) => fits(slot, terms)) ?? left.find((slot) => !fitsAnother(slot));
  const contested = others.some((other) => !left.some((slot) => fits(slot, other)));
  const isOwn = former && (fits(former, terms) ? !fitsAnother(former) : !contested);
  if (isOwn) return Object.assign(former, { budget: terms.id });
  // A budget that loses its default id to a new one must not lose what it has spent.
  const source = former ?? (base && terms.base ? yield* search(base + group, terms.base, loaded) : undefined);
  const id = slotId(total + group, slots.length);
  return yield* createTotal(tx, budgetTotal, { id, group }, Array.isArray(source) ? undefined : source);
}
