import { Link } from "wouter";
import type { Latch, Selector } from "../../src/ledger/entities.js";
import { isLabelTarget } from "../../src/ledger/label-targets.js";
import { ledger, withQuery } from "../api/client.js";
import { useLedger } from "../api/queries.js";
import { Badge } from "./badge.js";
import { ConfirmButton, InstantButton } from "./buttons.js";
import { Confirmed, useConfirmations } from "./confirmations.js";
import { Field, Options } from "./field.js";
import { Icon } from "./icon.js";
import { Reason } from "./reason.js";
import { Ago } from "./time.js";

/** Stopping never asks. */
export function LatchButtons({ selector }: { selector: Selector }) {
  return (
    <div className="row">
      <InstantButton title="Wait at the next action" act={() => ledger("latch", { ...selector, level: "pause" })}>
        <Icon name="pause" />
        Pause
      </InstantButton>
      <InstantButton
        className="stop-line"
        title="Refuse the next action, and abort what is in flight"
        act={() => ledger("latch", { ...selector, level: "stop" })}
      >
        <Icon name="stop" />
        Stop
      </InstantButton>
      <InstantButton
        className="stop-line"
        title="Stop, and end the processes that a supervisor holds"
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
        This clears only the stops and pauses on <code>{target}</code>. It starts nothing and refunds nothing.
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

function LatchList({ latches }: { latches: readonly Latch[] }) {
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

const LEVELS = [
  ["stop", "Stop: refuse the next action, and abort what is in flight"],
  ["pause", "Pause: wait at the next action"],
] as const;

function latchLabel({ key = "", value, level, reason }: Readonly<Record<string, string>>) {
  const target = `label:${key.trim()}=${value}` as const;
  return ledger("latch", { target, level: level === "pause" ? level : "stop", reason: reason || undefined });
}

/** Every latch on a label, and the dialog that sets one. */
export function LabelLatches() {
  const all = useLedger("latches", { target: "all", limit: 10_000 }, { every: 5000 }).data;
  const latches = all?.filter(({ target }) => isLabelTarget(target)) ?? [];
  return (
    <section className="stack tight" aria-label="Stops on labels">
      <div className="row">
        <h2>Stops on labels</h2>
        <ConfirmButton label="Stop by label…" question="Stop the runs with a label" verb="Apply" act={latchLabel}>
          <p>This applies to every agent's runs with this label, including later runs, until you reset it.</p>
          <Field label="Label" hint="For example: customer">
            <input name="key" required pattern=".*\S.*" maxLength={200} autoComplete="off" />
          </Field>
          <Field label="Value" hint="For example: acme. It must match exactly.">
            <input name="value" required maxLength={512} autoComplete="off" />
          </Field>
          <Field label="Level">
            <select name="level">
              <Options of={LEVELS} />
            </select>
          </Field>
          <Field label="Reason (optional)">
            <input name="reason" maxLength={2000} autoComplete="off" />
          </Field>
        </ConfirmButton>
      </div>
      {latches.length > 0 && <LatchList latches={latches} />}
    </section>
  );
}
