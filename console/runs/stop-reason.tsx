// The evidence for a stop: the call that caused it, the budget's curve, or the looping steps side by side.
import { Link } from "wouter";
import type { Grounds } from "../../src/decision.js";
import type { Total } from "../../src/ledger/entities.js";
import type { ChargePoint } from "../../src/operations/budget-charges.js";
import { formatCost } from "../../src/prices/cost.js";
import type { Report } from "../../src/supervisor/report.js";
import { formatAmount } from "../../src/text/amount.js";
import { at } from "../api/client.js";
import { useGet, useLedger } from "../api/queries.js";
import type { RunDetail } from "../api/shapes.js";
import { Budgets } from "../parts/budgets.js";
import { Loaded } from "../parts/error-note.js";
import { count, timeOfDay } from "../parts/format.js";
import { Name } from "../parts/value.js";
import { toPolicy, toRun, useRoute } from "../shell/route.js";
import { CAUSES } from "./causes.js";
import { Curve } from "./curve.js";
import { useReport } from "./report.js";
import { Contents, Outcome } from "./step.js";
import { useTimeline } from "./timeline.js";

const MAX_SIDE_BY_SIDE = 8;

/** The step may be another run's than the one that is open. */
function StepCard({ run, seq, name }: { run: string; seq: number; name: string }) {
  const { id, changed } = useRoute();
  const step = useTimeline(run).data?.steps.get(String(seq));
  return (
    <div className="card stack tight">
      <div className="row">
        <Link href={changed({ tab: "steps", step: seq }, toRun(run))}>
          <Name of={name} />
        </Link>
        {run !== id && <span className="muted">in the run {run}</span>}
      </div>
      {step && (
        <>
          <div className="row">
            <span className="muted">{timeOfDay(step.at)}</span> <Outcome step={step} live={false} quiet />
          </div>
          <Contents run={run} step={step} />
        </>
      )}
    </div>
  );
}

function BudgetCurve({ run, total: { budget, measure, limit, spent } }: { run: RunDetail; total: Total }) {
  const every = run.state === "running" ? 5000 : 60_000;
  const charges = useGet<{ points: ChargePoint[] }>(at`runs/${run.id}/charges`, { budget }, { every });
  const format = (amount: number) => formatAmount(measure, amount);
  return (
    <Loaded query={charges}>
      {({ points }) => {
        const used = points.at(-1)?.amount ?? 0;
        const caption = [
          `This run${run.tree.children > 0 ? " and its child runs" : ""} used ${format(used)} of the budget ${budget}.`,
          `The dashed line is its limit, ${format(limit)}.`,
          ...(spent > used ? [`In all, ${format(spent)} of the budget is spent.`] : []),
        ].join(" ");
        return <Curve {...{ run, points, caption, limit, format }} />;
      }}
    </Loaded>
  );
}

function Loop({ report: { loop, timeline } }: { report: Report }) {
  if (loop?.level !== "stop") return <p className="muted">The loop was found in another run.</p>;
  const byNumber = new Map(timeline.flatMap((moment) => (moment.inLoop ? [[moment.step, moment]] : [])));
  const evidence = loop.steps.slice(-MAX_SIDE_BY_SIDE);
  return (
    <section className="stack tight">
      <h3>
        {count(loop.steps.length, "repeated step")}, {Math.round(loop.similarity * 100)}% similar
        {evidence.length < loop.steps.length && `: the last ${evidence.length}`}
      </h3>
      <p className="muted">
        In all, the loop used {count(loop.spent.steps, "step")}, {count(loop.spent.tokens, "token")} and{" "}
        {formatCost(loop.spent)} before it was stopped.
      </p>
      <div className="side-by-side">
        {evidence.map((number) => {
          const moment = byNumber.get(number);
          if (moment?.decision) return <StepCard key={number} run={moment.run} seq={moment.seq} name={moment.name} />;
          return (
            <p key={number} className="card muted">
              {moment ? (
                <>
                  <Name of={moment.name} />: a message or a state, which is not stored.
                </>
              ) : (
                "An earlier step of this thread."
              )}
            </p>
          );
        })}
      </div>
    </section>
  );
}

function Evidence({ report, cause }: { report: Report; cause: Grounds["cause"] }) {
  const { stoppedAt: call, state } = report;
  if (cause === "loop") return <Loop report={report} />;
  if (!call) return null;
  const refused = state === "blocked" ? "The call that was refused" : "The first call that was refused";
  const title = call.setLatch ? "The call that caused the stop" : refused;
  return (
    <section className="stack tight" aria-label={title}>
      <h3>{title}</h3>
      <StepCard run={call.run} seq={call.seq} name={call.name} />
    </section>
  );
}

export function StopReason({ run, grounds: { cause, rule, reason } }: { run: RunDetail; grounds: Grounds }) {
  const policy = useLedger("policies", {}, { every: 30_000 }).data?.find(({ name }) => rule?.startsWith(`${name}/`));
  const report = useReport(run);
  const totals = cause === "budget" ? run.totals.filter(({ budget }) => budget === rule) : [];
  const [total] = totals;
  const stopped = run.state === "halted" || run.latches.some(({ level }) => level !== "pause");
  return (
    <>
      <section className={`why ${stopped ? "stopped" : "warn"}`}>
        <h2>{cause === "operator" && !stopped ? "An operator paused the run" : CAUSES[cause]}</h2>
        <p>{reason}</p>
        {rule && (
          <p>
            {cause === "loop" ? "Detector" : cause === "budget" ? "Budget" : "Rule"} <code>{rule}</code>
            {policy && (
              <>
                , in the policy <Link href={toPolicy(policy.name)}>{policy.name}</Link>
              </>
            )}
          </p>
        )}
      </section>
      {/* The records do not say which of a budget's totals a call was charged to. */}
      {total && totals.length === 1 && total.measure !== "time" && <BudgetCurve run={run} total={total} />}
      <Budgets totals={totals} />
      <Loaded query={report}>{(data) => <Evidence report={data} cause={cause} />}</Loaded>
    </>
  );
}
