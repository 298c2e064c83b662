// What the published policies make of one claim. The ledger's own copy says which of them bind, and what is owed.
import { coverOf } from "../../../policy/budget.js";
import { inReach } from "../../../policy/published/reach.js";
import type { Charge, Claim } from "../../claims.js";
import type { Context } from "../context.js";
import type { Obstacle } from "../obstacles.js";

export function publishedObstacles({ published, terms }: Context, claim: Claim): Obstacle[] {
  const obstacles = (claim.published?.objections ?? []).map(({ policy, kind, cause, rule, reason }): Obstacle => {
    const binding = published?.inForce.policies[policy];
    const enforced = !binding?.observe && (binding?.from === "mandatory" || !terms.observe);
    return { then: kind, grounds: { cause, rule, reason }, enforced };
  });
  if (claim.published?.effect && !claim.effect) {
    const reason = `${claim.name} must not run twice, and this call cannot be told from another. Check its arguments.`;
    obstacles.push({ then: "deny", grounds: { cause: "effect", reason }, enforced: true });
  }
  return obstacles;
}

/** The claim's charges, with those on published budgets put right: a client can neither skip one nor count a call as less. */
export function chargesOwed({ budgets }: Context, claim: Claim): Charge[] {
  // A result costs nothing: its call has been charged.
  if (claim.on) return [];
  const owed = claim.charges.filter(({ budget }) => budgets[budget]?.terms.published === undefined);
  for (const [budget, { terms, reach }] of budgets.entries()) {
    if (terms.published === undefined || !coverOf(terms)(claim.scope, claim.name)) continue;
    if (reach && !inReach(reach, claim)) continue;
    const given = claim.charges.find((charge) => charge.budget === budget);
    const counted = terms.measure === "calls" || terms.measure === "steps";
    if (!given)
      owed.push({ budget, group: "", amount: 0, invalid: `Its cost to the budget "${terms.id}" is unknown.` });
    else owed.push({ ...given, ...(counted && { amount: 1, floor: undefined }), ...(!terms.by && { group: "" }) });
  }
  return owed;
}

/** A pulse's charges, put right. A run hears of a change at its next action, and a supervisor may never take one. */
export function timeOwed({ budgets }: Context, charges: readonly Charge[]): Charge[] {
  return budgets.flatMap(({ terms }, budget) => {
    if (terms.measure !== "time") return [];
    if (terms.published !== undefined && terms.by === undefined) return { budget, group: "", amount: 1 };
    return charges.find((charge) => charge.budget === budget) ?? [];
  });
}
