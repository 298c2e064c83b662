import { useEffect } from "react";
import { isUnconfirmed } from "../../src/ledger/confirmations.js";
import { failedWith, ledger } from "../api/client.js";
import { queries, useAct, useLedger } from "../api/queries.js";
import { ActionButton, InstantButton } from "../parts/buttons.js";
import { Confirmed, useConfirmations } from "../parts/confirmations.js";
import { Icon } from "../parts/icon.js";
import { Reset } from "../parts/latches.js";
import { Ago } from "../parts/time.js";

const TIMEOUT = 5000;

const ALL = { target: "all", limit: 10_000 } as const;

export function useStopAll() {
  return useAct(async () => {
    const { latches } = await ledger("latch", { target: "all", level: "stop" }, { patience: TIMEOUT });
    // The banner does not wait for the next read.
    queries.setQueryData(["latches", ALL], latches);
  });
}

export type StopAllState = ReturnType<typeof useStopAll>;

type Props = { act: StopAllState };

/** It is never disabled for being busy or out of touch: another try can only help. */
export function StopAll({ act }: Props) {
  return (
    <ActionButton className="stop stop-all" onClick={() => act.mutate()}>
      <Icon name="stop" />
      {act.isPending ? "Stopping…" : "Stop all"}
    </ActionButton>
  );
}

/** It outlasts the session, so that signing in again is never taken for the stop. */
export function StopFailed({ act: { error, reset } }: Props) {
  if (!error) return null;
  return (
    <div className="banner warn" role="alert">
      <strong>The stop was NOT confirmed.</strong>
      <span className="grow">
        {failedWith(error, 401)
          ? "Your session had ended, so nothing was stopped. Once signed in, press Stop all again"
          : `${error.message} Try again`}
        , or run <code>killcord stop all</code> on the server's machine.
      </span>
      <button type="button" className="small" onClick={reset}>
        Dismiss
      </button>
    </div>
  );
}

export function AllStopped({ act }: Props) {
  const { data, dataUpdatedAt } = useLedger("latches", ALL, { every: 5000 });
  const latch = data
    ?.filter(({ target }) => target === "all")
    .sort((a, b) => Number(a.level === "pause") - Number(b.level === "pause"))[0];
  const stopped = latch !== undefined && latch.level !== "pause";
  const confirmations = useConfirmations(stopped ? latch : undefined);
  const { isError, submittedAt, reset } = act;

  // A stop whose answer was lost may have landed all the same. What was read before it says nothing of that.
  const landed = isError && stopped && dataUpdatedAt > submittedAt;
  useEffect(() => {
    if (landed) reset();
  }, [landed, reset]);

  if (!latch) return null;
  return (
    <section className={`banner ${stopped ? "stopped" : "warn"}`} aria-label="The stop or pause on all agents">
      <div className="grow">
        <p>
          <strong>{stopped ? "Stop all is on: no new action can start." : "All agents are paused."}</strong>{" "}
          <span>
            {latch.level === "kill" ? "Changed to a kill" : "Set"} by {latch.by ?? latch.cause}, <Ago at={latch.at} />.{" "}
            {latch.reason}
          </span>
        </p>
        {stopped && (confirmations ? <Confirmed runs={confirmations.runs} /> : <p>Asking which runs have stopped…</p>)}
      </div>
      <div className="row">
        {latch.level === "stop" && confirmations?.runs.some(isUnconfirmed) && (
          <InstantButton className="stop" act={() => ledger("latch", { target: "all", level: "kill" })}>
            Kill all
          </InstantButton>
        )}
        <Reset selector={latch} label="Reset all" />
      </div>
    </section>
  );
}
