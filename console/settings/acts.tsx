import { Link } from "wouter";
import type { LedgerEvent } from "../../src/ledger/entities.js";
import { useGet } from "../api/queries.js";
import type { Page } from "../api/shapes.js";
import { Badge } from "../parts/badge.js";
import { Empty } from "../parts/empty.js";
import { Loaded } from "../parts/error-note.js";
import { moment } from "../parts/format.js";
import { useShowMore } from "../parts/more.js";
import { Table } from "../parts/table.js";
import { toReview, toRun } from "../shell/route.js";

function Subject({ act: { review, run, target, agent, rule } }: { act: LedgerEvent }) {
  if (review) return <Link href={toReview(review)}>review {review}</Link>;
  if (run) return <Link href={toRun(run)}>{target ?? `run:${run}`}</Link>;
  return target ?? agent ?? rule;
}

export function Acts() {
  const [limit, more] = useShowMore();
  return (
    <Loaded query={useGet<Page<LedgerEvent>>("acts", { limit }, { every: 15_000, keep: true })}>
      {({ items }) =>
        items.length === 0 ? (
          <Empty title="No operator has done anything yet" />
        ) : (
          <section className="stack">
            <Table columns={["When", "Who", "Action", "Target", "Reason"]}>
              {items.map((act) => (
                <tr key={act.id}>
                  <td className="figure muted">{moment(act.at)}</td>
                  <th scope="row">{act.by}</th>
                  <td>
                    <Badge look={act.type === "stop" ? ["stopped", "stop"] : undefined}>{act.level ?? act.type}</Badge>
                  </td>
                  <td>
                    <Subject act={act} />
                  </td>
                  <td className="wide words">{act.reason}</td>
                </tr>
              ))}
            </Table>
            {more(items.length)}
          </section>
        )
      }
    </Loaded>
  );
}
