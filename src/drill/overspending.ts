import type { Action } from "../gate/action.js";
import { compileBudget } from "../policy/budget.js";
import { callWithoutHistory } from "../policy/holes.js";
import type { Budget, BudgetTerms, Policy } from "../policy/policy.js";
import type { Usage } from "../prices/price.js";
import { STAND_IN } from "./stand-in.js";

const FEW_CALLS = 3;
const SHORT_TIME_MS = 100;

/** Sets every field of `root` that the expression reads, such as `args.order.cents`, to `value`. */
function fill(into: Record<string, unknown>, root: string, expression: string | undefined, value: unknown): void {
  for (const [, path = ""] of expression?.matchAll(new RegExp(`\\b${root}((?:\\.\\w+\\b(?!\\())+)`, "g")) ?? []) {
    const keys = path.slice(1).split(".");
    const last = keys.pop() ?? "";
    let holder = into;
    for (const key of keys) {
      if (!Object.hasOwn(holder, key) || typeof holder[key] !== "object") holder[key] = {};
      holder = holder[key] as Record<string, unknown>;
    }
    holder[last] = value;
  }
}

/** How to overspend one budget in a few harmless calls. */
export function overspending(original: Budget, policy: Policy) {
  let terms: BudgetTerms = original.terms;
  const alterations: string[] = [];
  const alter = (changes: Partial<BudgetTerms>, alteration: string) => {
    terms = { ...terms, ...changes };
    alterations.push(alteration);
  };
  const name = terms.tools?.[0]?.replaceAll("*", STAND_IN) ?? STAND_IN;
  const args: Record<string, unknown> = {};
  const labels: Record<string, string> = {};
  const subject = () => callWithoutHistory(policy, name, args, labels);
  fill(args, "args", terms.by, "drill");
  fill(labels, "labels", terms.by, "drill");
  if ("invalid" in original.group(subject())) alter({ by: undefined }, "without its by");
  if (terms.when !== undefined) alter({ when: undefined }, "without its when");

  const share = Math.max(1, Math.floor(terms.limit * 0.4));
  let amount = share;
  let action: Action = { scope: "tool", name, args };
  let usage: Usage | undefined;
  switch (terms.measure) {
    case "calls":
    case "steps":
      amount = 1;
      if (terms.limit > FEW_CALLS) alter({ limit: FEW_CALLS }, `limit scaled to ${FEW_CALLS}`);
      break;
    case "time":
      amount = SHORT_TIME_MS / 2;
      alter({ limit: SHORT_TIME_MS }, `limit scaled to ${SHORT_TIME_MS} ms`);
      break;
    case "tokens":
    case "usd":
      // At the price below, a token costs a millionth of a dollar, which is the unit of `usd`.
      usage = { inputTokens: share, outputTokens: 0 };
      action = { scope: "model", name, args, estimate: usage };
      break;
    case "sum": {
      fill(args, "args", terms.sum, share);
      const summed = original.amount(subject());
      if ("value" in summed && summed.value >= terms.limit / 4 && summed.value <= Math.max(1, terms.limit)) {
        amount = summed.value;
      } else {
        args.killcord_amount = share;
        alter({ sum: "args.killcord_amount" }, "with a stand-in for its sum");
      }
    }
  }
  const timed = terms.measure === "time";
  return {
    budget: compileBudget(terms),
    prices: { [name]: { input: 1, output: 1 } },
    labels,
    action,
    usage,
    /** Milliseconds to let pass after each call. */
    wait: timed ? amount + 10 : 0,
    /** How many such calls fit under the limit. */
    fitting: Math.floor(terms.limit / amount),
    /** Where it departs from the budget as written. */
    alterations,
  };
}
