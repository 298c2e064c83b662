// A latch refuses the next action. That a run has ended is known only once it, or its supervisor, says so.
import { Link } from "wouter";
import type { Latch } from "../../src/ledger/entities.js";
import type { Confirmation } from "../../src/operations/confirmation.js";
import { send, withQuery } from "../api/client.js";
import { usePolled } from "../api/queries.js";
import type { Confirmations } from "../api/shapes.js";
import { toRun } from "../shell/place.js";
import { Badge, type Look } from "./badge.js";
import { count, whole } from "./words.js";

const MOST_SHOWN = 100;

/** The worst first. */
const KINDS: Readonly<Record<Confirmation, readonly [Look, string]>> = {
  survived: [["warn", "warn"], "a process survived"],
  lost: [["warn", "warn"], "silent, and may still run"],
  waiting: [["warn", "wait"], "not confirmed"],
  confirmed: [["plain", "done"], "confirmed"],
};

/** The latch's time is in the key, so that what confirmed an earlier stop is never shown for this one. */
export function useConfirmations(latch: Latch | undefined): Confirmations | undefined {
  const url = withQuery("confirmations", { target: latch?.target, agent: latch?.agent });
  const read = (signal: AbortSignal) => send<Confirmations>("GET", url, undefined, { signal });
  const { data } = usePolled([url, latch?.at], read, { enabled: latch !== undefined, every: 1000 });
  return data?.latch ? data : undefined;
}

export function Confirmed({ runs }: Pick<Confirmations, "runs">) {
  const confirmed = runs.filter((run) => run.confirmation === "confirmed").length;
  const order = Object.keys(KINDS);
  const sorted = runs.toSorted((a, b) => order.indexOf(a.confirmation) - order.indexOf(b.confirmation));
  if (runs.length === 0) return <p role="status">No run was live.</p>;
  return (
    <details className="confirmed" open={confirmed < runs.length}>
      <summary>
        <span role="status">
          {whole(confirmed)} of {count(runs.length, "run")} confirmed the stop.
          {confirmed < runs.length && <strong> {whole(runs.length - confirmed)} not confirmed.</strong>}
        </span>
      </summary>
      <ul>
        {sorted.slice(0, MOST_SHOWN).map(({ id, agent, confirmation }) => (
          <li key={id}>
            <Badge look={KINDS[confirmation][0]}>{KINDS[confirmation][1]}</Badge>
            <Link href={toRun(id)}>
              {agent} <code>{id}</code>
            </Link>
          </li>
        ))}
        {runs.length > MOST_SHOWN && <li>and {whole(runs.length - MOST_SHOWN)} more</li>}
      </ul>
    </details>
  );
}
