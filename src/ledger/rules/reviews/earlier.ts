// What an earlier review of an action means for a claim, whatever the rules say now.
import type { Grounds } from "../../../decision.js";
import type { Claim } from "../../claims.js";
import type { Context } from "../context.js";
import { execute, one, type Transaction, type Work } from "../transaction.js";
import { refuses, type Violation } from "../violations.js";
import { VOID_REASONS, voidReviews } from "./closing.js";
import { isFromNewerPolicy } from "./deploys.js";
import { type FoundReview, findReview, groundsIn, isOpen, stateOf } from "./row.js";
import { ruleHasChanged } from "./versions.js";

export const EDITED: Grounds = {
  cause: "review",
  reason: "A person approved this call only with other arguments, so it was not run.",
};

/** Whether a review on the thread may bear on a call that the rules let through. */
export function* hasReviews({ thread, agent }: Context): Work<true | undefined> {
  const sql = `SELECT 1 FROM reviews WHERE thread = ? AND agent = ?
    AND (state IN ('pending', 'approved', 'rejected') OR edited IS NOT NULL
      OR (state = 'expired' AND durable = 1 AND told IS NULL)) LIMIT 1`;
  return (yield* one(sql, thread, agent)) ? true : undefined;
}

/** The newest review of this action. It is made void first, if the rule that asked for it has changed. */
export function* earlierReview(tx: Transaction, context: Context, claim: Claim): Work<FoundReview | undefined> {
  const row = yield* findReview(context, claim);
  if (!row || !isOpen(tx, row)) return row;
  if (row.superseded) yield* execute("UPDATE reviews SET superseded = 0 WHERE id = ?", row.id);
  const found = { ...row, newer: yield* isFromNewerPolicy(context, row) };
  if (!ruleHasChanged(context, found)) return found;
  yield* voidReviews(tx, [row.id], VOID_REASONS.changed);
  return { ...row, state: "void" };
}

/** The arguments that a person has approved in the place of the action's own. */
export function editOf(tx: Transaction, row: FoundReview | undefined): { review: string; args: string } | undefined {
  if (!row?.edited || row.asEdited || stateOf(tx, row) !== "approved") return undefined;
  return { review: row.id, args: row.edited };
}

/**
 * Holds an action that the rules let through. A person who rejected it, or edited it, has said that it must not run as it
 * is. A check that may answer otherwise each time must not get round a review that it asked for, nor an old
 * replica round a new one's.
 */
export function heldBy(tx: Transaction, context: Context, claim: Claim, row: FoundReview): Violation[] {
  const refused = row.state === "rejected" || (row.edited !== null && !row.asEdited);
  const unanswered = isOpen(tx, row) || (claim.awaited === row.id && row.state !== "void");
  const holds = claim.wavering
    ? refused || unanswered
    : (refused || (row.newer && row.state === "pending")) && !context.terms.observe;
  if (!holds) return [];
  return groundsIn(row).map(({ cause, rule, reason }) => ({
    then: "review",
    grounds: { cause, rule, reason },
    enforced: true,
  }));
}

/** A rule's denial voids an open review. A revoked grant, a spent budget or a failing check may pass, and do not. */
export function* voidIfDenied(tx: Transaction, row: FoundReview, violations: readonly Violation[]): Work<void> {
  if (!isOpen(tx, row) || !violations.some((it) => refuses(it) && it.grounds.cause === "rule")) return;
  yield* voidReviews(tx, [row.id], row.asEdited ? VOID_REASONS.editDenied : VOID_REASONS.denied);
}
