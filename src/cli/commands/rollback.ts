import { InputError, messageOf } from "../../errors.js";
import { lastIsElsewhere, workingFolder } from "../../host/working-folder.js";
import type { Act } from "../../ledger/entities.js";
import { actOf } from "../../operations/operator.js";
import { describeRollback } from "../../supervisor/workspace/describe.js";
import { runMeant } from "../../supervisor/workspace/find-run.js";
import { readRecord } from "../../supervisor/workspace/records.js";
import { rollback } from "../../supervisor/workspace/rollback.js";
import { printable } from "../../text/printable.js";
import { defineCommand, EXIT } from "../command.js";
import { confirm } from "../confirm.js";
import { print, printJson, tell } from "../output.js";

async function mayGoAhead(target: string, run: string): Promise<boolean> {
  const elsewhere = target === "last" && lastIsElsewhere(readRecord(run, process.env)?.folder);
  if (!elsewhere) return true;
  if (process.stdin.isTTY) return confirm(`${elsewhere} Change the files there?`);
  throw new InputError(`${elsewhere} To change the files there, give its id, as in: killcord rollback ${run}`);
}

/** The files come back even if the ledger cannot be used. */
async function record(run: string, act: Act & { undo?: boolean }): Promise<void> {
  try {
    const { withLedger } = await import("../operator-options.js");
    await withLedger((ledger) => ledger.recordRollback({ run, ...act }));
  } catch (error) {
    tell(`killcord: The rollback goes ahead, but is not in the log. ${printable(messageOf(error))}`);
  }
}

export default defineCommand({
  usage:
    "rollback RUN [--to ID] [PATH…] [--dry-run] [--exact] [--force] [--overwrite] [--json]\nrollback RUN --undo [--dry-run] [--json]",
  about:
    "A rollback restores the files that the agent changed, and keeps your own edits. Give a PATH to restore only that. " +
    'RUN is an id, the start of one, or "last" for the newest run in this folder.',
  options: {
    to: { type: "string", value: "ID", about: "Go back to this snapshot. Default: 0, the start of the run" },
    "dry-run": { type: "boolean", about: "Only say what would change" },
    undo: { type: "boolean", about: "Reverse the rollback" },
    exact: { type: "boolean", about: "Also roll back what changed while no tool call was running" },
    force: { type: "boolean", about: "Also roll back changes that may not be this run's" },
    overwrite: {
      type: "boolean",
      about: "Also restore files that were edited after the run, or that conflict with your edits",
    },
    json: { type: "boolean", about: "Print the whole report as JSON" },
  },
  arity: [1, Number.POSITIVE_INFINITY],
  async run({ values, positionals: [target = "", ...paths] }) {
    const { "dry-run": dryRun, undo, force, overwrite, exact, to } = values;
    const act = dryRun ? undefined : actOf("rollback", undefined);
    const run = await runMeant(target);
    if (!dryRun && !(await mayGoAhead(target, run))) {
      tell("Nothing was changed.");
      return EXIT.failed;
    }
    const onBegin = act && (() => record(run, { ...act, undo }));
    const report = await rollback(run, {
      dryRun,
      undo,
      force,
      overwrite,
      exact,
      to,
      paths,
      cwd: workingFolder(),
      onBegin,
    });
    if (values.json) printJson(report);
    else print(describeRollback(report).join("\n"));
    return report.complete ? EXIT.fine : EXIT.failed;
  },
});
