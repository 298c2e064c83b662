// What an action would cost each budget.

import { recentSleeps } from "../host/sleep.js";
import type { Charge, Settlement } from "../ledger/claims.js";
import type { Budget, Policy } from "../policy/policy.js";
import type { Subject } from "../policy/subject.js";
import type { Tariff, Usage } from "../prices/price.js";
import { fingerprint } from "../text/fingerprint.js";
import type { Action, Estimate, Outcome, Ticket } from "./action.js";
import { allowanceWithin, type Costs, costsOf, counted, inDollars, inTokens, reservationFor } from "./reservation.js";

const NO_ESTIMATE: Estimate = { inputTokens: 0, outputTokens: 0 };

/** The price table is large, so it is loaded for the first model call. */
let prices: Promise<typeof import("../prices/tariff.js")> | undefined;

export function tariffFor(policy: Policy, { name, estimate }: Action): Promise<Tariff | undefined> {
  prices ??= import("../prices/tariff.js");
  const source = { provider: estimate?.provider, prices: policy.prices };
  // A table that fails prices nothing, which a dollar budget refuses.
  return prices.then(({ tariffOf }) => tariffOf(name, source)).catch(() => undefined);
}

/** How a budget of tokens or dollars counts a model call. */
function modelCosts({ terms }: Budget, estimate: Estimate, tariff: Tariff | undefined): Costs | undefined {
  const cost = terms.measure === "tokens" ? inTokens(estimate) : tariff && inDollars(estimate, tariff);
  return cost && costsOf(estimate, cost, terms, tariff);
}

function costOf(budget: Budget, subject: Subject, estimate = NO_ESTIMATE, tariff?: Tariff) {
  const { measure, id } = budget.terms;
  if (measure === "time") return { amount: 1, sleeps: recentSleeps() };
  if (measure !== "tokens" && measure !== "usd") {
    const amount = budget.amount(subject);
    return "invalid" in amount ? { amount: 0, invalid: amount.invalid } : { amount: amount.value };
  }
  if (measure === "usd" && (!tariff || tariff.relative)) {
    prices?.then(({ refreshPrices }) => refreshPrices()).catch(() => {});
  }
  const costs = modelCosts(budget, estimate, tariff);
  if (costs) return reservationFor(estimate, costs);
  const line = `prices: { ${JSON.stringify(subject.name)}: { input: DOLLARS, output: DOLLARS } }`;
  const invalid = `The model ${subject.name} has no known price, so the budget "${id}" cannot count it. Add its price for a million tokens to the policy: ${line}`;
  return { amount: 0, invalid };
}

/** What a model call may use, when the ledger has given it `share` of the way from each charge's floor to its amount. */
export function allowanceOf(
  budgets: readonly Budget[],
  charges: readonly Charge[],
  share: number,
  { estimate, tariff }: { estimate?: Estimate; tariff?: Tariff },
): Pick<Ticket, "outputTokens" | "toolUses"> {
  if (!estimate) return {};
  const reserved = (share < 1 ? charges : []).flatMap(({ budget, floor, amount }) => {
    const charged = budgets[budget];
    if (!charged || floor === undefined) return [];
    const costs = modelCosts(charged, estimate, tariff);
    return costs ? [[costs, floor + share * (amount - floor) + 1e-6] as const] : [];
  });
  return allowanceWithin(estimate, reserved);
}

/** A label is the app's own word, and is kept as it is. Any other value of `by` is content. */
function groupName(by: string | undefined, value: string, key: string): string {
  if (by === undefined) return "";
  const plain = /^\s*labels(\.\w+|\[["'][^"']*["']\])\s*$/.test(by) && /^[^#\p{C}][^\p{C}]{0,199}$/u.test(value);
  return plain ? value : `#${fingerprint(key, value)}`;
}

export function chargesFor(
  budgets: readonly Budget[],
  subject: Subject,
  { key, estimate, tariff }: { key: string; estimate?: Estimate; tariff?: Tariff },
): Charge[] {
  const charges: Charge[] = [];
  for (const [index, budget] of budgets.entries()) {
    if (!budget.covers(subject.scope, subject.name)) continue;
    const applies = budget.applies(subject);
    if ("value" in applies && !applies.value) continue;
    const group = "invalid" in applies ? applies : budget.group(subject);
    charges.push(
      "invalid" in group
        ? { budget: index, group: "", amount: 0, invalid: group.invalid }
        : {
            budget: index,
            group: groupName(budget.terms.by, group.value, key),
            ...costOf(budget, subject, estimate, tariff),
          },
    );
  }
  return charges;
}

/** What the ledger keeps of a call's usage: its counts, with those of the other models that worked on it. */
function countsOf(usage: Usage): Usage {
  const counts: Record<string, number> = {};
  for (const [name, count] of [usage, ...(usage.otherModels ?? [])].flatMap(Object.entries)) {
    const kept = typeof count === "number" && (count !== 0 || /^(in|out)putTokens$/.test(name));
    if (kept && /(Tokens|Searches)$/.test(name)) counts[name] = counted((counts[name] ?? 0) + counted(count));
  }
  return counts as unknown as Usage;
}

/** What a model call that has ended is charged. */
export function billFor(
  { usage, estimated }: Outcome,
  tariff?: Tariff,
): Pick<Settlement, "usage" | "usd" | "estimated" | "inexact"> {
  if (!usage || !Number.isFinite(usage.inputTokens) || !Number.isFinite(usage.outputTokens)) return {};
  const { statedDollars = Number.NaN } = usage;
  // A decimal fraction is not exact, and its error must not round up to a whole millionth.
  const usd = statedDollars >= 0 ? counted(Math.min(statedDollars, 1e6) * 1e6 - 1e-6) : tariff?.cost(usage);
  const guessed = estimated || (!(statedDollars >= 0) && (tariff?.relative || usage.inferred));
  const inexact = usd === undefined ? "unpriced" : guessed ? "estimated" : undefined;
  return { usage: countsOf(usage), usd, estimated, inexact };
}
