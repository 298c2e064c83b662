// What stands in an action's way, and what follows from it.
import type { Grounds } from "../../decision.js";
import type { Consequence, Measure } from "../../policy/policy.js";
import type { Context, Held } from "./context.js";
import { type Covers, revokeForBudget } from "./grants.js";
import { setLatch, tripRun } from "./latches.js";
import { contextOf } from "./run-row.js";
import type { Transaction, Work } from "./transaction.js";

export interface Obstacle {
  /** `halt` is a rule's. */
  readonly then: Consequence | "halt";
  readonly grounds: Grounds;
  /** False when the policy that raised it only observes. */
  readonly enforced: boolean;
  readonly held?: Held;
}

// A pause comes after a denial: there is no point in waiting for an action that will be refused.
const WEIGHT: Record<Obstacle["then"], number> = { kill: 6, halt: 5, stop: 5, revoke: 4, deny: 3, pause: 2, review: 1 };

const COVERS: Record<Measure, Covers> = {
  calls: "tools",
  sum: "tools",
  tokens: "models",
  usd: "models",
  steps: "both",
  time: "both",
};

/** The gravest, and of those the first. */
export function gravest(obstacles: readonly Obstacle[]): Obstacle | undefined {
  return obstacles.reduce<Obstacle | undefined>((a, b) => (a && WEIGHT[a.then] >= WEIGHT[b.then] ? a : b), undefined);
}

/** Whether the action will not run, whatever a person says of it. */
export const refuses = ({ then, enforced }: Obstacle): boolean => enforced && WEIGHT[then] >= WEIGHT.deny;

export const decisionOf = ({ then }: Obstacle): "deny" | "review" | "halt" =>
  then === "review" ? "review" : then === "deny" || then === "revoke" ? "deny" : "halt";

/** Sets the latch, or revokes the grant, that an obstacle calls for. */
export function* enforce(tx: Transaction, context: Context, { then, grounds, held }: Obstacle): Work<void> {
  if (then === "halt") {
    const { thread, agent } = context;
    yield* setLatch(tx, { target: `thread:${thread}`, agent, level: "stop", ...grounds, at: tx.now }, context);
  } else if (then === "revoke" && held) {
    const { tools = ["*"], measure } = held.terms;
    yield* revokeForBudget(tx, context, { agent: held.agent, tools, covers: COVERS[measure], grounds });
  } else if (then === "pause" || then === "stop" || then === "kill") {
    yield* tripRun(tx, held?.terms.flag ? yield* contextOf(tx, held.owner) : context, then, grounds);
  }
}
