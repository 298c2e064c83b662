// What an operator does with reviews: lists them, and decides one.
import { Conflict, InputError, messageOf } from "../../../errors.js";
import { canonical } from "../../../text/canonical.js";
import { fingerprint } from "../../../text/fingerprint.js";
import { parseJson, stringifyJson } from "../../../text/json.js";
import { printable } from "../../../text/printable.js";
import { fieldsOf, isRecord } from "../../../text/record.js";
import type { Act, Listing, Review } from "../../entities.js";
import type { MemoryQuery } from "../../memory.js";
import { threadPlace } from "../context.js";
import { raise, runFields } from "../events.js";
import { type Clause, limitOf, startsWith, targetClauses, when, where } from "../listing.js";
import { keepExample } from "../memory/examples.js";
import { contextOf } from "../run-row.js";
import { ledgerKey } from "../settings.js";
import { all, execute, one, storable, type Transaction, type Work } from "../transaction.js";
import { restartClocks } from "../waiting.js";
import { bindingOf, OPEN, type Row, reviewOf, stateOf } from "./row.js";

const LONGEST_EDIT = 1_000_000;
const LONGEST_NAME = 200;

export interface DecideRequest extends Act {
  readonly id: string;
  readonly approve: boolean;
  /** All the arguments that the call is to run with, in the place of those that it asked for. */
  readonly args?: unknown;
  /** The person who decided, if that is not who sends the request. */
  readonly decidedBy?: string;
}

function typeOf(value: unknown): string {
  if (typeof value === "bigint") return "a number";
  return Array.isArray(value) ? "a list" : isRecord(value) ? "an object" : `a ${typeof value}`;
}

/** A tool that gets "100" for 100 may do anything. Throws for the first field whose type the edit changes. */
function checkTypes(before: unknown, after: unknown, path: string): void {
  if (before === null || before === undefined || after === null || after === undefined) return;
  if (typeOf(before) !== typeOf(after)) {
    throw new InputError(`${printable(path)} is ${typeOf(before)} in the call, but ${typeOf(after)} in the edit.`);
  }
  for (const [key, value] of Object.entries(fieldsOf(before))) {
    if (Object.hasOwn(fieldsOf(after), key)) checkTypes(value, fieldsOf(after)[key], `${path}.${key}`);
  }
}

/** The edited arguments as JSON, or null if they are the call's own. */
function editedContent(row: Row, { approve, args }: DecideRequest): string | null {
  if (args === undefined) return null;
  if (!approve) throw new InputError("Only an approval can have edited arguments.");
  if (row.moment || (row.scope !== "tool" && row.scope !== "mcp")) {
    const what = row.moment ? "a result" : `a ${row.scope} step`;
    throw new InputError(`Review ${row.id} is of ${what}. Only the arguments of a tool call can be edited.`);
  }
  if (args === null) throw new InputError("The edited arguments are null. Give all the arguments of the call.");
  let content: string;
  try {
    content = canonical(args);
  } catch (error) {
    throw new InputError(`The edited arguments cannot be stored: ${messageOf(error)}.`);
  }
  if (content.length > LONGEST_EDIT) throw new InputError(`The edited arguments are over ${LONGEST_EDIT} characters.`);
  checkTypes(parseJson(row.content), parseJson(content), "args");
  return content === row.content ? null : content;
}

function checkPending(tx: Transaction, row: Row): void {
  const { id } = row;
  const state = stateOf(tx, row);
  const again = "If the agent makes the call again, a new review opens.";
  if (state === "expired") throw new InputError(`Review ${id} is expired. ${again}`);
  if (state === "void") throw new InputError([`Review ${id} is void.`, row.void_reason ?? again].join(" "));
  if (state === "pending") return;
  const verdict = state === "rejected" ? "rejected" : "approved";
  throw new Conflict(
    `Review ${id} was already ${verdict} by ${printable(row.author ?? "")}, and that decision stands.`,
  );
}

function authorOf({ by, decidedBy }: DecideRequest): Pick<Row, "via"> & { author: string } {
  if (decidedBy === undefined) return { author: by, via: null };
  const author = typeof decidedBy === "string" ? storable(decidedBy.trim()) : "";
  if (author === "" || author.length > LONGEST_NAME) {
    throw new InputError(`The name of the person who decided must be text of 1 to ${LONGEST_NAME} characters.`);
  }
  return { author, via: by };
}

/** The binding that a call with these arguments will have. Its fingerprint is made as in `gate/claim-builder.ts`. */
function* bindingWith({ agent, thread, scope, name, node }: Row, content: string): Work<string> {
  const print = fingerprint(yield* ledgerKey(), `${scope} ${stringifyJson(name)} ${content}`);
  return bindingOf(threadPlace(agent, thread), print, node);
}

export function* decide(tx: Transaction, request: DecideRequest): Work<Review> {
  const { id, approve, by, reason } = request;
  const row = yield* one<Row>("SELECT * FROM reviews WHERE id = ?", id);
  if (!row) throw new InputError(`There is no review ${id}. \`killcord reviews\` lists them.`);
  checkPending(tx, row);
  const { author, via } = authorOf(request);
  const edited = editedContent(row, request);
  // An approval at the last moment must still leave time to resume the run.
  const expires = approve ? tx.now + (row.expires - row.at) : row.expires;
  const state = approve ? "approved" : "rejected";
  const note = reason ? storable(reason) : null;
  yield* execute(
    "UPDATE reviews SET state = ?, expires = ?, author = ?, via = ?, note = ?, edited = ?, edited_binding = ? WHERE id = ?",
    ...[state, expires, author, via, note, edited, edited && (yield* bindingWith(row, edited)), id],
  );
  // Memory knows the call as it was asked for, and an edit does not approve that.
  if (row.recall && !edited) {
    // An example outlives its review, so it names the key too.
    const example = { ...row, author: via ? `${author}, through ${via}` : author, note, at: tx.now };
    yield* keepExample(example, approve, JSON.parse(row.recall) as MemoryQuery);
  }
  const context = yield* contextOf(tx, row.run);
  yield* restartClocks(tx, context);
  const did = `${via ? author : "An operator"} ${state} it${edited ? " with edited arguments" : ""}.`;
  yield* raise(tx, {
    type: approve ? "approve" : "reject",
    ...runFields(context),
    tools: [row.name],
    review: id,
    reason: !reason ? did : via || edited ? `${did} ${reason}` : reason,
    by,
  });
  return reviewOf(tx, { ...row, state, expires, author, via, note, edited });
}

function inState(tx: Transaction, state: Review["state"] | undefined): Clause | undefined {
  if (state === undefined) return undefined;
  if (state === "expired") return { sql: `state = 'expired' OR (${OPEN} AND expires <= ?)`, values: [tx.now] };
  if (state === "pending" || state === "approved") {
    // In a query of its own, the index of open reviews is used, whatever the order that is asked for.
    return { sql: `state = ? AND n IN (SELECT n FROM reviews WHERE ${OPEN} AND expires > ?)`, values: [state, tx.now] };
  }
  return { sql: "state = ?", values: [state] };
}

export function* listReviews(
  tx: Transaction,
  request: Listing & { id?: string; state?: Review["state"]; before?: string },
): Work<Review[]> {
  const { sql, values } = where(
    ...targetClauses(request, "run"),
    startsWith("id", request.id),
    inState(tx, request.state),
    when("n < (SELECT n FROM reviews WHERE id = ?)", request.before),
  );
  const rows = yield* all<Row>(`SELECT * FROM reviews ${sql} ORDER BY n DESC LIMIT ?`, ...values, limitOf(request));
  return rows.map((row) => reviewOf(tx, row));
}
