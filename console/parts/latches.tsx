import { Link } from "wouter";
import type { Latch, Selector } from "../../src/ledger/entities.js";
import { isLabelTarget } from "../../src/ledger/label-targets.js";
import { ledger, withQuery } from "../api/client.js";
import { useLedger } from "../api/queries.js";
import { Badge } from "./badge.js";
import { ConfirmButton, InstantButton } from "./buttons.js";
import { Confirmed, useConfirmations } from "./confirmations.js";
import { Icon } from "./icon.js";
import { Reason } from "./reason.js";
import { Ago } from "./time.js";

/** Stopping never asks. */
export function LatchButtons({ selector }: { selector: Selector }) {
  return (
    <div className="row">
      <InstantButton
        title="The agent waits before its next action"
        act={() => ledger("latch", { ...selector, level: "pause" })}
      >
        <Icon name="pause" />
        Pause
      </InstantButton>
      <InstantButton
        className="stop-line"
        title="Refuse the next action, and cancel the calls in progress"
        act={() => ledger("latch", { ...selector, level: "stop" })}
      >
        <Icon name="stop" />
        Stop
      </InstantButton>
      <InstantButton
        className="stop-line"
        title="Stop, and also end the processes that killcord run started"
        act={() => ledger("latch", { ...selector, level: "kill" })}
      >
        <Icon name="cross" />
        Kill
      </InstantButton>
    </div>
  );
}

export function Reset({ selector: { target, agent }, label = "Reset" }: { selector: Selector; label?: string }) {
  return (
    <ConfirmButton
      label={`${label}…`}
      question={`Reset ${target}?`}
      verb="Reset"
      act={({ reason }) => ledger("reset", { target, agent, reason })}
    >
      <p>
        This clears only the stops and pauses on <code>{target}</code>. It does not restart a stopped run or refill a
        budget.
      </p>
      <Reason />
    </ConfirmButton>
  );
}

/** Which runs a label's latch is on. A label that no run has had may be a typing mistake. */
function LabelRuns({ latch: { target, agent } }: { latch: Latch }) {
  const runs = useLedger("runs", { target, agent, limit: 1 }, { every: 30_000 }).data;
  if (runs?.length === 0) return <p className="muted">No run has had this label yet. Check its spelling.</p>;
  return <Link href={withQuery("/runs", { target, agent })}>See its runs</Link>;
}

export function LatchList({ latches }: { latches: readonly Latch[] }) {
  return (
    <ul className="rows">
      {latches.map((latch) => (
        <li key={`${latch.target} ${latch.agent} ${latch.cause}`}>
          <div className="grow">
            <Badge look={latch.level === "pause" ? ["warn", "pause"] : ["stopped", "stop"]}>{latch.level}</Badge>{" "}
            <code>{latch.target}</code>{" "}
            <span className="muted">
              {isLabelTarget(latch.target) && `for ${latch.agent ? `the agent ${latch.agent}` : "every agent"}, `}
              by {latch.by ?? latch.cause}, <Ago at={latch.at} />
            </span>
            <p>{latch.reason}</p>
            {isLabelTarget(latch.target) && <LabelRuns latch={latch} />}
          </div>
          <Reset selector={latch} />
        </li>
      ))}
    </ul>
  );
}

/** The latches that affect `selector`, and what has confirmed a stop of it. */
export function Latches({ selector, latches }: { selector: Selector; latches: readonly Latch[] }) {
  const stop = latches.find(
    ({ target, level, cause }) => target === selector.target && level !== "pause" && cause === "operator",
  );
  const confirmations = useConfirmations(stop);
  if (latches.length === 0) return null;
  return (
    <section className="stack tight">
      <h3>Stops and pauses</h3>
      <LatchList latches={latches} />
      {confirmations && <Confirmed runs={confirmations.runs} />}
    </section>
  );
}
