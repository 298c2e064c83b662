// A person's decision on one exact action.
import type { Grounds } from "../../decision.js";
import { Conflict, InputError } from "../../errors.js";
import { digest } from "../../text/fingerprint.js";
import type { Claim } from "../claims.js";
import type { Review } from "../entities.js";
import type { Act, Listing } from "../ledger.js";
import type { Context } from "./context.js";
import { raise, whose } from "./events.js";
import { aimedAt, type Clause, limitOf, startsWith, when, where } from "./listing.js";
import { contextOf } from "./run-row.js";
import { newId } from "./settings.js";
import { all, execute, one, storable, type Transaction, type Work } from "./transaction.js";
import { restartClocks } from "./waiting.js";

const MOST_OPEN_ON_A_THREAD = 100;

interface Row extends Pick<Review, "id" | "agent" | "thread" | "run" | "scope" | "name" | "state" | "at" | "expires"> {
  readonly node: string | null;
  /** The JSON of every reason for which it was asked. */
  readonly grounds: string;
  readonly content: string;
  readonly author: string | null;
  readonly note: string | null;
}

export type Answer =
  | { readonly kind: "approved"; readonly id: string }
  | { readonly kind: "pending"; readonly id: string; readonly expires: number; readonly opened: boolean }
  | { readonly kind: "refused"; readonly id?: string; readonly grounds: Grounds }
  | { readonly kind: "needs-content" };

function stateOf(tx: Transaction, { state, expires }: Row): Review["state"] {
  return (state === "pending" || state === "approved") && expires <= tx.now ? "expired" : state;
}

export function joined(grounds: readonly Grounds[]): Grounds {
  const [{ cause, rule }] = grounds as [Grounds];
  return { cause, rule, reason: [...new Set(grounds.map(({ reason }) => reason))].join(" ") };
}

function reviewOf(tx: Transaction, row: Row): Review {
  const { id, agent, thread, run, scope, name, at, expires } = row;
  const optional = { node: row.node ?? undefined, by: row.author ?? undefined, note: row.note ?? undefined };
  const shown = { ...joined(JSON.parse(row.grounds) as Grounds[]), args: JSON.parse(row.content) as unknown };
  return { id, agent, thread, run, scope, name, state: stateOf(tx, row), at, expires, ...shown, ...optional };
}

/** An approval answers only the questions that the reviewer was shown. */
function covers(row: Row, asked: readonly Grounds[]): boolean {
  const shown = JSON.parse(row.grounds) as Grounds[];
  return asked.every(({ cause, rule }) => shown.some((other) => other.cause === cause && other.rule === rule));
}

function refusal(id: string | undefined, asked: readonly Grounds[], reason: string): Answer {
  return { kind: "refused", id, grounds: { cause: "review", rule: asked[0]?.rule, reason } };
}

function bindingOf(context: Context, { fingerprint, node, policy }: Claim): string {
  return digest(JSON.stringify([context.place, fingerprint, node ?? null, policy, context.published?.meaning ?? ""]));
}

const lastReview = (binding: string) =>
  one<Row>("SELECT * FROM reviews WHERE binding = ? ORDER BY n DESC LIMIT 1", binding);

/** What a person was asked about this action, if their answer or their silence still decides it. */
export function* standingQuestions(tx: Transaction, context: Context, claim: Claim): Work<Grounds[]> {
  const last = yield* lastReview(bindingOf(context, claim));
  const state = last && stateOf(tx, last);
  const stands = state === "pending" || state === "approved" || state === "rejected" || claim.awaited === last?.id;
  return last && stands ? (JSON.parse(last.grounds) as Grounds[]) : [];
}

/** What a person has said of this action. If nobody has been asked, it asks. */
export function* consult(tx: Transaction, context: Context, claim: Claim, asked: readonly Grounds[]): Work<Answer> {
  const { scope, name, node = null, content, policy } = claim;
  const published = context.published?.meaning ?? "";
  const what = claim.on ?? "call";
  const binding = bindingOf(context, claim);
  const last = yield* lastReview(binding);
  if (last) {
    const { id, expires } = last;
    const state = stateOf(tx, last);
    if (state === "approved" && covers(last, asked)) return { kind: "approved", id };
    if (state === "pending" && !claim.impatient) return { kind: "pending", id, expires, opened: false };
    if (state === "rejected") {
      const note = last.note ? ` They said: ${last.note}` : "";
      return refusal(id, asked, `A person rejected this ${what} of ${name}. Do not try it again.${note}`);
    }
    if (state === "pending" || (claim.awaited === id && (state === "expired" || state === "void"))) {
      return refusal(
        id,
        asked,
        `This ${what} of ${name} needs a person's approval (review ${id}), and none came in time. Tell the user.`,
      );
    }
  }
  if (content === undefined) return { kind: "needs-content" };
  const open = yield* all(
    "SELECT 1 FROM reviews WHERE thread = ? AND state = 'pending' AND agent = ? AND expires > ?",
    context.thread,
    context.agent,
    tx.now,
  );
  if (open.length >= MOST_OPEN_ON_A_THREAD) {
    return refusal(
      undefined,
      asked,
      `${open.length} calls on this thread already wait for a person. Wait for their answers.`,
    );
  }
  const [id, expires] = [newId(), tx.now + context.terms.reviewExpires];
  yield* execute(
    `INSERT INTO reviews (id, binding, agent, thread, run, scope, name, node, policy, published, grounds, content, state, at, expires)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'pending', ?, ?)`,
    ...[id, binding, context.agent, context.thread, context.id, scope, name, node, policy, published],
    ...[JSON.stringify(asked), content, tx.now, expires],
  );
  yield* raise(tx, { type: "review", ...joined(asked), ...whose(context), tools: [name], review: id });
  return { kind: "pending", id, expires, opened: true };
}

export function* spendApproval(tx: Transaction, id: string): Work<void> {
  yield* execute("UPDATE reviews SET state = 'used' WHERE id = ?", id);
  tx.durable = true;
}

/** Voids the thread's open reviews that were asked under another policy. */
export function* voidReviews(tx: Transaction, { thread, agent, terms }: Context): Work<void> {
  yield* execute(
    "UPDATE reviews SET state = 'void' WHERE thread = ? AND (state = 'pending' OR state = 'approved') AND agent = ? AND policy <> ? AND expires > ?",
    thread,
    agent,
    terms.policy,
    tx.now,
  );
}

export function* decide(tx: Transaction, request: Act & { id: string; approve: boolean }): Work<Review> {
  const { id, approve, by, reason } = request;
  const row = yield* one<Row>("SELECT * FROM reviews WHERE id = ?", id);
  if (!row) throw new InputError(`There is no review ${id}. \`killcord reviews\` lists them.`);
  const was = stateOf(tx, row);
  if (was === "expired" || was === "void") {
    throw new InputError(`Review ${id} is ${was}. If the agent makes the call again, a new one opens.`);
  }
  if (was !== "pending") {
    const verdict = was === "rejected" ? "rejected" : "approved";
    throw new Conflict(`Review ${id} was already ${verdict} by ${row.author}, and that decision stands.`);
  }
  // An approval at the last moment must still leave time to resume the run.
  const expires = approve ? tx.now + (row.expires - row.at) : row.expires;
  const state = approve ? "approved" : "rejected";
  const note = reason ? storable(reason) : null;
  yield* execute(
    "UPDATE reviews SET state = ?, expires = ?, author = ?, note = ? WHERE id = ?",
    state,
    expires,
    by,
    note,
    id,
  );
  const context = yield* contextOf(tx, row.run);
  yield* restartClocks(tx, context);
  const said = reason || `An operator ${state} it.`;
  yield* raise(tx, {
    type: approve ? "approve" : "reject",
    ...whose(context),
    tools: [row.name],
    review: id,
    reason: said,
    by,
  });
  return reviewOf(tx, { ...row, state, expires, author: by, note });
}

function inState(tx: Transaction, state: Review["state"] | undefined): Clause | undefined {
  if (state === undefined) return undefined;
  if (state === "expired") return { sql: "state IN ('pending', 'approved') AND expires <= ?", values: [tx.now] };
  if (state === "pending" || state === "approved") return { sql: "state = ? AND expires > ?", values: [state, tx.now] };
  return { sql: "state = ?", values: [state] };
}

export function* listReviews(
  tx: Transaction,
  request: Listing & { id?: string; state?: Review["state"]; before?: string },
): Work<Review[]> {
  const { sql, values } = where(
    ...aimedAt(request, "run"),
    startsWith("id", request.id),
    inState(tx, request.state),
    when("n < (SELECT n FROM reviews WHERE id = ?)", request.before),
  );
  const rows = yield* all<Row>(`SELECT * FROM reviews ${sql} ORDER BY n DESC LIMIT ?`, ...values, limitOf(request));
  return rows.map((row) => reviewOf(tx, row));
}
