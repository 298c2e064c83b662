import { isCertainlyDenied } from "../../../policy/certain-denial.js";
import { publishedRules } from "../../../policy/published/compile.js";
import { covers } from "../../../policy/published/coverage.js";
import { VOID_REASONS, voidChanged, voidReviews } from "../reviews/closing.js";
import { isOfCall, OPEN, type ReviewedCall, reviewedCall, storedCallOf } from "../reviews/row.js";
import { lacksRule, publishedVersions } from "../reviews/versions.js";
import { all, type Transaction, type Work } from "../transaction.js";
import { type BoundPolicy, boundTo } from "./bindings.js";
import { newGeneration } from "./generation.js";

function denies({ binding, text }: BoundPolicy, reviewed: ReviewedCall): boolean {
  const { policy } = publishedRules(binding.policy, text);
  if (!policy || binding.observe) return false;
  const call = storedCallOf(reviewed);
  return covers(binding, { ...call, path: reviewed.path ?? undefined }) && isCertainlyDenied(policy, call);
}

/** Makes a change hold from the next action, and voids the open reviews whose rule it changes or whose call it denies. */
export function* activateChange(tx: Transaction): Work<void> {
  const generation = yield* newGeneration();
  const sql = `SELECT DISTINCT agent FROM reviews WHERE ${OPEN} AND expires > ?`;
  for (const { agent } of yield* all<{ agent: string }>(sql, tx.now)) {
    const bound = yield* boundTo(agent, generation);
    const versions = publishedVersions(bound.map(({ binding: { policy }, text }) => ({ policy, text })));
    const left = yield* voidChanged(tx, agent, (row) => lacksRule(row, versions, "published"));
    for (const { id } of left.filter(isOfCall)) {
      const [call] = yield* reviewedCall(id);
      if (call && bound.some((policy) => denies(policy, call))) yield* voidReviews(tx, [id], VOID_REASONS.denied);
    }
  }
}
