// Every stop or pause on a label, and the dialog that sets one.
import { isLabelTarget } from "../../src/ledger/label-targets.js";
import { ledger } from "../api/client.js";
import { useLedger } from "../api/queries.js";
import { ConfirmButton } from "../parts/buttons.js";
import { Field, Options } from "../parts/field.js";
import { LatchList } from "../parts/latches.js";

const LEVELS = [
  ["stop", "Stop: refuse the next action, and cancel the calls in progress"],
  ["pause", "Pause: wait before the next action"],
] as const;

/** A stop on a label that no run has stops nothing, so the usual slips in typing one are mended or refused. */
export function labelTarget(key: string, value: string) {
  const name = key.trim().replace(/^(label:|labels\.)/, "");
  if (name.includes("=")) throw new Error('Type only the label\'s name under "Label", and its value under "Value".');
  if (name === "" || value.trim() === "") throw new Error("Type a label and a value. They cannot be blank.");
  return `label:${name}=${value.trim()}` as const;
}

async function latchLabel({ key = "", value = "", level, reason }: Readonly<Record<string, string>>) {
  const target = labelTarget(key, value);
  return ledger("latch", { target, level: level === "pause" ? level : "stop", reason: reason?.trim() || undefined });
}

export function LabelLatches() {
  const all = useLedger("latches", { target: "all", limit: 10_000 }, { every: 5000 }).data;
  const latches = all?.filter(({ target }) => isLabelTarget(target)) ?? [];
  return (
    <section className="stack tight" aria-label="Stops on labels">
      <div className="row">
        <h2>Stops on labels</h2>
        <ConfirmButton label="Stop by label…" question="Stop the runs with a label" verb="Apply" act={latchLabel}>
          <p>This applies to the current and future runs of every agent that have this label, until you reset it.</p>
          <Field label="Label" hint="For example: customer">
            <input name="key" required maxLength={200} autoComplete="off" />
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
