import { stringifyJson } from "../../src/text/json.js";
import { ledger } from "../api/client.js";
import { useLedger } from "../api/queries.js";
import { ConfirmButton } from "../parts/buttons.js";
import { Empty } from "../parts/empty.js";
import { Loaded } from "../parts/error-note.js";
import { useShowMore } from "../parts/more.js";
import { Reason } from "../parts/reason.js";
import { Table } from "../parts/table.js";
import { Ago } from "../parts/time.js";
import { Name, Value } from "../parts/value.js";
import { Decided } from "../reviews/review.js";

export function Memory() {
  const [limit, more] = useShowMore();
  return (
    <Loaded query={useLedger("examples", { limit }, { every: 15_000, keep: true })}>
      {(examples) =>
        examples.length === 0 ? (
          <Empty title="No decision is stored yet">
            <p>
              A review rule with <code>memory: on</code> keeps people's decisions, and repeats their rejections.
            </p>
          </Empty>
        ) : (
          <section className="stack">
            <p className="muted">A review rule with memory repeats these decisions for similar calls.</p>
            <Table columns={["Action", "Decision", "Arguments", "Decided", "Actions"]}>
              {examples.map(({ id, agent, rule, name, approved, args, by, at, note }) => (
                <tr key={id}>
                  <th scope="row">
                    <Name of={name} />
                    <small>
                      {agent} · {rule}
                    </small>
                  </th>
                  <td>
                    <Decided approved={approved} />
                  </td>
                  <td className="wide">
                    <Value of={stringifyJson(args)} />
                  </td>
                  <td>
                    by {by}, <Ago at={at} /> {note && <q>{note}</q>}
                  </td>
                  <td>
                    <ConfirmButton
                      {...{ className: "small", label: "Forget…", verb: "Forget", question: "Forget this decision?" }}
                      act={({ reason }) => ledger("forget", { id, reason })}
                    >
                      <p>The rule will no longer use this decision for similar calls.</p>
                      <Reason />
                    </ConfirmButton>
                  </td>
                </tr>
              ))}
            </Table>
            {more(examples.length)}
          </section>
        )
      }
    </Loaded>
  );
}
