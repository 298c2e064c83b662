import type { Ledger } from "../../ledger/ledger.js";
import { actOf, killCommand } from "../../operations/operator.js";
import { checkAgentFlag, targetWords } from "../../operations/target.js";
import { describeKill, formatEndedCount } from "../../supervisor/describe-end.js";
import { type KilledTree, type KillReport, kill } from "../../supervisor/kill.js";
import { formatProcessCount, formatProcesses } from "../../supervisor/process-summary.js";
import { printable } from "../../text/printable.js";
import { defineCommand, EXIT } from "../command.js";
import { print, printJson, tell } from "../output.js";
import { CHAIN_FLAG, GRACE_FLAG, graceOf } from "../supervisor-options.js";
import { reach } from "../views/format.js";
import { printUnconfirmed } from "../views/unconfirmed.js";
import { tellOfMissed } from "../views/unreached.js";

async function describeTree(tree: KilledTree, dryRun: boolean): Promise<string[]> {
  const { run, processes, incident, file, rollback, problem } = tree;
  if (incident) return describeKill({ incident, file });
  if (!dryRun) return [`Run ${run} holds this very process, so its supervisor is ending it.`];
  const files = rollback ? (await import("../../supervisor/workspace/describe.js")).describeRollback(rollback) : [];
  const would = `Would end ${formatProcessCount(processes.length)} of run ${run}: ${formatProcesses(processes, processes.length)}.`;
  return [would, ...files, ...(problem ? [printable(problem)] : [])];
}

async function describe(report: KillReport): Promise<void> {
  const { ledger, latches, reached, trees, remote, spared, dryRun } = report;
  for (const tree of trees) for (const line of await describeTree(tree, dryRun)) print(line);
  for (const { run, host, processes, verified, rolledBack } of remote) {
    print(printable(`Stopped run ${run}. Its supervisor on ${host} ended ${formatEndedCount(processes, verified)}`));
    if (rolledBack) print("Its files were rolled back.");
    if (rolledBack === false) print(printable(`Its files were NOT all rolled back. There: killcord rollback ${run}`));
  }
  for (const { run, why } of spared)
    print(`No process of run ${printable(run)} ${dryRun ? "would be" : "was"} ended here: ${why}`);
  if (trees.length + remote.length + spared.length === 0)
    print(`killcord found no process of ${printable(report.target)} to end here.`);
  if (ledger !== undefined) print(reach({ ledger, reached }, dryRun ? "would reach" : "reached"));
  printUnconfirmed(report.unconfirmed);
  if (dryRun) print("Nothing was changed.");
  else if (latches.length > 0) {
    tell(`To continue: ${latches.map((latch) => `killcord reset ${targetWords(latch)}`).join(" && ")}`);
  }
}

export default defineCommand({
  usage: "kill TARGET|all [--reason R] [--grace D] [--rollback] [--dry-run]",
  about: `It sends SIGTERM, then SIGINT, then SIGKILL to the whole tree, and checks that it is gone. Ctrl-C skips to SIGKILL.
It works even when the ledger does not. It exits with 1 if a supervised command may still be running, or a rollback left a file as it was.`,
  options: {
    reason: { type: "string", value: "R", about: "A reason to keep in the log" },
    ...GRACE_FLAG,
    rollback: { type: "boolean", about: "Then restore the folder" },
    "dry-run": {
      type: "boolean",
      about: "Show which processes would end and which files would be restored, and change nothing",
    },
    ...CHAIN_FLAG,
    agent: { type: "string", value: "A", about: "Only this agent's runs on a thread or with a label" },
    json: { type: "boolean", about: "Print JSON" },
  },
  arity: [1, 1],
  async run({ values, positionals: [target = ""] }) {
    const { reason, agent, rollback, chain } = values;
    const options = { reason, agent, rollback, chain, grace: graceOf(values.grace), dryRun: values["dry-run"] };
    // Here, since a kill whose target the ledger refuses goes on by the supervisors' own files.
    checkAgentFlag(target, agent);
    const act = actOf(killCommand(options), reason);
    const force = new AbortController();
    process.once("SIGINT", () => force.abort());
    let ledger: Ledger | undefined;
    // Loaded inside the kill, which goes on even if the database's driver does not load.
    const open = async () => {
      ledger = await (await import("../../ledger/open.js")).openLedger();
      return ledger;
    };
    const report = await kill(open, target, { ...options, ...act, force: force.signal });

    if (values.json) printJson(report);
    else await describe(report);
    for (const line of report.unrecorded) tell(`killcord: ${printable(line)}`);
    const reachedNothing = report.ledger !== undefined && report.reached.length + report.trees.length === 0;
    const missed = ledger && reachedNothing && (await tellOfMissed(ledger, "kill"));
    await ledger?.close().catch(() => {});
    if (missed && target === "last" && !report.dryRun) return EXIT.failed;
    const failed = report.trees.some(
      ({ incident }) => incident && (incident.survived || incident.rollback_requested !== incident.rollback_applied),
    );
    const nothingDone = report.ledger === undefined && report.trees.length === 0;
    const unconfirmed = !report.dryRun && report.spared.some(({ unconfirmed }) => unconfirmed);
    const unrestored = report.remote.some(({ rolledBack }) => rolledBack === false);
    return failed || unrestored || nothingDone || unconfirmed ? EXIT.failed : EXIT.fine;
  },
});
