// What a new policy in an agent's code does to its open reviews. During a rolling release, two policies take turns.
import { digest } from "../../../text/fingerprint.js";
import type { Context } from "../context.js";
import { contextOf } from "../run-row.js";
import { execute, one, type Transaction, type Work } from "../transaction.js";
import { type OpenReview, openReviews, VOID_REASONS, voidChanged, voidReviews } from "./closing.js";
import { groundsIn, isOfCall, type ReviewedCall, type Row, reviewedCall } from "./row.js";
import { lacksRule, localVersions } from "./versions.js";

/** How many of an agent's latest runs are searched to tell whether its policy is new. */
const RECENT_RUNS = 1000;
/** One answer has at most so many calls, and ends with the call that brings it to so many characters. */
const PAGE = { calls: 200, characters: 1_000_000 };

/** The setting that has the number of the run with which the policy came into use. */
const deployOf = (agent: string, policy: string): string => `deploy:${digest(JSON.stringify([agent, policy]))}`;

/** One agent's name can stand for several graphs, each with a policy of its own. */
const isOwn = ({ thread, terms }: Context, row: OpenReview): boolean =>
  row.thread === thread ||
  row.graph === terms.topology ||
  groundsIn(row).some(({ rule = "" }) => Object.hasOwn(terms.reviewRules ?? {}, rule));

/**
 * The first run under a new policy is a deploy. Only that run voids reviews on other threads, so that an old replica
 * cannot void those of a new one. Returns whether reviews are left, which the new policy may deny.
 */
export function* noteDeploy(tx: Transaction, context: Context): Work<true | undefined> {
  const { id, agent, terms } = context;
  const known = yield* one(
    `SELECT 1 FROM (SELECT policy FROM runs WHERE agent = ? AND id <> ? ORDER BY n DESC LIMIT ${RECENT_RUNS}) AS recent
     WHERE policy = ? LIMIT 1`,
    ...[agent, id, terms.policy],
  );
  yield* execute(
    `INSERT INTO settings (name, value) VALUES (?, (SELECT CAST(n AS TEXT) FROM runs WHERE id = ?))
     ON CONFLICT (name) DO ${known ? "NOTHING" : "UPDATE SET value = excluded.value"}`,
    ...[deployOf(agent, terms.policy), id],
  );
  if (known) return undefined;
  const versions = localVersions(context);
  const left = yield* voidChanged(tx, agent, (row) => isOwn(context, row) && lacksRule(row, versions, "local"));
  return left.length > 0 || undefined;
}

/** Whether the review was asked for under a policy that was deployed after the run's own. */
export function* isFromNewerPolicy({ agent, terms }: Context, { policy }: Row): Work<boolean> {
  if (policy === terms.policy) return false;
  const deployed = "(SELECT CAST(value AS BIGINT) FROM settings WHERE name = ?)";
  const names = [policy, terms.policy].map((version) => deployOf(agent, version));
  return (yield* one(`SELECT 1 WHERE ${deployed} > ${deployed}`, ...names)) !== undefined;
}

/** Only the agent has its policy's rules. This voids the reviews that it has found `denied`, and gives it the next calls. */
export function* rejudgeReviews(
  tx: Transaction,
  { run, denied, after }: { run: string; denied: readonly string[]; after: number },
): Work<ReviewedCall[]> {
  const context = yield* contextOf(tx, run);
  const own = (yield* openReviews(tx, context.agent)).filter((row) => isOfCall(row) && isOwn(context, row));
  const voided = own.filter(({ id }) => denied.includes(id)).map(({ id }) => id);
  yield* voidReviews(tx, voided, VOID_REASONS.denied);
  const calls: ReviewedCall[] = [];
  for (const { id } of own.filter(({ n }) => n > after).slice(0, PAGE.calls)) {
    calls.push(...(yield* reviewedCall(id)));
    if (calls.reduce((sum, { args }) => sum + args.length, 0) >= PAGE.characters) break;
  }
  return calls;
}
