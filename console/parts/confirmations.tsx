// A latch refuses the next action. That a run has ended is known only once it, or its supervisor, says so.
import { Link } from "wouter";
import { type Confirmation, isUnconfirmed, type StoppedRun } from "../../src/ledger/confirmations.js";
import type { Latch } from "../../src/ledger/entities.js";
import { ledger, send, withQuery } from "../api/client.js";
import { usePolled } from "../api/queries.js";
import type { Confirmations } from "../api/shapes.js";
import { toRun } from "../shell/route.js";
import { Badge, type BadgeStyle } from "./badge.js";
import { ConfirmButton } from "./buttons.js";
import { count, whole } from "./format.js";
import { Reason } from "./reason.js";

const MAX_SHOWN = 100;

/** The worst first. */
const KINDS: Readonly<Record<Confirmation, readonly [BadgeStyle, string]>> = {
  survived: [["warn", "warn"], "a process survived"],
  lost: [["warn", "warn"], "no contact, may still be running"],
  waiting: [["warn", "wait"], "not confirmed"],
  dismissed: [["plain", "idle"], "dismissed"],
  confirmed: [["plain", "done"], "confirmed"],
};

/** The stop's time is in the key, so that what confirmed an earlier stop is never shown for this one. */
export function useConfirmations(latch: Latch | undefined): Confirmations | undefined {
  const url = withQuery("confirmations", { target: latch?.target, agent: latch?.agent });
  const read = (signal: AbortSignal) => send<Confirmations>("GET", url, undefined, { signal });
  const { data } = usePolled([url, latch?.since ?? latch?.at], read, { enabled: latch !== undefined, every: 1000 });
  return data?.latch ? data : undefined;
}

function Dismiss({ id }: { id: string }) {
  return (
    <ConfirmButton
      className="small"
      label="Dismiss…"
      question={`Dismiss run ${id}?`}
      verb="Dismiss"
      act={({ reason }) => ledger("dismiss", { target: `run:${id}`, reason })}
    >
      <p>First check on the run's machine that it has ended. Dismissing does not end a process or reset the stop.</p>
      <Reason />
    </ConfirmButton>
  );
}

export function StoppedRuns({ runs }: { runs: readonly StoppedRun[] }) {
  const order = Object.keys(KINDS);
  const sorted = runs.toSorted((a, b) => order.indexOf(a.confirmation) - order.indexOf(b.confirmation));
  return (
    <ul className="stopped-runs">
      {sorted.slice(0, MAX_SHOWN).map((run) => (
        <li key={run.id}>
          <Badge look={KINDS[run.confirmation][0]}>{KINDS[run.confirmation][1]}</Badge>
          <Link href={toRun(run.id)}>
            {run.agent} <code>{run.id}</code>
          </Link>
          {isUnconfirmed(run) && run.process && <span>on {run.process.host}</span>}
          {isUnconfirmed(run) && <Dismiss id={run.id} />}
        </li>
      ))}
      {runs.length > MAX_SHOWN && <li>and {whole(runs.length - MAX_SHOWN)} more</li>}
    </ul>
  );
}

export function Confirmed({ runs }: Pick<Confirmations, "runs">) {
  const confirmed = runs.filter((run) => run.confirmation === "confirmed").length;
  const unconfirmed = runs.filter(isUnconfirmed).length;
  const dismissed = runs.length - confirmed - unconfirmed;
  if (runs.length === 0) return <p role="status">No run was in progress.</p>;
  return (
    <details className="confirmed" open={unconfirmed > 0}>
      <summary>
        <span role="status">
          {whole(confirmed)} of {count(runs.length, "run")} confirmed the stop.
          {unconfirmed > 0 && <strong> {whole(unconfirmed)} not confirmed.</strong>}
          {dismissed > 0 && ` ${whole(dismissed)} dismissed.`}
        </span>
      </summary>
      <StoppedRuns runs={runs} />
    </details>
  );
}
