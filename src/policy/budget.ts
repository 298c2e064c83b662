import type { Scope } from "../decision.js";
import { InputError } from "../errors.js";
import { fitsAnyGlob } from "../text/glob.js";
import { readExpression, valueEvaluator } from "./cel/expression.js";
import type { Numeric } from "./cel/numbers.js";
import { BadExpression } from "./cel/tree.js";
import type { BaseFolder } from "./cel/values.js";
import { BY_GIVES, SUM_GIVES, type WrittenBudget } from "./format/budgets.js";
import type { Budget, BudgetTerms, Measure } from "./policy.js";

const SCOPES: Partial<Record<Measure, readonly Scope[]>> = {
  calls: ["tool", "mcp"],
  sum: ["tool", "mcp"],
  tokens: ["model"],
  usd: ["model"],
};

export function coverOf({ measure, tools }: BudgetTerms): Budget["covers"] {
  const scopes = SCOPES[measure];
  return (scope, name) => !scopes || (scopes.includes(scope) && (!tools || fitsAnyGlob(tools, name)));
}

export function budgetOf({ terms, sum, by, when }: WrittenBudget, folder?: BaseFolder): Budget {
  const amountOf = sum && valueEvaluator<Numeric>(sum, folder);
  const groupOf = by && valueEvaluator<string | Numeric | boolean>(by, folder);
  const condition = when && valueEvaluator<boolean>(when, folder);
  return {
    terms,
    covers: coverOf(terms),
    applies(subject) {
      const met = condition?.(subject) ?? { value: true };
      return "invalid" in met
        ? { invalid: `The condition of the budget "${terms.id}" cannot be checked: ${met.invalid}` }
        : met;
    },
    amount(subject) {
      const amount = amountOf?.(subject) ?? { value: 1 };
      if ("invalid" in amount) return amount;
      if (amount.value < 0) return { invalid: `${terms.sum} must not be negative` };
      return amount.value > Number.MAX_SAFE_INTEGER
        ? { invalid: `${terms.sum} is too large to add up` }
        : { value: Number(amount.value) };
    },
    group(subject) {
      const group = groupOf?.(subject) ?? { value: "" };
      return "invalid" in group ? group : { value: String(group.value) };
    },
  };
}

/** For terms that did not come from this process's policy: an ancestor's, or a flag's. */
export function compileBudget(terms: BudgetTerms): Budget {
  try {
    const sum = terms.sum === undefined ? undefined : readExpression(terms.sum, SUM_GIVES);
    const by = terms.by === undefined ? undefined : readExpression(terms.by, BY_GIVES);
    const when = terms.when === undefined ? undefined : readExpression(terms.when, ["bool"]);
    return budgetOf({ terms, sum, by, when });
  } catch (error) {
    throw error instanceof BadExpression ? new InputError(`In the budget ${terms.id}: ${error.message}`) : error;
  }
}
