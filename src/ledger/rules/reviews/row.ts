// A review as it is stored, and how an action finds its own.
import type { Grounds } from "../../../decision.js";
import type { StoredCall } from "../../../policy/certain-denial.js";
import { lastName } from "../../../policy/published/node-path.js";
import type { Labels } from "../../../policy/subject.js";
import { digest } from "../../../text/fingerprint.js";
import { parseJson } from "../../../text/json.js";
import type { Claim } from "../../claims.js";
import type { Review } from "../../entities.js";
import type { Context } from "../context.js";
import { all, parsed, type Transaction, type Work } from "../transaction.js";

/** The states in which a review can still let its action run. */
export const OPEN = "state IN ('pending', 'approved')";

/** How many of a thread's reviews from ledger format 1 are searched for an action. */
const MAX_SEARCHED = 200;

export interface Row
  extends Pick<Review, "id" | "agent" | "thread" | "run" | "scope" | "name" | "state" | "at" | "expires"> {
  readonly binding: string;
  readonly node: string | null;
  readonly policy: string;
  readonly published: string;
  readonly topology: string;
  /** The JSON of every reason for which it was asked, each with the version of its rule. */
  readonly grounds: string;
  readonly content: string;
  readonly labels: string | null;
  readonly author: string | null;
  /** The user or the token through which an app named `author`. */
  readonly via: string | null;
  readonly note: string | null;
  /** The arguments that a person approved in the place of `content`, and the binding of a call that has them. */
  readonly edited: string | null;
  readonly edited_binding: string | null;
  /** The JSON of what makes it an example, once a person has decided it. */
  readonly recall: string | null;
  readonly precedent: string | null;
  readonly moment: "result" | null;
  /** 1 if its run was suspended for it. Null in a review from ledger format 1. */
  readonly durable: number | null;
  /** 1 from a new message of the user's until the agent asks for the action again. */
  readonly superseded: number;
  /** The checkpoint at which the model was told that it had expired, or "" if the door has none. */
  readonly told: string | null;
  readonly void_reason: string | null;
}

export interface VersionedGrounds extends Grounds {
  readonly version?: string;
}

export const groundsIn = (row: Pick<Row, "grounds">) => JSON.parse(row.grounds) as VersionedGrounds[];

export function stateOf(tx: Transaction, { state, expires }: Row): Review["state"] {
  return (state === "pending" || state === "approved") && expires <= tx.now ? "expired" : state;
}

export const isOpen = (tx: Transaction, row: Row): boolean => ["pending", "approved"].includes(stateOf(tx, row));

export function joined(grounds: readonly Grounds[]): Grounds {
  const [{ cause, rule }] = grounds as [Grounds];
  return { cause, rule, reason: [...new Set(grounds.map(({ reason }) => reason))].join(" ") };
}

export function reviewOf(tx: Transaction, row: Row): Review {
  const { id, agent, thread, run, scope, name, at, expires } = row;
  return {
    ...{ id, agent, thread, run, scope, name },
    node: row.node ?? undefined,
    on: row.moment ?? undefined,
    state: stateOf(tx, row),
    at,
    expires,
    ...joined(groundsIn(row)),
    args: parseJson(row.content),
    editedArgs: row.edited === null ? undefined : parseJson(row.edited),
    labels: parsed<Labels>(row.labels) ?? {},
    by: row.author ?? undefined,
    via: row.via ?? undefined,
    note: row.note ?? undefined,
    precedent: row.precedent ?? undefined,
    voidReason: row.void_reason ?? undefined,
  };
}

export const nodeOf = ({ node, path }: Claim): string | null => path ?? node ?? null;

/** Stands for one exact action, in one node of one thread. */
export const bindingOf = (place: string, fingerprint: string, node: string | null): string =>
  digest(JSON.stringify([place, fingerprint, node]));

/** Ledger format 1 bound a review to a node's name, and to the policies and the graph that it was asked under. */
function isFormerBinding(row: Row, { place }: Context, { fingerprint, node }: Claim): boolean {
  const bound = [place, fingerprint, node, row.policy, row.published || null, row.topology || null];
  return row.binding === digest(JSON.stringify(bound));
}

export interface FoundReview extends Row {
  /** The action has the arguments that the reviewer wrote, and not those that the review was opened for. */
  readonly asEdited: boolean;
  /** It is open, and a replica with a newer policy than this run's asked for it. That policy's question stands. */
  readonly newer?: boolean;
}

/** The newest review of this action. */
export function* findReview(context: Context, claim: Claim): Work<FoundReview | undefined> {
  const binding = bindingOf(context.place, claim.fingerprint, nodeOf(claim));
  const rows = yield* all<Row>(
    `SELECT * FROM reviews WHERE thread = ? AND agent = ? AND name = ?
     AND (binding = ? OR edited_binding = ? OR durable IS NULL) ORDER BY n DESC LIMIT ${MAX_SEARCHED}`,
    ...[context.thread, context.agent, claim.name, binding, binding],
  );
  const row = rows.find(
    (it) => it.binding === binding || it.edited_binding === binding || isFormerBinding(it, context, claim),
  );
  return row && { ...row, asEdited: row.edited_binding === binding };
}

/** The call that an open review would let run, as JSON. */
export interface ReviewedCall extends Pick<StoredCall, "scope" | "name" | "agent"> {
  readonly id: string;
  readonly n: number;
  readonly path: string | null;
  readonly args: string;
  readonly labels: string | null;
}

export const isOfCall = ({ scope, moment }: Pick<Row, "scope" | "moment">): boolean =>
  !moment && (scope === "tool" || scope === "mcp");

export function* reviewedCall(id: string): Work<ReviewedCall[]> {
  const columns = "id, n, agent, scope, name, node AS path, COALESCE(edited, content) AS args, labels";
  return yield* all<ReviewedCall>(`SELECT ${columns} FROM reviews WHERE id = ?`, id);
}

export const storedCallOf = ({ agent, scope, name, path, args, labels }: ReviewedCall): StoredCall => ({
  ...{ agent, scope, name },
  node: path === null ? undefined : lastName(path),
  args: parseJson(args),
  labels: parsed<Labels>(labels) ?? {},
});
