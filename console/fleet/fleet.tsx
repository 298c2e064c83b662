import { Link } from "wouter";
import type { Connection } from "../../src/ledger/traces.js";
import { formatCost } from "../../src/prices/cost.js";
import { MAX_AGENTS, useAgents } from "../api/agents.js";
import { withQuery } from "../api/client.js";
import { useGet, useLedger } from "../api/queries.js";
import type { AgentEntry } from "../api/shapes.js";
import { Badge, LevelBadge } from "../parts/badge.js";
import { Meter } from "../parts/budgets.js";
import { StoppedRuns } from "../parts/confirmations.js";
import { FirstAgent } from "../parts/empty.js";
import { Loaded } from "../parts/error-note.js";
import { count, whole } from "../parts/format.js";
import { LockedOut } from "../parts/lockout.js";
import { Table } from "../parts/table.js";
import { Ago } from "../parts/time.js";
import { useRoute } from "../shell/route.js";
import { Activity } from "./activity.js";
import { AgentPanel } from "./agent.js";
import { Halted } from "./halted.js";
import { LabelLatches } from "./label-latches.js";

function Restrictions({
  agent: { id, live, latches, grants },
  unconfirmed,
}: {
  agent: AgentEntry;
  unconfirmed: boolean;
}) {
  const own = latches.filter(({ target }) => target === "all" || target === `agent:${id}`);
  const top = own.find(({ level }) => level !== "pause") ?? own[0];
  const narrow = latches.filter((latch) => !own.includes(latch));
  const revoked = grants.filter(({ state }) => state !== "granted").length;
  const pauses = narrow.filter(({ level }) => level === "pause").length;
  const stops = narrow.length - pauses;
  return (
    <div className="row">
      {top && <LevelBadge level={top.level} live={live > 0 || unconfirmed} />}
      {stops > 0 && <Badge look={["stopped", "stop"]}>{count(stops, "stop")}</Badge>}
      {pauses > 0 && <Badge look={["warn", "pause"]}>{count(pauses, "pause")}</Badge>}
      {revoked > 0 && <Badge look={["warn", "refused"]}>{revoked} revoked</Badge>}
    </div>
  );
}

interface RowProps {
  readonly agent: AgentEntry;
  readonly connected: boolean | undefined;
  /** One of its runs may still be going. */
  readonly unconfirmed: boolean;
}

function AgentRow({ agent, connected, unconfirmed }: RowProps) {
  const { query, changed } = useRoute();
  const { id, live, spending, last, totals, latches, grants, reviews, lockout } = agent;
  return (
    <tr aria-current={query.agent === id || undefined}>
      <th scope="row">
        <Link href={changed({ agent: id })}>{id}</Link>
      </th>
      <td>
        {lockout && <LockedOut lockout={lockout} />}
        {!lockout && connected !== undefined && (
          <Badge look={connected ? ["live", "live"] : ["plain", "idle"]}>{!connected && "not "}connected</Badge>
        )}
      </td>
      <td>
        {live > 0 ? (
          <>
            <Link href={withQuery("/runs", { agent: id, state: "running" })}>{whole(live)} live</Link>
            {(spending.usd > 0 || spending.inexact) && <span className="muted"> · {formatCost(spending)}</span>}
          </>
        ) : (
          <span className="muted">
            {last ? (
              <>
                last run <Ago at={last.ended ?? last.active} />
              </>
            ) : (
              "none yet"
            )}
          </span>
        )}
      </td>
      <td className="wide">
        {totals[0] ? <Meter total={totals[0]} /> : <span className="muted">no budget in use</span>}
      </td>
      <td>
        {(latches.length > 0 || grants.some(({ state }) => state !== "granted")) && (
          <Restrictions agent={agent} unconfirmed={unconfirmed} />
        )}
      </td>
      <td>
        {reviews > 0 && (
          <Link href={withQuery("/reviews", { agent: id })}>
            <Badge look={["ask", "wait"]}>{whole(reviews)} waiting</Badge>
          </Link>
        )}
      </td>
    </tr>
  );
}

export function Fleet() {
  const { query, changed } = useRoute();
  const agents = useAgents();
  const connections = useGet<{ items: Connection[] }>("connections", { limit: 10_000 }, { every: 5000 }).data?.items;
  const connected = connections && new Set(connections.filter((each) => each.connected).map(({ agent }) => agent));
  const unconfirmed = useLedger("unconfirmed", {}).data ?? [];
  // The banner of a stop on all lists the same runs.
  const inBanner = agents.data?.[0]?.latches.some(({ target, level }) => target === "all" && level !== "pause");
  if (agents.data?.length === 0) return <FirstAgent title="Connect your first agent" />;
  return (
    <div className="beside" data-open={query.agent !== undefined}>
      <div className="page">
        {unconfirmed.length > 0 && !inBanner && (
          <section className="stack tight">
            <h2>Runs that may still be running</h2>
            <StoppedRuns runs={unconfirmed} />
          </section>
        )}
        <Loaded query={agents}>
          {(agents) => (
            <section className="stack tight">
              <div className="row">
                <h2>Agents</h2>
                <span className="muted">
                  {count(agents.length, "agent")}
                  {agents.length >= MAX_AGENTS && " (the first ones by name)"} ·{" "}
                  {count(
                    agents.reduce((sum, { live }) => sum + live, 0),
                    "live run",
                  )}
                </span>
              </div>
              <Table columns={["Agent", "Connection", "Runs", "Most used budget", "Stops", "Reviews"]}>
                {agents.map((agent) => (
                  // Not every door sends a heartbeat, but a live run shows that the agent is up.
                  <AgentRow
                    key={agent.id}
                    agent={agent}
                    connected={agent.live > 0 || connected?.has(agent.id)}
                    unconfirmed={unconfirmed.some((run) => run.agent === agent.id)}
                  />
                ))}
              </Table>
            </section>
          )}
        </Loaded>
        <LabelLatches />
        <Activity agent={query.agent} />
        <Halted agent={query.agent} />
      </div>
      {query.agent !== undefined && (
        <AgentPanel
          key={query.agent}
          name={query.agent}
          close={changed({ agent: undefined })}
          connections={connections?.filter(({ agent }) => agent === query.agent) ?? []}
        />
      )}
    </div>
  );
}
