import { voidChanged } from "../reviews/closing.js";
import { OPEN } from "../reviews/row.js";
import { lacksRule, publishedVersions } from "../reviews/versions.js";
import { all, type Transaction, type Work } from "../transaction.js";
import { boundTo } from "./bindings.js";
import { newGeneration } from "./generation.js";

/** Makes a change hold from the next action, and voids the open reviews whose rule it changes or takes away. */
export function* activateChange(tx: Transaction): Work<void> {
  const generation = yield* newGeneration();
  const sql = `SELECT DISTINCT agent FROM reviews WHERE ${OPEN} AND expires > ?`;
  for (const { agent } of yield* all<{ agent: string }>(sql, tx.now)) {
    const bound = yield* boundTo(agent, generation);
    const versions = publishedVersions(bound.map(({ binding: { policy }, text }) => ({ policy, text })));
    yield* voidChanged(tx, agent, (row) => lacksRule(row, versions, "published"));
  }
}
