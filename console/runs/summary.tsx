// A run's report, as `killcord report` gives it. It covers the child runs too.
import { Link } from "wouter";
import type { RefusalTotal } from "../../src/operations/report-totals.js";
import { formatCost } from "../../src/prices/cost.js";
import type { Report } from "../../src/supervisor/report.js";
import type { RunChanges } from "../../src/supervisor/workspace/run-changes.js";
import { withQuery } from "../api/client.js";
import type { RunDetail } from "../api/shapes.js";
import { ErrorNote, Loaded } from "../parts/error-note.js";
import { count, dollars, timeOfDay, whole } from "../parts/format.js";
import { Totals } from "../parts/totals.js";
import { Name } from "../parts/value.js";
import { toRun } from "../shell/route.js";
import { Curve } from "./curve.js";
import { Effects } from "./effects.js";
import { useReport } from "./report.js";
import { RunRows } from "./run-rows.js";
import { useChildren } from "./timeline.js";

const MAX_CHILDREN = 50;

function Spending({ run, report: { spending, spent } }: { run: RunDetail; report: Report }) {
  if (spending.length === 0) return null;
  const [measure, format] = spent.usd > 0 ? (["usd", dollars] as const) : (["tokens", whole] as const);
  const total = measure === "usd" ? formatCost(spent) : count(spent.tokens, "token");
  const points = spending.map((point) => ({ at: point.at, amount: point[measure] }));
  return <Curve {...{ run, points, format }} caption={`Spend over time, up to ${total}.`} />;
}

const callRow = ({ name, command, reason, rule, count: times }: RefusalTotal) =>
  [
    <>
      <Name of={command ? `${name} (${command})` : name} />
      <p className="muted">{reason ?? rule}</p>
    </>,
    count(times, "time"),
  ] as const;

const fileRow = ({ path, change }: RunChanges["files"][number]) => [<Name key={path} of={path} />, change] as const;

function Changes({ run, changes }: { run: string; changes: RunChanges }) {
  return (
    <>
      <Totals title="Files that the agent changed" of={changes.files}>
        {fileRow}
      </Totals>
      <Totals title="Files that changed between its calls, which a rollback keeps" of={changes.userFiles}>
        {fileRow}
      </Totals>
      <Totals title="Commits" of={changes.commits}>
        {({ id, subject }) => [<Name key={id} of={subject} />, id.slice(0, 7)]}
      </Totals>
      {changes.run !== run && (
        <p className="muted">
          These are the changes of the whole supervised run. To roll them back, open{" "}
          <Link href={withQuery(toRun(changes.run), { tab: "snapshots" })}>its snapshots</Link>.
        </p>
      )}
    </>
  );
}

export function Summary({ run }: { run: RunDetail }) {
  const children = useChildren(run) ?? [];
  return (
    <Loaded query={useReport(run)}>
      {(report) => (
        <>
          <Spending run={run} report={report} />
          {report.models.length === 0 && <p className="muted">killcord counted no model call in this run.</p>}
          <Totals title="Cost by model" of={report.models}>
            {({ name, calls, tokens, ...cost }) => [
              <>
                <Name of={name} />{" "}
                <span className="muted">
                  {count(calls, "call")}, {count(tokens, "token")}
                </span>
              </>,
              formatCost(cost),
            ]}
          </Totals>
          <Totals title="Refused calls" of={report.refused}>
            {callRow}
          </Totals>
          <Totals title="Calls held for approval" of={report.held}>
            {callRow}
          </Totals>
          <Totals title="Loop findings" of={report.timeline.filter(({ finding }) => finding).reverse()}>
            {({ run, seq, at, decision, finding }) => [
              <>
                {finding?.level === "stop" ? "Stop" : "Nudge"} by the detector <code>{finding?.detector}</code>
                <p className="muted">{finding?.reason}</p>
              </>,
              decision ? (
                <Link key={seq} href={toRun(run, String(seq))}>
                  {timeOfDay(at)}
                </Link>
              ) : (
                timeOfDay(at)
              ),
            ]}
          </Totals>
          <Effects run={run.id} />
          <ErrorNote error={report.changesError ? new Error(report.changesError) : undefined} />
          {report.changes && <Changes run={run.id} changes={report.changes} />}
          <Totals title="Commands that were allowed" of={report.commands}>
            {({ command, count: times }) => [<Name key={command} of={command} />, count(times, "time")]}
          </Totals>
          <RunRows
            title={children.length > MAX_CHILDREN ? `The newest ${MAX_CHILDREN} child runs` : "Child runs"}
            runs={children.slice(0, MAX_CHILDREN)}
          />
        </>
      )}
    </Loaded>
  );
}
