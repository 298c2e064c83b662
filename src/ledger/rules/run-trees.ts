// What a run and the runs below it add up to. The report and the console both take their figures from here.
import { type Cost, type Inexact, sumCosts } from "../../prices/cost.js";
import type { RunEntry, TreeTotals } from "../entities.js";
import { allIn, type Work } from "./transaction.js";

/** A gateway notes this in its run's details when the client has signed in to a subscription. */
export const ON_SUBSCRIPTION = `CASE WHEN details LIKE '%"dollars":"at list prices%' THEN 1 ELSE 0 END`;

/** As floats, because SQLite's driver cannot read a sum of integers beyond 2⁵³. */
const SUMS = ["steps", "refused", "tokens", "usd"].map((sum) => `SUM(CAST(${sum} AS DOUBLE PRECISION)) AS ${sum}`);

interface Row extends Omit<TreeTotals, "inexact" | "subscription"> {
  readonly top: string;
  readonly inexact: Inexact | null;
  readonly subscription: number;
}

export function* withTrees(runs: readonly RunEntry[]): Work<RunEntry[]> {
  // "unpriced" sorts after "estimated", and it is also the one that a sum keeps.
  const rows = yield* allIn<Row>(
    (list) => `WITH RECURSIVE below (top, id) AS (
        SELECT id, id FROM runs WHERE id IN (${list})
        UNION SELECT top, runs.id FROM runs JOIN below ON runs.parent = below.id
      )
      SELECT top, COUNT(*) - 1 AS children, ${SUMS.join(", ")}, MAX(inexact) AS inexact, MAX(${ON_SUBSCRIPTION}) AS subscription
      FROM below JOIN runs ON runs.id = below.id GROUP BY top`,
    runs.map(({ id }) => id),
  );
  const trees = new Map<string, TreeTotals>();
  for (const { top, inexact, subscription, ...sums } of rows) {
    trees.set(top, { ...sums, ...(inexact && { inexact }), ...(subscription > 0 && { subscription: true }) });
  }
  return runs.map((run) => ({ ...run, tree: trees.get(run.id) }));
}

/** What these runs and all below them have cost. A run that is below several of them counts once. */
export function* costOfTrees(runs: readonly RunEntry[]): Work<Cost & { readonly usd: number }> {
  const rows = yield* allIn<{ id: string; usd: number; inexact: Inexact | null }>(
    (list) => `WITH RECURSIVE below (id) AS (
        SELECT id FROM runs WHERE id IN (${list}) UNION SELECT runs.id FROM runs JOIN below ON runs.parent = below.id
      )
      SELECT runs.id, usd, inexact FROM below JOIN runs ON runs.id = below.id WHERE usd > 0 OR inexact IS NOT NULL`,
    runs.map(({ id }) => id),
  );
  const costs = new Map(rows.map(({ id, usd, inexact }) => [id, { usd, inexact: inexact ?? undefined }]));
  return sumCosts([...costs.values()]);
}
