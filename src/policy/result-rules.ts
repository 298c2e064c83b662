import type { Scope } from "../decision.js";
import { fitsAnyGlob } from "../text/glob.js";
import type { Policy, ResultRule } from "./policy.js";

/** The first rule that judges this action's result. */
export function resultRuleFor({ resultRules }: Policy, scope: Scope, name: string): ResultRule | undefined {
  for (const rule of resultRules) if (rule.scopes.includes(scope) && fitsAnyGlob(rule.names, name)) return rule;
  return undefined;
}

/** Whether a rule may refuse or mask this action's result, and not only record what it would have done. */
export const enforcedOnResult = ({ resultRules }: Policy, scope: Scope, name: string): boolean =>
  resultRules.some((rule) => !rule.observed && rule.scopes.includes(scope) && fitsAnyGlob(rule.names, name));
