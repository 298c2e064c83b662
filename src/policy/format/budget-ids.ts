import { formatDuration } from "../../text/duration.js";
import type { BudgetTerms } from "../policy.js";
import { namesWord, refuseRepeats, word } from "./ids.js";
import type { Path } from "./shape.js";

type Unnamed<T> = Omit<T, "id"> & { readonly id?: string };

/** `usd-per-agent-by-labels.customer`. Neither the limit nor the place is in it, so editing them empties nothing. */
function defaultBudgetId({ measure, sum, tools, per, by, when }: Unnamed<BudgetTerms>): string {
  // Each condition has its own total, or one plan's spend would use up another's limit.
  const condition = when && `when-${word(when.replaceAll("'", '"'))}`;
  return [measure, sum && word(sum), tools && namesWord(tools), "per", per, by && `by-${word(by)}`, condition]
    .filter(Boolean)
    .join("-");
}

const SEVERITY = ["kill", "stop", "revoke", "pause", "deny", "review"];
const DAY = 86_400_000;

const lengthOf = ({ window }: Unnamed<BudgetTerms>) =>
  window === "day" ? DAY - 1 : window === "month" ? 31 * DAY : (window ?? Number.MAX_SAFE_INTEGER);

const lower = (least: Map<string, number>, key: string, value: number) =>
  least.set(key, Math.min(value, least.get(key) ?? value));

/** Of budgets that would share an id, the one with the shortest window, then the hardest consequence, keeps it. */
export function nameBudgets(budgets: readonly Unnamed<BudgetTerms>[], path: Path): BudgetTerms[] {
  const [shortest, hardest] = [new Map<string, number>(), new Map<string, number>()];
  for (const budget of budgets.filter(({ id }) => id === undefined)) {
    const id = defaultBudgetId(budget);
    lower(shortest, id, lengthOf(budget));
    lower(hardest, `${id} ${budget.window}`, SEVERITY.indexOf(budget.then));
  }
  const named = budgets.map((budget) => {
    if (budget.id !== undefined) return { ...budget, id: budget.id };
    const id = defaultBudgetId(budget);
    const { window = "ever", then } = budget;
    const longer = shortest.get(id) !== lengthOf(budget);
    const softer = hardest.get(`${id} ${budget.window}`) !== SEVERITY.indexOf(then);
    const span = typeof window === "number" ? word(formatDuration(window)) : window;
    const own = [id, longer && span, softer && then].filter(Boolean).join("-");
    const family = budget.when && { family: defaultBudgetId({ ...budget, when: undefined }) };
    return { ...budget, id: own, ...(own !== id && { base: id }), ...family };
  });
  refuseRepeats(
    named.map((budget) => budget.id),
    path,
    (id) => `Two budgets would share the total "${id}". Remove one, or give this one an id of its own.`,
  );
  return named;
}
