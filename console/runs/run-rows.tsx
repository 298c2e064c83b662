import { Link } from "wouter";
import { formatCost } from "../../src/prices/cost.js";
import type { ListedRun } from "../api/shapes.js";
import { RunBadge } from "../parts/badge.js";
import { count } from "../parts/format.js";
import { toRun } from "../shell/route.js";

/** Links to runs. The figures of each include its child runs. */
export function RunRows({ title, runs }: { title: string; runs: readonly ListedRun[] }) {
  if (runs.length === 0) return null;
  return (
    <section className="stack tight">
      <h3>{title}</h3>
      <ul className="rows runs">
        {runs.map(({ id, agent, state, tree }) => (
          <li key={id}>
            <RunBadge state={state} />
            <Link href={toRun(id)} className="grow clip">
              {agent} <code>{id}</code>
            </Link>
            <span className="figure">
              {count(tree.steps, "step")} · {formatCost(tree)}
            </span>
          </li>
        ))}
      </ul>
    </section>
  );
}
