// After a deploy, nobody should be asked to approve a call that the new policy would refuse.
import { storedCallOf } from "../ledger/rules/reviews/row.js";
import { isCertainlyDenied } from "../policy/certain-denial.js";
import type { Run } from "./run.js";

/** It never rejects: a review that it misses becomes void when its call is made again. */
export async function voidDeniedReviews({ id: run, ledger, policy }: Run): Promise<void> {
  let next = { after: 0, denied: [] as string[] };
  for (;;) {
    const calls = await ledger.rejudgeReviews({ run, ...next }).catch(() => []);
    const last = calls.at(-1);
    if (!last) return;
    const denied = calls.filter((call) => isCertainlyDenied(policy, storedCallOf(call))).map(({ id }) => id);
    next = { after: last.n, denied };
  }
}
