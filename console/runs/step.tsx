import { Link } from "wouter";
import type { Content, Mark, RunEntry } from "../../src/ledger/entities.js";
import type { StepContent } from "../../src/ledger/traces.js";
import { formatCost } from "../../src/prices/cost.js";
import { formatDuration } from "../../src/text/duration.js";
import { at } from "../api/client.js";
import { useGet } from "../api/queries.js";
import type { ListedRun } from "../api/shapes.js";
import { Badge, RunBadge, Verdict } from "../parts/badge.js";
import { DefinitionList } from "../parts/definition-list.js";
import { Loaded } from "../parts/error-note.js";
import { timeOfDay, whole } from "../parts/format.js";
import { Icon } from "../parts/icon.js";
import { Name, Value } from "../parts/value.js";
import { toReview } from "../shell/route.js";
import { RunRows } from "./run-rows.js";
import { costOf, type Step } from "./timeline.js";

const MARKS: Readonly<Record<Mark, string>> = {
  disabled: "killcord did not store this value. To store it, set capture in the policy.",
  captured: "",
  redacted: "killcord redacted parts of this value before it stored it.",
  truncated: "The value was too long, so killcord stored only a part of it.",
  missing: "There was no value, or it has been pruned.",
};

const SIDES: Partial<Record<Step["kind"], readonly [string, string]>> = {
  tool: ["Arguments", "Result"],
  mcp: ["Arguments", "Result"],
  model: ["Prompt", "Reply"],
  node: ["State", "Update"],
};

/** As when a tool throws `NotRun`. A node has this status when it is interrupted, though a part of it ran. */
const wasAllowedButDidNotRun = ({ kind, decision, observed, status }: Step): boolean =>
  status === "not-run" && kind !== "node" && (decision === "allow" || observed === true);

/** What became of a step. When `quiet`, it says nothing of one that simply ran. */
export function Outcome({ step, live, quiet }: { step: Step; live: boolean; quiet?: boolean }) {
  const { decision, observed, status, finding, result, attempt, masked, child } = step;
  if (child) return <RunBadge state={child.state} />;
  return (
    <>
      {decision && (decision !== "allow" || !quiet) && <Verdict of={decision} />}
      {observed && <Badge>only observed</Badge>}
      {result && (
        <Badge look={result === "broken" || result === "failed" ? ["warn", "warn"] : undefined}>{result}</Badge>
      )}
      {status === undefined && (
        <Badge look={live ? ["live", "live"] : ["warn", "warn"]}>{live ? "running" : "no result"}</Badge>
      )}
      {(status === "error" || status === "unknown") && !result && <Badge look={["warn", "cross"]}>{status}</Badge>}
      {wasAllowedButDidNotRun(step) && <Badge look={["plain", "idle"]}>did not run</Badge>}
      {finding && (
        <Badge look={finding.level === "stop" ? ["stopped", "stop"] : ["warn", "warn"]}>
          {finding.level === "stop" ? "loop" : "nudge"}
        </Badge>
      )}
      {attempt && <Badge>attempt {attempt}</Badge>}
      {masked && <Badge>masked</Badge>}
    </>
  );
}

function Captured({ run, title, content: { mark, id } }: { run: string; title: string; content: StepContent }) {
  const kept = useGet<Content>(at`runs/${run}/content/${id ?? ""}`, {}, { every: false, enabled: id !== undefined });
  const shown = kept.data?.mark ?? mark;
  return (
    <div className="stack tight">
      <div className="row">
        <h3>{title}</h3>
        <Badge>{shown}</Badge>
      </div>
      {MARKS[shown] && <small>{MARKS[shown]}</small>}
      {id !== undefined && <Loaded query={kept}>{({ value }) => value !== undefined && <Value of={value} />}</Loaded>}
    </div>
  );
}

export function Contents({ run, step: { kind, input, output, status } }: { run: string; step: Step }) {
  const [given, got] = SIDES[kind] ?? ["Input", "Output"];
  return (
    <>
      {input && <Captured run={run} title={given} content={input} />}
      {output && (status !== "not-run" || output.id) && <Captured run={run} title={got} content={output} />}
    </>
  );
}

interface StepPanelProps {
  readonly run: RunEntry;
  readonly step: Step;
  /** The child runs that the step started, or that it stands for. */
  readonly started: readonly ListedRun[];
  readonly close: string;
}

export function StepPanel({ run, step, started, close }: StepPanelProps) {
  const { name, kind, node, ms, usage, usd, unpriced, taken, rule, cause, reason, finding, review } = step;
  return (
    <aside className="card stack step" aria-label="Step">
      <div className="row between">
        <div className="row grow">
          <h2>
            <Name of={name} />
          </h2>
          <Outcome step={step} live={run.state === "running"} />
        </div>
        <Link replace href={close} className="button quiet" aria-label="Close">
          <Icon name="cross" />
        </Link>
      </div>
      {reason && <p>{reason}</p>}
      {finding && <p>{finding.reason}</p>}
      <DefinitionList
        of={{
          Kind: step.child ? "child run" : kind,
          Node: step.path ?? node,
          Started: timeOfDay(step.at),
          Duration: ms !== undefined && formatDuration(ms),
          Tokens: usage && `${whole(usage.inputTokens)} in, ${whole(usage.outputTokens)} out`,
          Cost:
            (usd !== undefined || unpriced) && `${formatCost(costOf(step))}${taken ? ", counted by the gateway" : ""}`,
          Programs: step.programs && <Name of={step.programs.join(", ")} />,
          Detector: finding?.detector,
          Cause: cause,
          Rule: rule,
          Review: review && <Link href={toReview(review)}>{review}</Link>,
        }}
      />
      <RunRows title={step.child ? "Child run" : "Runs that this step started"} runs={started} />
      <Contents run={run.id} step={step} />
    </aside>
  );
}
