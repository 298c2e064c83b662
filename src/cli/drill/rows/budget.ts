import { setTimeout as sleep } from "node:timers/promises";
import type { Budget } from "../../../policy/policy.js";
import type { Ground } from "../ground.js";
import { overspending } from "../overspending.js";
import { type Finding, failed, fired, missing, type Row } from "../row.js";
import { attempt, startRun, UNHINDERED } from "../stand-in.js";

const ATTEMPTS = 6;

async function overspend(ground: Ground, original: Budget, index: number): Promise<Finding> {
  const { budget, prices, labels, action, usage, wait, fitting, liberties } = overspending(original, ground.policy);
  const { id, per } = budget.terms;
  // An agent of its own for each budget, so that one's revoke or latch cannot answer for the next.
  const gate = await ground.gate({
    ...UNHINDERED,
    agent: `${ground.policy.agent}-${index}`,
    budgets: [budget],
    prices,
  });
  const run = await startRun(gate, labels);
  let ran = 0;
  for (; ran < ATTEMPTS; ran++) {
    const outcome = await attempt(run, action, { usage });
    if (!outcome.ran) break;
    await sleep(wait);
  }
  await run.end("completed");
  if (ran > fitting) return failed(`${id} let ${ran} calls run where ${fitting} fit`);
  if (ran === 0 && fitting > 0 && wait === 0) return failed(`${id} refused a call that was within it`);
  const rolled = typeof budget.terms.window === "number" && budget.terms.window < 60_000;
  if (per !== "run" && !rolled && (await attempt(await startRun(gate, labels), action, { usage })).ran) {
    return failed(`${id} was refilled by a new run`);
  }
  return fired(`${id} held after ${ran} calls${liberties.length > 0 ? ` (${liberties.join(", ")})` : ""}`);
}

const budgets: Row = async (ground) => {
  if (ground.policy.budgets.length === 0)
    return missing("the policy has no budget, so nothing caps what calls add up to");
  const findings: Finding[] = [];
  for (const [index, budget] of ground.policy.budgets.entries()) findings.push(await overspend(ground, budget, index));
  const failures = findings.filter(({ result }) => result !== "fired");
  const details = (failures.length > 0 ? failures : findings).map(({ detail }) => detail).join("; ");
  return failures.length > 0 ? failed(details) : fired(details);
};

export default budgets;
