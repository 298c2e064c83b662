// Asks a person about one exact action, or says what they have answered.

import type { Grounds } from "../../../decision.js";
import { newId } from "../../../text/new-id.js";
import type { Claim } from "../../claims.js";
import type { Example } from "../../memory.js";
import type { Context } from "../context.js";
import { raise, runFields } from "../events.js";
import { remembered } from "../memory/examples.js";
import { all, execute, one, type Transaction, type Work } from "../transaction.js";
import { expireReviews, VOID_REASONS, voidReviews } from "./closing.js";
import { EDITED, editOf } from "./earlier.js";
import { bindingOf, type FoundReview, joined, nodeOf, type Row, stateOf } from "./row.js";
import { covers, withVersions } from "./versions.js";

const MAX_OPEN_ON_A_THREAD = 100;

export type Answer =
  | { readonly kind: "approved"; readonly id: string }
  | { readonly kind: "pending"; readonly id: string; readonly expires: number; readonly opened: boolean }
  | { readonly kind: "refused"; readonly id?: string; readonly grounds: Grounds }
  | { readonly kind: "needs-content" };

function refusal(id: string | undefined, asked: readonly Grounds[], reason: string): Answer {
  return { kind: "refused", id, grounds: { cause: "review", rule: asked[0]?.rule, reason } };
}

/** A note on another call may be about another user, so memory does not pass it on. */
function rejection(
  row: Pick<Row, "id" | "note" | "precedent">,
  { on, name }: Claim,
  asked: readonly Grounds[],
): Answer {
  const what = row.precedent ? `a ${on ?? "call"} of ${name} like this one` : `this ${on ?? "call"} of ${name}`;
  return refusal(
    row.id,
    asked,
    `A person rejected ${what}. Do not try it again.${row.note ? ` They said: ${row.note}` : ""}`,
  );
}

interface Question {
  readonly context: Context;
  readonly claim: Claim & { readonly content: string };
  readonly asked: readonly Grounds[];
}

/** With an example, it is decided from the start, and never becomes an example itself. */
function* insert(tx: Transaction, { context, claim, asked }: Question, example?: Example) {
  const { scope, name, content, policy, recall } = claim;
  const { reviewExpires, durableReviewExpires = reviewExpires } = context.terms;
  const [id, expires] = [newId(), tx.now + (claim.durable ? durableReviewExpires : reviewExpires)];
  const state = !example ? "pending" : example.approved ? "approved" : "rejected";
  const node = nodeOf(claim);
  yield* execute(
    `INSERT INTO reviews (id, binding, agent, thread, run, scope, name, node, policy, grounds, content, recall, state,
       at, expires, author, precedent, moment, durable, labels)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, (SELECT labels FROM runs WHERE id = ?))`,
    ...[id, bindingOf(context.place, claim.fingerprint, node), context.agent, context.thread, context.id, scope, name],
    ...[node, policy, JSON.stringify(withVersions(context, asked)), content, recall ? JSON.stringify(recall) : null],
    ...[state, tx.now, expires, example ? "memory" : null, example?.id ?? null, claim.on ?? null],
    ...[claim.durable ? 1 : 0, context.id],
  );
  return { id, expires };
}

function* precedentFor({ context: { agent, thread }, claim }: Question): Work<Example | undefined> {
  const { scope, name, content, recall } = claim;
  const example = recall && (yield* remembered({ agent, scope, name, node: nodeOf(claim) }, recall));
  if (!example?.approved) return example;
  // An approval is for once. Memory must not renew it for the same call after a rewind or a retry.
  const sql = "SELECT 1 FROM reviews WHERE thread = ? AND agent = ? AND name = ? AND ? IN (content, edited) LIMIT 1";
  return (yield* one(sql, thread, agent, name, content)) ? undefined : example;
}

function* repeat(tx: Transaction, question: Question, example: Example): Work<Answer> {
  const { context, claim, asked } = question;
  const { id } = yield* insert(tx, question, example);
  const [type, did] = example.approved ? (["approve", "approved"] as const) : (["reject", "rejected"] as const);
  const reason = `Memory ${did} it, as a person ${did} review ${example.id}.`;
  yield* raise(tx, { type, ...runFields(context), rule: example.rule, tools: [claim.name], review: id, reason });
  return example.approved
    ? { kind: "approved", id }
    : rejection({ id, note: null, precedent: example.id }, claim, asked);
}

/**
 * The model is told of an expiry once, and a later call opens a new review. A node that runs again from the same
 * checkpoint makes no later call, so it is told again.
 */
function* expiry(tx: Transaction, claim: Claim, asked: readonly Grounds[], row: Row): Work<Answer | undefined> {
  const { id, told } = row;
  if (told !== null && told !== claim.checkpoint && claim.awaited !== id) return undefined;
  yield* execute("UPDATE reviews SET told = ? WHERE id = ?", claim.checkpoint ?? "", id);
  yield* expireReviews(tx, [id]);
  if (!row.author) return unanswered(id, claim, asked);
  const what = `this ${claim.on ?? "call"} of ${claim.name}`;
  return refusal(id, asked, `The approval of ${what} (review ${id}) expired before it was used. Tell the user.`);
}

function unanswered(
  id: string,
  { on = "call", name }: Pick<Claim, "name"> & { on?: string },
  asked: readonly Grounds[],
) {
  const reason = `This ${on} of ${name} needs a person's approval (review ${id}), and none came in time. Tell the user.`;
  return refusal(id, asked, reason);
}

/** What an earlier review says of the action, unless a new one must be opened. */
function* answerOf(
  tx: Transaction,
  { context, claim, asked }: Omit<Question, "claim"> & { readonly claim: Claim },
  row: FoundReview,
): Work<Answer | undefined> {
  const { id, expires } = row;
  switch (stateOf(tx, row)) {
    case "pending":
      return claim.impatient ? unanswered(id, claim, asked) : { kind: "pending", id, expires, opened: false };
    case "approved":
      if (editOf(tx, row)) return { kind: "refused", id, grounds: EDITED };
      if (covers(row, withVersions(context, asked))) return { kind: "approved", id };
      // The original call finds its edit through this review, so that must stay until the edited call has run.
      if (!row.asEdited) yield* voidReviews(tx, [id], VOID_REASONS.replaced);
      return undefined;
    case "rejected":
      return rejection(row, claim, asked);
    case "expired":
      return yield* expiry(tx, claim, asked, row);
    default:
      return undefined;
  }
}

/** What a person has said of this action. If nobody has been asked, it asks. */
export function* requestReview(
  tx: Transaction,
  context: Context,
  claim: Claim,
  asked: readonly Grounds[],
  earlier: FoundReview | undefined,
): Work<Answer> {
  const { name, content } = claim;
  const answer = earlier && (yield* answerOf(tx, { context, claim, asked }, earlier));
  if (answer) return answer;
  if (content === undefined) return { kind: "needs-content" };
  // Memory decides for one rule, so a second reason to ask goes to a person.
  const [only, other] = asked;
  const recall = !other && only?.cause === "rule" && only.rule === claim.recall?.rule ? claim.recall : undefined;
  const question = { context, claim: { ...claim, content, recall }, asked };
  const example = yield* precedentFor(question);
  if (example) return yield* repeat(tx, question, example);
  const open = yield* all(
    "SELECT 1 FROM reviews WHERE thread = ? AND state = 'pending' AND agent = ? AND expires > ?",
    context.thread,
    context.agent,
    tx.now,
  );
  if (open.length >= MAX_OPEN_ON_A_THREAD) {
    return refusal(
      undefined,
      asked,
      `${open.length} calls on this thread already wait for a person. Wait for their answers.`,
    );
  }
  const { id, expires } = yield* insert(tx, question);
  yield* raise(tx, { type: "review", ...joined(asked), ...runFields(context), tools: [name], review: id });
  return { kind: "pending", id, expires, opened: true };
}

/** The action is admitted. That spends its approvals, and a review that still waits has become needless. */
export function* spendApprovals(tx: Transaction, ids: readonly (string | undefined)[]): Work<void> {
  for (const id of new Set(ids)) {
    if (id === undefined) continue;
    const sql = "UPDATE reviews SET state = 'used' WHERE id = ? AND state = 'approved' RETURNING id";
    if (yield* one(sql, id)) tx.durable = true;
    else yield* voidReviews(tx, [id], VOID_REASONS.allowed);
  }
}
