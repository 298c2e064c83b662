// A child's time is part of its parent's, so only the outermost running run that draws on a total is charged.

import { NO_DISK } from "../../host/disk.js";
import { compileBudget } from "../../policy/budget.js";
import type { Budget, BudgetTerms } from "../../policy/policy.js";
import type { Labels } from "../../policy/subject.js";
import { parseJson } from "../../text/json.js";
import type { RunState } from "../entities.js";
import { type BudgetTotal, type Context, lineageOf } from "./context.js";
import { allIn, type Work } from "./transaction.js";

interface Row {
  readonly id: string;
  readonly agent: string;
  readonly state: RunState;
  readonly labels: string;
}

const MOMENT = { scope: "node", name: "", cwd: "/", disk: NO_DISK, called: () => [], said: () => false } as const;
const compiled = new WeakMap<BudgetTerms, Budget>();

/** The value of `by` for a run between its actions. Undefined if it has none or does not meet `when`, and so draws on no total. */
function groupOf(terms: BudgetTerms, { agent, labels }: Row): string | undefined {
  if (terms.by === undefined && terms.when === undefined) return "";
  const budget = compiled.get(terms) ?? compileBudget(terms);
  compiled.set(terms, budget);
  const subject = { ...MOMENT, args: undefined, agent, labels: parseJson(labels) as Labels };
  const [applies, group] = [budget.applies(subject), budget.group(subject)];
  return "invalid" in applies || !applies.value || "invalid" in group ? undefined : group.value;
}

const ownerOf = ({ budgets }: Context, budgetTotal: BudgetTotal) =>
  budgets.find(({ total, terms }) => total === budgetTotal.total && terms.id === budgetTotal.terms.id)?.owner;

/** Whether a run above it has the same total. */
export const isInherited = (context: Context, budgetTotal: BudgetTotal): boolean =>
  ownerOf(context, budgetTotal) !== context.id;

/** Those of a run's `time` entries that no run above it is charged for, and the lost runs that it stands in for. */
export function* ownTime<Entry extends { readonly budgetTotal: BudgetTotal }>(
  context: Context,
  entries: readonly Entry[],
): Work<{ timed: readonly Entry[]; lost: string[] }> {
  if (!entries.some(({ budgetTotal }) => isInherited(context, budgetTotal))) return { timed: entries, lost: [] };
  const ids = lineageOf(context).map((member) => member.id);
  const rows = yield* allIn<Row>((list) => `SELECT id, agent, state, labels FROM runs WHERE id IN (${list})`, ids);
  const self = rows.find(({ id }) => id === context.id) as Row;
  const lost = new Set<string>();
  const timed = entries.filter((entry) => {
    const { terms } = entry.budgetTotal;
    const above = ids.slice(1, ids.indexOf(ownerOf(context, entry.budgetTotal) ?? context.id) + 1);
    const drawing = rows.filter((row) => above.includes(row.id) && groupOf(terms, row) === groupOf(terms, self));
    if (drawing.some(({ state }) => state === "running")) return false;
    for (const { id, state } of drawing) if (state === "lost") lost.add(id);
    return true;
  });
  return { timed, lost: [...lost] };
}
