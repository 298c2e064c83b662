import { useState } from "react";
import type { Rollbacks } from "../../src/server/routes/snapshots.js";
import { describeRollback } from "../../src/supervisor/workspace/describe.js";
import type { RollbackReport } from "../../src/supervisor/workspace/report.js";
import { shellWord } from "../../src/text/shell-word.js";
import { at, change, ledger } from "../api/client.js";
import { useAct, useGet } from "../api/queries.js";
import type { RunDetail } from "../api/shapes.js";
import { ActionButton, ConfirmButton } from "../parts/buttons.js";
import { Command } from "../parts/command.js";
import { ErrorNote } from "../parts/error-note.js";
import { Field } from "../parts/field.js";
import { count, moment } from "../parts/format.js";
import { Value } from "../parts/value.js";

const PATIENCE = 5 * 60_000;
const MAX_SHOWN = 5;

const FLAGS = {
  exact: "Also roll back what changed between the agent's calls",
  overwrite: "Also restore files that someone edited afterwards",
  force: "Also roll back changes that may not be this run's",
} as const;

type Flags = Partial<Record<keyof typeof FLAGS, boolean>>;
type Request = Flags & { readonly undo?: boolean; readonly to?: number; readonly paths?: readonly string[] };

/** Nothing changes until the operator has seen what would. Without a `label`, it only shows what was last done. */
function PreviewButton({ run, request, label }: { run: string; request: Request; label: string | undefined }) {
  const act = useAct((dryRun: boolean) =>
    change<RollbackReport>(at`runs/${run}/rollback`, { ...request, dryRun }, { patience: PATIENCE }),
  );
  const report = act.data;
  const changes = report ? report.restored.length + report.removed.length : 0;
  const inGit = report?.repositories.some(({ restored, branches }) => restored.length + branches.length > 0);
  return (
    <>
      {report && (
        <div role="status">
          <Value of={describeRollback(report).join("\n")} />
        </div>
      )}
      <ErrorNote error={act.error} />
      {report?.dryRun ? (
        <div className="row">
          <button type="button" onClick={act.reset}>
            Cancel
          </button>
          <ActionButton className="primary" disabled={changes === 0 && !inGit} onClick={() => act.mutate(false)}>
            {report.undo ? "Undo the rollback of" : "Roll back"}{" "}
            {[changes > 0 || !inGit ? count(changes, "path") : [], inGit ? "git" : []].flat().join(" and ")}
          </ActionButton>
        </div>
      ) : (
        label && (
          <div className="row">
            <ActionButton disabled={act.isPending} onClick={() => act.mutate(true)}>
              {label}
            </ActionButton>
          </div>
        )
      )}
    </>
  );
}

/** Snapshots stay on the machine that took them. */
function OnItsMachine({ run, undo }: { run: RunDetail; undo?: boolean }) {
  return (
    <>
      <p className="muted">
        This server does not have the run's snapshots. To {undo ? "undo the rollback" : "roll back"}, run this on{" "}
        {run.process?.host ?? "its machine"}:
      </p>
      <Command text={`killcord rollback ${shellWord(run.id)}${undo ? " --undo" : ""}`} />
    </>
  );
}

/** The order goes through the ledger, so it reaches a supervisor on any machine. */
function KillAndRollBack({ run: { id, latches } }: { run: RunDetail }) {
  if (latches.some(({ level }) => level === "kill"))
    return <p className="muted">You can roll back the run's files once it has ended.</p>;
  return (
    <div className="row">
      <ConfirmButton
        label="Kill and roll back…"
        className="stop-line"
        question="Kill this run and roll back its files?"
        verb="Kill and roll back"
        act={() => ledger("latch", { target: `run:${id}`, level: "kill", order: { rollback: true } })}
      >
        <p>The supervisor ends the run's processes, and then restores the files that the agent changed.</p>
        <p>There is no preview, but the rollback can be undone.</p>
      </ConfirmButton>
    </div>
  );
}

export function Rollback({ run, to }: { run: RunDetail; to?: number }) {
  const [flags, setFlags] = useState<Flags>({});
  const [typed, setTyped] = useState("");
  if (run.state === "running" && run.door === "supervisor") return <KillAndRollBack run={run} />;
  if (!run.snapshot) return <OnItsMachine run={run} />;
  const paths = typed.split("\n").flatMap((line) => line.trim() || []);
  const request = { ...flags, to, paths };
  return (
    <>
      <details>
        <summary>Rollback options</summary>
        <div className="stack tight">
          {(Object.keys(FLAGS) as (keyof Flags)[]).map((flag) => (
            <label key={flag} className="check">
              <input type="checkbox" onChange={({ target }) => setFlags({ ...flags, [flag]: target.checked })} />
              <span>
                {FLAGS[flag]} (<code>--{flag}</code>)
              </span>
            </label>
          ))}
          <Field label="Only these paths" hint="Give one file or folder on each line. Git is then left as it is.">
            <textarea rows={2} onChange={({ target }) => setTyped(target.value)} />
          </Field>
        </div>
      </details>
      {/* A preview holds only for the request that it was made for. */}
      <PreviewButton
        key={JSON.stringify(request)}
        {...{ run: run.id, request }}
        label={to === undefined ? "Roll back…" : `Roll back to ${to}…`}
      />
    </>
  );
}

/** Who rolled the run back and when, wherever they did it, and the way to undo that. */
export function RollbackHistory({ run }: { run: RunDetail }) {
  const { items = [], state = "none" } =
    useGet<Rollbacks>(at`runs/${run.id}/rollbacks`, {}, { every: 5000 }).data ?? {};
  if (items.length === 0 && state === "none") return null;
  const title = { none: "No rollback is in effect", "rolled-back": "Rolled back", "cut-short": "Partly rolled back" };
  return (
    <section className="card stack tight" aria-label="Rollbacks">
      <h3>{title[state]}</h3>
      {items.slice(0, MAX_SHOWN).map(({ at, by, reason }) => (
        <p key={`${at} ${reason}`}>
          <strong>{by}</strong>, {moment(at)}: {reason}
        </p>
      ))}
      {run.snapshot ? (
        <PreviewButton
          key={items.find(({ undo }) => !undo)?.at}
          {...{ run: run.id, request: { undo: true } }}
          label={state === "none" ? undefined : "Undo…"}
        />
      ) : (
        state !== "none" && <OnItsMachine run={run} undo />
      )}
    </section>
  );
}
