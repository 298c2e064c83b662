import { randomUUID } from "node:crypto";
import type { Action } from "./action.js";
import type { Run } from "./run.js";

/** The gate gives a tool's charge back only if the call has an id, and a provider's ids need not be unique. */
export const refundable = (action: Action): Action => ({ ...action, call: randomUUID(), refundable: true });

/** The same, for a door whose calls nearly always run. An id costs the ledger a row, so only a charged call or an effect gets one. */
export function refundableIfCharged({ budgets, policy }: Run, action: Action): Action {
  if (action.call !== undefined) return action;
  const charged = budgets.some(
    (budget) => ["calls", "sum"].includes(budget.terms.measure) && budget.covers(action.scope, action.name),
  );
  return charged || policy.effectOf(action.scope, action.name, action.asTool) ? refundable(action) : action;
}
