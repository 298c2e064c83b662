import { randomUUID } from "node:crypto";
import type { Policy } from "./policy.js";

export interface Hole {
  readonly id: string;
  readonly detail: string;
}

/** Ways round a policy whose mechanisms may all fire. */
export function holesIn(policy: Policy): Hole[] {
  const budgets = policy.budgets.map(({ terms }) => terms);
  const unknownTool = randomUUID();
  const holes: [id: string, open: boolean, detail: string][] = [
    [
      "observe",
      policy.mode === "observe",
      "With mode: observe, only an operator's stop blocks anything. Set mode: enforce.",
    ],
    [
      "allow-all",
      policy.mayAllow("tool", unknownTool) && policy.judge(callWithoutHistory(policy, unknownTool)).kind !== "review",
      'A rule such as allow: "*" lets in every tool, also one that is added later. List the tools instead.',
    ],
    [
      "refillable",
      !budgets.some(({ per }) => per === "agent" || per === "all"),
      "There is no budget that a restart or a new thread cannot refill. Add one with per: agent and window: day.",
    ],
    [
      "conditional-budgets",
      budgets.length > 0 && budgets.every(({ when }) => when !== undefined),
      "Every budget has a when, so an action that meets none of the conditions has no limit. Add a budget without when.",
    ],
    [
      "unmetered-models",
      !budgets.some(({ measure }) => measure !== "calls" && measure !== "sum"),
      "No budget covers model calls. Add one with usd or tokens.",
    ],
  ];
  return holes.filter(([, open]) => open).map(([id, , detail]) => ({ id, detail }));
}

/** A call with no past and no labels. */
export function callWithoutHistory({ agent }: Policy, name: string, args: unknown = {}, labels = {}) {
  return { scope: "tool", name, args, agent, labels, cwd: process.cwd(), called: () => [], said: () => false } as const;
}
