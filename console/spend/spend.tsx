// What was spent over time, by agent, model or label, and what killcord refused or stopped in that time.
import { useMemo } from "react";
import { Link } from "wouter";
import { formatCost } from "../../src/prices/cost.js";
import type { Spend } from "../../src/server/routes/activity.js";
import { formatDuration } from "../../src/text/duration.js";
import { useAgentNames } from "../api/agents.js";
import { withQuery } from "../api/client.js";
import { useGet } from "../api/queries.js";
import { Halted } from "../fleet/halted.js";
import { DefinitionList } from "../parts/definition-list.js";
import { lazyComponent } from "../parts/error-boundary.js";
import { Loaded } from "../parts/error-note.js";
import { Choice, type Option } from "../parts/field.js";
import { count, dollars, moment, whole } from "../parts/format.js";
import { LabelLink } from "../parts/label-link.js";
import { Table } from "../parts/table.js";
import { Totals } from "../parts/totals.js";
import { Name } from "../parts/value.js";
import { CAUSES } from "../runs/causes.js";
import { useRoute } from "../shell/route.js";

const Chart = lazyComponent(() => import("../parts/chart.js"));

const HOUR = 3_600_000;
const SPANS = {
  "1h": { span: HOUR, step: HOUR / 60 },
  "24h": { span: 24 * HOUR, step: HOUR / 2 },
  "7d": { span: 7 * 24 * HOUR, step: 3 * HOUR },
  "30d": { span: 30 * 24 * HOUR, step: 12 * HOUR },
} as const;

const titleOf = (by: string): string => by.replace(/^labels\./, "label ");

function Figures({ spend: { total, stops, points, complete } }: { spend: Spend }) {
  const stopped = (runs: Spend["stops"]) => whole(runs.reduce((sum, { count }) => sum + count, 0));
  const notes = [
    `Since ${moment(points[0]?.at ?? 0)}.`,
    total.inexact && '"About" marks an estimate, and "unpriced" marks calls of a model that has no price.',
    total.subscriptionUsd > 0 &&
      `${dollars(total.subscriptionUsd)} of the cost is the list price of calls on a subscription, which are not billed by the token.`,
  ];
  return (
    <section className="stack tight" aria-label="Totals">
      <DefinitionList
        of={{
          Cost: formatCost(total),
          Tokens: whole(total.tokens),
          "Model calls": whole(total.calls),
          "Refused calls": whole(total.refused),
          "Halted runs": stopped(stops),
          "Loop stops": stopped(stops.filter(({ cause }) => cause === "loop")),
          "Loop nudges": whole(total.nudges),
        }}
      />
      <p className="muted">{notes.filter(Boolean).join(" ")}</p>
      {!complete && <p className="note warn">This period has too many records, so the oldest are left out.</p>}
    </section>
  );
}

function GroupName({ name, by }: { name: string | null; by: string }) {
  if (name === null) return <span className="muted">Without this label</span>;
  if (by.startsWith("labels.")) return <LabelLink name={by.slice("labels.".length)} value={name} />;
  return <Name of={name} />;
}

function Groups({ spend: { points, step, groups, others }, by }: { spend: Spend; by: string }) {
  const chart = useMemo(
    () => ({
      times: points.map(({ at }) => at),
      values: points.map(({ usd }) => usd),
      parts: groups.flatMap(({ values }) => (values ? [values] : [])),
    }),
    [points, groups],
  );
  const caption = `Cost in each ${formatDuration(step)}, by ${titleOf(by)}`;
  const rest = { ...others, name: `${whole(others.groups)} more` };
  const rows = others.groups > 0 ? [...groups, rest] : groups;
  if (rows.length === 0) return <p className="loading">Nothing was spent in this period.</p>;
  return (
    <>
      <figure className="card">
        <figcaption>{caption}</figcaption>
        <Chart {...chart} shape="bars" tone="accent" format={dollars} label={caption} />
      </figure>
      <Table columns={["Name", "Cost", "Calls", "Tokens", "Refusals"]}>
        {rows.map((group, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: a row has no state, and its place gives its colour
          <tr key={index}>
            <th scope="row" className="words">
              <span className="swatch" style={{ background: `var(--part-${index + 1}, var(--edge))` }} />
              {group === rest ? group.name : <GroupName name={group.name} by={by} />}
            </th>
            <td className="figure">
              {formatCost(group)}
              {group.subscriptionUsd > 0 && (
                <span className="muted"> ({dollars(group.subscriptionUsd)} on a subscription)</span>
              )}
            </td>
            <td className="figure">{count(group.calls, "call")}</td>
            <td className="figure">{count(group.tokens, "token")}</td>
            <td className="figure">{whole(group.refused)} refused</td>
          </tr>
        ))}
      </Table>
    </>
  );
}

function CutOff({ spend: { refusals, stops, points }, agent, since }: { spend: Spend; agent?: string; since: string }) {
  if (refusals.length + stops.length === 0) return null;
  return (
    <>
      <section className="stack tight">
        <h2>What killcord refused or stopped</h2>
        <p className="muted">killcord cannot know what these calls and runs would have cost.</p>
        <div className="charts">
          <Totals title="Refused calls" of={refusals}>
            {({ name, cause, rule, count: times }) => [
              <>
                <Name of={name} /> <span className="muted">by {[cause, rule].filter(Boolean).join(" ")}</span>
              </>,
              count(times, "time"),
            ]}
          </Totals>
          <Totals title="Halted runs" of={stops}>
            {({ cause, rule, count: runs }) => [
              <>
                {cause && CAUSES[cause]} {rule && <span className="muted">({rule})</span>}
              </>,
              <Link key="runs" href={withQuery("/runs", { agent, cause, since, state: "halted" })}>
                {count(runs, "run")}
              </Link>,
            ]}
          </Totals>
        </div>
      </section>
      <Halted
        title="The last loop stops, and what those runs cost"
        {...{ agent, cause: "loop", activeSince: points[0]?.at }}
      />
    </>
  );
}

export function SpendPage() {
  const { query, set } = useRoute();
  const { agent, by = "agent" } = query;
  const [since, time] = Object.entries(SPANS).find(([name]) => name === query.since) ?? ["24h", SPANS["24h"]];
  const spend = useGet<Spend>("spend", { agent, by, ...time }, { every: 10_000 });
  const groupings = ["agent", "model", ...(spend.data?.labels ?? []).map((label) => `labels.${label}`)];
  return (
    <div className="page medium">
      <div className="row between">
        <h2>Spend</h2>
        <div className="row">
          <Choice
            label="Group by"
            value={by}
            of={groupings.map((each): Option => [each, `By ${titleOf(each)}`])}
            set={(by) => set({ by })}
          />
          <Choice
            label="Agent"
            value={agent}
            of={[["", "All agents"], ...useAgentNames()]}
            set={(agent) => set({ agent })}
          />
          <Choice
            label="Time"
            value={since}
            of={Object.keys(SPANS).map((each): Option => [each, `Last ${each}`])}
            set={(since) => set({ since })}
          />
        </div>
      </div>
      <Loaded query={spend}>
        {(data) => (
          <>
            <Figures spend={data} />
            <Groups spend={data} by={by} />
            <CutOff spend={data} agent={agent} since={since} />
          </>
        )}
      </Loaded>
    </div>
  );
}
