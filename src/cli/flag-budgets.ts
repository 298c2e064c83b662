import { InputError } from "../errors.js";
import type { BudgetTerms } from "../policy/policy.js";
import { parseDollars } from "../text/amount.js";
import { printable } from "../text/printable.js";

function tokensOf(typed: string): number | undefined {
  const [, digits, unit = ""] = /^(\d+(?:\.\d+)?)([km]?)$/i.exec(typed.replaceAll("_", "")) ?? [];
  const tokens = Number(`${digits}e${{ k: 3, m: 6 }[unit.toLowerCase()] ?? 0}`);
  return Number.isSafeInteger(tokens) ? tokens : undefined;
}

/** The budgets of `--usd` and `--tokens`. They belong to the supervised run, and latch it. */
export function flagBudgets({ usd, tokens }: { usd?: string; tokens?: string }): BudgetTerms[] {
  const flags = [
    { measure: "usd", typed: usd, parse: parseDollars, example: '"5" or "0.25"' },
    { measure: "tokens", typed: tokens, parse: tokensOf, example: '"200000" or "200k"' },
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
