import { useMemo } from "react";
import { Link } from "wouter";
import { formatCost, sumCosts } from "../../src/prices/cost.js";
import { formatDuration } from "../../src/text/duration.js";
import { shellWord } from "../../src/text/shell-word.js";
import { at, withQuery } from "../api/client.js";
import { useGet } from "../api/queries.js";
import type { RunDetail } from "../api/shapes.js";
import { LevelBadge, RunBadge } from "../parts/badge.js";
import { Budgets } from "../parts/budgets.js";
import { Command } from "../parts/command.js";
import { DefinitionList } from "../parts/definition-list.js";
import { Loaded } from "../parts/error-note.js";
import { count, moment, whole } from "../parts/format.js";
import { integrationName } from "../parts/integrations.js";
import { LabelLinks } from "../parts/label-link.js";
import { LatchButtons, Latches } from "../parts/latches.js";
import { seconds, useClock } from "../parts/time.js";
import { toAgent, toRun, useRoute } from "../shell/route.js";
import { RollbackHistory } from "./rollback.js";
import { Snapshots } from "./snapshots.js";
import { StopReason } from "./stop-reason.js";
import { Summary } from "./summary.js";
import { Supervision } from "./supervision.js";
import { callingStep, costOf, type Timeline, useTimeline } from "./timeline.js";
import { Waterfall } from "./waterfall.js";

const RunDuration = ({ run: { started, ended, state, active } }: { run: RunDetail }) =>
  useClock((now) => (state === "running" ? seconds(now - started) : formatDuration((ended ?? active) - started)));

function Rewind({ run: { door, thread, id, agent } }: { run: RunDetail }) {
  if (door !== "langgraph" || thread === id) return null;
  return (
    <section className="stack tight">
      <h3>Rewind the thread</h3>
      <p className="muted">
        Run this command in the agent's project. A rewind does not refund budgets or repeat side effects.
      </p>
      <Command text={`killcord rewind ${shellWord(`thread:${thread}`)} --agent ${shellWord(agent)} --graph FILE`} />
    </section>
  );
}

function Details({ run }: { run: RunDetail }) {
  const { id, agent, thread, door, policy, process, labels, topology, started } = run;
  return (
    <>
      <DefinitionList
        of={{
          Started: moment(started),
          Thread: <Link href={withQuery("/runs", { target: `thread:${thread}`, agent })}>{thread}</Link>,
          "Child runs": run.tree.children > 0 && (
            <Link href={withQuery(toRun(id), { target: `run:${id}`, tab: "about" })}>List them</Link>
          ),
          Graph: topology && <Link href={withQuery("/graph", { agent, run: id })}>Show this run on the graph</Link>,
          Integration: integrationName(door),
          Policy: <code>{policy}</code>,
          Process: process && `pid ${process.pid} on ${process.host}`,
          Labels: Object.keys(labels).length > 0 && <LabelLinks of={labels} />,
        }}
      />
      <Budgets totals={run.totals} />
    </>
  );
}

/** How a supervised command that failed by itself ended. */
function exitOf({ details: { code, signal } }: RunDetail): string | false {
  return typeof code === "number" ? `code ${code}` : typeof signal === "number" && `signal ${signal}`;
}

/** What the cost in the header is, where it is not simply the bill. */
function CostNotes({ run: { tree }, timeline }: { run: RunDetail; timeline: Timeline | undefined }) {
  const taken = useMemo(() => [...(timeline?.steps.values() ?? [])].filter(({ taken }) => taken), [timeline?.steps]);
  const notes = [
    tree.inexact === "estimated" && "The cost is an estimate, because a price or a call's usage was not known.",
    tree.inexact === "unpriced" && "The cost leaves out the calls of a model that has no price.",
    tree.subscription &&
      "The cost is at list prices. The client used a subscription, which is not billed by the token.",
    taken.length > 0 &&
      `The cost leaves out ${count(taken.length, "model call")} (${formatCost(sumCosts(taken.map(costOf)))}), because the supervised run that started this run counts them.`,
  ].filter(Boolean);
  return notes.length > 0 && <p className="muted">{notes.join(" ")}</p>;
}

function RunView({ run, timeline }: { run: RunDetail; timeline: ReturnType<typeof useTimeline> }) {
  const { query, changed } = useRoute();
  const selector = { target: `run:${run.id}` } as const;
  const { tree, parent } = run;
  const supervised = run.door === "supervisor";
  const open = run.state === "running" || run.state === "lost" || run.state === "paused";
  const held = open ? (run.latches.find(({ level }) => level !== "pause") ?? run.latches[0]) : undefined;
  const grounds = run.grounds ?? held;
  const tabs = {
    ...(grounds && { why: "Why" }),
    ...(supervised && { processes: "Processes and files" }),
    steps: "Steps",
    summary: "Summary",
    ...(run.snapshot && { snapshots: "Snapshots" }),
    about: "Budgets and details",
  };
  const tab = query.tab && query.tab in tabs ? query.tab : query.step ? "steps" : Object.keys(tabs)[0];
  return (
    <>
      <header className="row between">
        <div className="row">
          <h2 className="title">
            <Link href={toAgent(run.agent)}>{run.agent}</Link>
          </h2>
          <RunBadge state={run.state} />
          {held && <LevelBadge level={held.level} live={run.state !== "paused"} />}
          <code className="muted">{run.id}</code>
        </div>
        {open && <LatchButtons selector={selector} />}
      </header>
      <DefinitionList
        of={{
          Cost: formatCost(tree),
          Tokens: whole(tree.tokens),
          Steps: whole(tree.steps),
          Refused: whole(tree.refused),
          "Child runs": tree.children > 0 && whole(tree.children),
          Duration: <RunDuration run={run} />,
          Exit: exitOf(run),
          Thread: run.thread !== run.id && run.thread,
          "Parent run": parent && <Link href={toRun(parent, callingStep(run))}>{parent}</Link>,
        }}
      />
      <CostNotes run={run} timeline={timeline.data} />
      {(supervised || run.door === "hooks" || run.snapshot) && <RollbackHistory run={run} />}
      <nav className="tabs" aria-label="Run">
        {Object.entries(tabs).map(([name, title]) => (
          <Link key={name} replace href={changed({ tab: name })} aria-current={name === tab ? "page" : undefined}>
            {title}
          </Link>
        ))}
      </nav>
      {tab === "why" && grounds && <StopReason run={run} grounds={grounds} />}
      {tab === "processes" && <Supervision run={run} />}
      {tab === "steps" && <Loaded query={timeline}>{(data) => <Waterfall run={run} timeline={data} />}</Loaded>}
      {tab === "summary" && <Summary run={run} />}
      {tab === "snapshots" && <Snapshots run={run} />}
      {tab === "about" && <Details run={run} />}
      {(tab === "why" || tab === "about") && (
        <>
          <Latches selector={selector} latches={run.latches} />
          {run.state !== "running" && <Rewind run={run} />}
        </>
      )}
    </>
  );
}

export function RunPage({ id }: { id: string }) {
  const run = useGet<RunDetail>(at`runs/${id}`, {}, { every: 1000 });
  const timeline = useTimeline(id);
  return (
    <div className="page fill">
      <Loaded query={run}>{(data) => <RunView run={data} timeline={timeline} />}</Loaded>
    </div>
  );
}
