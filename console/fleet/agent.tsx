import { Link } from "wouter";
import type { Connection } from "../../src/ledger/traces.js";
import { at, withQuery } from "../api/client.js";
import { useGet } from "../api/queries.js";
import type { AgentEntry } from "../api/shapes.js";
import { Budgets } from "../parts/budgets.js";
import { Loaded } from "../parts/error-note.js";
import { Icon } from "../parts/icon.js";
import { integrationName } from "../parts/integrations.js";
import { LatchButtons, Latches } from "../parts/latches.js";
import { LockoutNote } from "../parts/lockout.js";
import { Ago } from "../parts/time.js";
import { RunRows } from "../runs/run-rows.js";
import { RevokedTools } from "./revoked-tools.js";

const MAX_PROCESSES = 10;

export function AgentPanel({ name, close, connections }: { name: string; close: string; connections: Connection[] }) {
  const entry = useGet<AgentEntry>(at`agents/${name}`);
  const selector = { target: `agent:${name}` } as const;
  return (
    <aside className="panel" aria-label={`Agent ${name}`}>
      <div className="row between">
        <h2 className="title">{name}</h2>
        <Link href={close} className="button quiet" aria-label="Close">
          <Icon name="cross" />
        </Link>
      </div>
      <div className="row between">
        <LatchButtons selector={selector} />
        <div className="row">
          <Link href={withQuery("/graph", { agent: name })}>Graph</Link>
          <Link href={withQuery("/runs", { agent: name })}>Runs</Link>
          <Link href={withQuery("/spend", { agent: name })}>Spend</Link>
        </div>
      </div>
      <Loaded query={entry}>
        {({ latches, totals, grants, runs, last, lockout }) => (
          <>
            {lockout && <LockoutNote lockout={lockout} />}
            <Latches selector={selector} latches={latches} />
            <RevokedTools name={name} grants={grants.filter(({ state }) => state !== "granted")} />
            <RunRows title="Live runs" runs={runs} />
            {last && runs.length === 0 && <RunRows title="Last run" runs={[last]} />}
            <Budgets totals={totals} />
          </>
        )}
      </Loaded>
      {connections.length > 0 && (
        <section className="stack tight">
          <h3>Processes</h3>
          <ul className="rows">
            {connections.slice(0, MAX_PROCESSES).map(({ instance, host, pid, door, seen, connected }) => (
              <li key={instance}>
                <span className="grow">
                  {integrationName(door)} on {host}, pid {pid}
                </span>
                <span className="muted">
                  {connected ? "seen" : "disconnected, last seen"} <Ago at={seen} />
                </span>
              </li>
            ))}
          </ul>
        </section>
      )}
    </aside>
  );
}
