// What the published policies make of one claim. The ledger's own copy says which of them bind, and what is owed.
import { coverOf } from "../../../policy/budget.js";
import { covers, coversNode } from "../../../policy/published/coverage.js";
import type { Charge, Claim, NodeVisit } from "../../claims.js";
import type { BudgetTotal, Context } from "../context.js";
import type { Violation } from "../violations.js";

export function publishedViolations({ published, terms }: Context, claim: Claim): Violation[] {
  const violations = (claim.published?.objections ?? []).map(({ policy, kind, cause, rule, reason }): Violation => {
    const binding = published?.inForce.policies[policy];
    const enforced = !binding?.observe && (binding?.from === "mandatory" || !terms.observe);
    return { then: kind, grounds: { cause, rule, reason }, enforced };
  });
  if (claim.published?.effect && !claim.effect) {
    const reason = `${claim.name} must not run twice, and this call cannot be told from another. Check its arguments.`;
    violations.push({ then: "deny", grounds: { cause: "effect", reason }, enforced: true });
  }
  return violations;
}

export const withinReach = ({ reach }: BudgetTotal, claim: Claim): boolean => !reach || covers(reach, claim);

/** For a node's `time` budget: how long ago the run was last in that node. Infinite if it has not been lately. */
function leftOf({ reach, terms }: BudgetTotal, visits: readonly NodeVisit[] = []): number | undefined {
  if (!reach || terms.measure !== "time") return undefined;
  return Math.min(...visits.filter((visit) => coversNode(reach, visit)).map(({ left }) => left));
}

/** The claim's charges, with those on published budgets corrected: a client can neither skip one nor count a call as less. */
export function chargesOwed({ budgets }: Context, claim: Claim): Charge[] {
  // A result costs nothing: its call has been charged.
  if (claim.on) return [];
  const owed = claim.charges.filter(({ budget }) => budgets[budget]?.terms.published === undefined);
  for (const [budget, budgetTotal] of budgets.entries()) {
    const { terms } = budgetTotal;
    if (terms.published === undefined || !coverOf(terms)(claim.scope, claim.name)) continue;
    // The time just spent in a node is charged with the next action, wherever that is.
    const left = leftOf(budgetTotal, claim.visits);
    const reached = withinReach(budgetTotal, claim);
    if (!reached && !Number.isFinite(left)) continue;
    const given = claim.charges.find((charge) => charge.budget === budget);
    // The client evaluates `when`, as it does a rule's, and sends no charge for an action that does not meet it.
    if (!given && terms.when !== undefined) continue;
    if (!reached && (!given || given.invalid)) continue;
    const counted = terms.measure === "calls" || terms.measure === "steps";
    if (!given)
      owed.push({ budget, group: "", amount: 0, invalid: `Its cost to the budget "${terms.id}" is unknown.` });
    else
      owed.push({ ...given, left, ...(counted && { amount: 1, floor: undefined }), ...(!terms.by && { group: "" }) });
  }
  return owed;
}

/** A pulse's charges, corrected. A run learns of a change at its next action, and a supervisor may never take one. */
export function timeOwed({ budgets }: Context, charges: readonly Charge[], visits?: readonly NodeVisit[]): Charge[] {
  return budgets.flatMap((budgetTotal, budget) => {
    const { terms } = budgetTotal;
    const left = leftOf(budgetTotal, visits);
    if (terms.measure !== "time" || left === Number.POSITIVE_INFINITY) return [];
    const given = charges.find((charge) => charge.budget === budget);
    if (terms.published !== undefined && terms.by === undefined && terms.when === undefined)
      return { budget, group: "", amount: 1, left, sleeps: given?.sleeps };
    return given ? { ...given, left } : [];
  });
}
