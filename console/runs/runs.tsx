import { formatCost } from "../../src/prices/cost.js";
import { parseDuration } from "../../src/text/duration.js";
import { useAgentNames } from "../api/agents.js";
import { now, send, withQuery } from "../api/client.js";
import { usePolled } from "../api/queries.js";
import type { ListedRun, Page } from "../api/shapes.js";
import { RUN_STYLES, RunBadge } from "../parts/badge.js";
import { Empty, FirstAgent } from "../parts/empty.js";
import { Loaded } from "../parts/error-note.js";
import { Choice, type Option } from "../parts/field.js";
import { count, whole } from "../parts/format.js";
import { useShowMore } from "../parts/more.js";
import { Item, Split } from "../parts/split.js";
import { Ago } from "../parts/time.js";
import { toRun, useRoute } from "../shell/route.js";
import { CAUSES } from "./causes.js";
import { RunPage } from "./run.js";

const TIMES = ["5m", "15m", "1h", "24h", "7d", "30d"].map((span): Option => [span, `Active in the last ${span}`]);

export function Runs() {
  const { id, query, changed, set } = useRoute();
  const { agent, state, cause, since, target } = query;
  const [limit, more] = useShowMore();
  const filter = { agent, state, cause, target, limit };
  const page = usePolled(
    ["runs", filter, since],
    (signal) => {
      const span = parseDuration(since ?? "");
      const url = withQuery("runs", { ...filter, activeSince: span && Math.max(0, Math.round(now() - span)) });
      return send<Page<ListedRun>>("GET", url, undefined, { signal });
    },
    { keep: true },
  );
  const agents = useAgentNames();
  const filtered = [agent, state, cause, since, target].some(Boolean);
  const to = (path: string) => changed({ step: undefined, tab: undefined, snapshot: undefined }, path);
  const choice = (label: string, name: string, options: readonly Option[]) => (
    <Choice
      {...{ label, value: query[name] }}
      of={[["", `Any ${label.toLowerCase()}`], ...options]}
      set={(value) => set({ [name]: value })}
    />
  );

  if (!filtered && id === undefined && page.data?.items.length === 0 && !page.isPlaceholderData) {
    return <FirstAgent title="No agent has run yet" />;
  }
  const list = (
    <>
      <div className="filters">
        {choice("Agent", "agent", agents)}
        {choice("State", "state", Object.keys(RUN_STYLES))}
        {choice("Cause", "cause", Object.keys(CAUSES))}
        {choice("Time", "since", TIMES)}
        {target && choice("Target", "target", [target])}
      </div>
      <Loaded query={page}>
        {({ items }) => (
          <>
            {items.length === 0 && <p className="loading">No run matches these filters.</p>}
            <ul>
              {items.map((run) => (
                <Item key={run.id} href={to(toRun(run.id))} current={run.id === id}>
                  <span className="clip">
                    {run.parent && (
                      <span
                        className="muted"
                        title="A child run. Its figures also count in its parent's."
                        aria-hidden="true"
                      >
                        ↳{" "}
                      </span>
                    )}
                    <strong>{run.agent}</strong> <span className="muted">{run.thread}</span>
                  </span>
                  <RunBadge state={run.state} />
                  <span className="muted clip">
                    {count(run.tree.steps, "step")} · {formatCost(run.tree)}
                    {run.grounds
                      ? ` · cause: ${run.grounds.cause}`
                      : run.tree.refused > 0 && ` · ${whole(run.tree.refused)} refused`}
                    {run.tree.children > 0 && ` · ${count(run.tree.children, "child run")}`}
                  </span>
                  <span className="muted">
                    <Ago at={run.ended ?? run.started} />
                  </span>
                </Item>
              ))}
            </ul>
            {more(items.length)}
          </>
        )}
      </Loaded>
    </>
  );
  return (
    <Split list={list} open={id} back={[to("/runs"), "Runs"]}>
      {id === undefined ? (
        <Empty title="Choose a run">
          <p>A run shows its steps and what they cost. A stopped run shows why it was stopped.</p>
        </Empty>
      ) : (
        <RunPage id={id} />
      )}
    </Split>
  );
}
