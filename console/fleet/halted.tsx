import { Link } from "wouter";
import type { Cause } from "../../src/decision.js";
import { formatCost } from "../../src/prices/cost.js";
import { withQuery } from "../api/client.js";
import { useGet } from "../api/queries.js";
import type { ListedRun, Page } from "../api/shapes.js";
import { Badge, RUN_STYLES } from "../parts/badge.js";
import { Table } from "../parts/table.js";
import { Ago } from "../parts/time.js";
import { toRun } from "../shell/route.js";

const MAX_SHOWN = 5;

interface HaltedProps {
  readonly title?: string;
  readonly agent: string | undefined;
  readonly cause?: Cause;
  /** Leaves out the runs that ended before this time. */
  readonly activeSince?: number;
}

/** A loop or a budget latches only its own run, which then ends, so the agent's row shows nothing of it. */
export function Halted({ title = "Halted runs", agent, cause, activeSince }: HaltedProps) {
  const filter = { agent, cause, state: "halted" };
  const query = { ...filter, activeSince, byEnd: true, limit: 4 * MAX_SHOWN };
  const all = useGet<Page<ListedRun>>("runs", query, { every: 5000, keep: true }).data?.items;
  // A run that was halted with its parent is part of the parent's row.
  const runs = all
    ?.filter(({ parent, grounds }) => !all.some((run) => run.id === parent && run.grounds?.reason === grounds?.reason))
    .slice(0, MAX_SHOWN);
  if (!runs?.length) return null;
  return (
    <section className="stack tight">
      <div className="row">
        <h2>{title}</h2>
        <Link href={withQuery("/runs", filter)}>See all</Link>
      </div>
      <Table columns={["Agent", "Cause", "Why", "Cost", "When"]}>
        {runs.map(({ id, agent, grounds, ended, active, tree }) => (
          <tr key={id}>
            <th scope="row">{agent}</th>
            <td>
              <Badge look={RUN_STYLES.halted}>{grounds?.cause ?? "halted"}</Badge>
            </td>
            <td className="wide words">
              <Link href={toRun(id)}>{grounds?.reason ?? id}</Link>
            </td>
            <td className="figure">{formatCost(tree)}</td>
            <td className="muted">
              <Ago at={ended ?? active} />
            </td>
          </tr>
        ))}
      </Table>
    </section>
  );
}
