// Keeping, consulting, listing and forgetting examples.

import type { Grounds } from "../../../decision.js";
import { InputError } from "../../../errors.js";
import { digest } from "../../../text/fingerprint.js";
import { parseJson } from "../../../text/json.js";
import type { Act } from "../../entities.js";
import type { Example, LikeDecision, MemoryQuery } from "../../memory.js";
import { raise } from "../events.js";
import { limitOf, startsWith, when, where } from "../listing.js";
import { all, execute, one, parsed, type Transaction, type Work } from "../transaction.js";
import { cosineOf, precedentFor } from "./compare.js";

/** For one rule, node and agent. Past it, the oldest is dropped. */
const MAX_EXAMPLES = 500;
/** How many past reviews are looked through for a rule that has no memory. */
const MAX_PAST = 200;

/** What an example shares with the review that it came from. */
interface Action extends Pick<Example, "agent" | "scope" | "name"> {
  readonly node: string | null;
}

interface Decision extends Action {
  readonly id: string;
  readonly content: string;
  readonly author: string;
  readonly note: string | null;
  readonly at: number;
}

interface Row extends Decision {
  readonly rule: string;
  readonly approved: number;
}

const COLUMNS = "id, agent, node, scope, name, rule, approved, content, author, note, at";

const topicOf = ({ agent, node, scope, name }: Action, { rule, question }: MemoryQuery): string =>
  digest(JSON.stringify([agent, node, scope, name, rule, question]));

function exampleOf({ id, agent, node, scope, name, rule, approved, content, author, note, at }: Row): Example {
  const decided = { approved: approved === 1, args: parseJson(content), by: author, note: note ?? undefined, at };
  return { id, agent, node: node ?? undefined, scope, name, rule, ...decided };
}

function* knownFor(action: Action, recall: MemoryQuery) {
  const rows = yield* all<{ id: string; approved: number; recall: string }>(
    "SELECT id, approved, recall FROM examples WHERE topic = ? ORDER BY n DESC",
    topicOf(action, recall),
  );
  return rows.map((row) => ({
    id: row.id,
    approved: row.approved === 1,
    recall: JSON.parse(row.recall) as MemoryQuery,
  }));
}

function* findExample(id: string): Work<Example | undefined> {
  const row = yield* one<Row>(`SELECT ${COLUMNS} FROM examples WHERE id = ?`, id);
  return row && exampleOf(row);
}

export function* remembered(action: Action, recall: MemoryQuery): Work<Example | undefined> {
  const precedent = precedentFor(recall, yield* knownFor(action, recall));
  return precedent && (yield* findExample(precedent.id));
}

export function* keepExample(decision: Decision, approved: boolean, recall: MemoryQuery): Work<void> {
  const { id, agent, node, scope, name, content, author, note, at } = decision;
  const topic = topicOf(decision, recall);
  yield* execute(
    `INSERT INTO examples (${COLUMNS}, topic, recall) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
    ...[id, agent, node, scope, name, recall.rule, approved ? 1 : 0, content, author, note, at],
    ...[topic, JSON.stringify(recall)],
  );
  yield* execute(
    `DELETE FROM examples WHERE topic = ?
     AND n <= (SELECT n FROM examples WHERE topic = ? ORDER BY n DESC LIMIT 1 OFFSET ${MAX_EXAMPLES})`,
    ...[topic, topic],
  );
}

export function* listExamples(
  _: Transaction,
  request: { agent?: string; rule?: string; id?: string; before?: string; limit?: number },
): Work<Example[]> {
  const { sql, values } = where(
    when("agent = ?", request.agent),
    when("rule = ?", request.rule),
    startsWith("id", request.id),
    when("n < (SELECT n FROM examples WHERE id = ?)", request.before),
  );
  const query = `SELECT ${COLUMNS} FROM examples ${sql} ORDER BY n DESC LIMIT ?`;
  return (yield* all<Row>(query, ...values, limitOf(request))).map(exampleOf);
}

export function* forget(tx: Transaction, { id, by, reason }: Act & { id: string }): Work<Example> {
  const example = yield* findExample(id);
  if (!example) throw new InputError(`There is no example ${id}. \`killcord memory\` lists them.`);
  yield* execute("DELETE FROM examples WHERE id = ?", id);
  // What memory decided by it, and has not yet been used, goes with it.
  yield* execute("UPDATE reviews SET state = 'void' WHERE precedent = ? AND state IN ('approved', 'rejected')", id);
  const { agent, rule, name } = example;
  const said = reason || "An operator took the example out of memory.";
  yield* raise(tx, { type: "forget", agent, rule, tools: [name], review: id, reason: said, by });
  return example;
}

interface Asked extends Decision {
  readonly grounds: string;
  readonly recall: string | null;
}

type Likeness = Pick<LikeDecision, "id" | "approved" | "likeness" | "similarity">;

function* amongExamples(review: Asked, recall: MemoryQuery): Work<Likeness[]> {
  return (yield* knownFor(review, recall)).map(({ id, approved, recall: its }) => {
    const same = its.text === recall.text && String(its.amounts) === String(recall.amounts);
    const likeness = its.rest !== recall.rest ? "other" : same ? "same" : "alike";
    return { id, approved, likeness, similarity: cosineOf(recall, its) };
  });
}

function* amongReviews(review: Asked): Work<Likeness[]> {
  const ruleOf = ({ grounds }: { grounds: string }) => (JSON.parse(grounds) as Grounds[])[0]?.rule;
  const rows = yield* all<{ id: string; state: string; node: string | null; grounds: string; same: number }>(
    `SELECT id, state, node, grounds, CASE WHEN content = ? THEN 1 ELSE 0 END AS same FROM reviews
     WHERE agent = ? AND name = ? AND author IS NOT NULL AND precedent IS NULL AND edited IS NULL
     ORDER BY n DESC LIMIT ${MAX_PAST}`,
    ...[review.content, review.agent, review.name],
  );
  return rows
    .filter((row) => row.node === review.node && ruleOf(row) === ruleOf(review))
    .map(({ id, state, same }) => ({ id, approved: state !== "rejected", likeness: same ? "same" : "other" }));
}

const RANK = { same: 0, alike: 1, other: 2 };

export function* likeDecisions(
  _: Transaction,
  { review: id, limit = 5 }: { review: string; limit?: number },
): Work<LikeDecision[]> {
  const review = yield* one<Asked>("SELECT * FROM reviews WHERE id = ?", id);
  if (!review) throw new InputError(`There is no review ${id}. \`killcord reviews\` lists them.`);
  const recall = parsed<MemoryQuery>(review.recall);
  const nearest = (yield* recall ? amongExamples(review, recall) : amongReviews(review))
    .filter((other) => other.id !== id)
    .sort((a, b) => RANK[a.likeness] - RANK[b.likeness] || (b.similarity ?? 0) - (a.similarity ?? 0))
    .slice(0, Math.min(limit, 50));
  const found: LikeDecision[] = [];
  for (const like of nearest) {
    const row = yield* one<Decision>(
      `SELECT content, author, note, at FROM ${recall ? "examples" : "reviews"} WHERE id = ?`,
      like.id,
    );
    if (row)
      found.push({ ...like, args: parseJson(row.content), by: row.author, note: row.note ?? undefined, at: row.at });
  }
  return found;
}
