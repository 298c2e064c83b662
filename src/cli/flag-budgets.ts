import { InputError } from "../errors.js";
import type { BudgetTerms } from "../policy/policy.js";
import { parseCount, parseDollars } from "../text/amount.js";
import { printable } from "../text/printable.js";

/** The budgets of `--usd` and `--tokens`. They belong to the supervised run, and latch it. */
export function flagBudgets({ usd, tokens }: { usd?: string; tokens?: string }): BudgetTerms[] {
  const flags = [
    { measure: "usd", typed: usd, parse: parseDollars, example: '"5" or "0.25"' },
    { measure: "tokens", typed: tokens, parse: parseCount, example: '"200000" or "200k"' },
  ] as const;
  return flags.flatMap(({ measure, typed, parse, example }): BudgetTerms[] => {
    if (typed === undefined) return [];
    const limit = parse(typed);
    if (limit === undefined || limit < 0) {
      throw new InputError(`--${measure} needs an amount such as ${example}, not "${printable(typed)}".`);
    }
    return [{ id: `--${measure}`, measure, limit, per: "run", then: "stop", flag: true }];
  });
}
