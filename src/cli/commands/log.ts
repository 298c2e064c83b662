import { InputError } from "../../errors.js";
import type { Selector } from "../../ledger/entities.js";
import type { Ledger } from "../../ledger/ledger.js";
import { momentOf } from "../../operations/durations.js";
import { Log, type LogEntry } from "../../operations/log.js";
import { verify } from "../../operations/verify.js";
import { printable } from "../../text/printable.js";
import { printableJson } from "../../text/printable-json.js";
import { defineCommand, EXIT } from "../command.js";
import { AGENT_FLAG, filterOf, JSON_FLAG, withLedger } from "../operator-options.js";
import { outputClosed, print, printJson, tell } from "../output.js";
import { table } from "../table.js";
import { count } from "../views/format.js";
import { logLines } from "../views/log.js";

async function printVerified(ledger: Ledger, selector: Partial<Selector>, json: boolean | undefined): Promise<number> {
  const found = await verify(ledger, selector);
  const { runs, records, faults } = found;
  const checked = `${count(records, "record")} of ${count(runs, "run")} in ${printable(ledger.where)}`;
  if (json) printJson(found);
  else if (faults.length === 0) print(`Intact: checked ${checked}.`);
  else
    print(`${table(faults.map(({ run, fault }) => [run, fault]))}\n${count(faults.length, "fault")} among ${checked}.`);
  return faults.length === 0 ? EXIT.fine : EXIT.failed;
}

function printEntries(entries: readonly LogEntry[], json: boolean | undefined): void {
  const lines = json ? entries.map((entry) => printableJson(entry)) : logLines(entries);
  if (lines.length > 0) print(lines.join("\n"));
}

export default defineCommand({
  usage: "log [TARGET] [--since D] [--tool T] [--refused] [--follow] [--verify]",
  about: "Arguments and results appear only if the policy's capture setting keeps them. Times are local.",
  options: {
    since: { type: "string", value: "D", about: "Only the last D, such as 2h, or only since a date" },
    tool: { type: "string", value: "T", about: "Only this tool or model" },
    refused: { type: "boolean", about: "Only what was denied, held or halted" },
    limit: { type: "string", short: "n", value: "N", about: "How many of the last records. Default: 1000" },
    follow: { type: "boolean", short: "f", about: "Keep printing new entries. With --json, an object a line" },
    verify: { type: "boolean", about: "Check the hash chains, and exit 1 on an edit or a gap" },
    ...AGENT_FLAG,
    ...JSON_FLAG,
  },
  arity: [0, 1],
  async run({ values, positionals: [typed] }) {
    const { tool, refused, follow, json } = values;
    const since = momentOf("--since", values.since);
    const limit = values.limit === undefined ? undefined : Number(values.limit);
    if (values.verify && [since, tool, refused, follow, limit].some((value) => value !== undefined)) {
      throw new InputError("--verify checks whole runs, so it takes a TARGET and no other filter.");
    }
    return withLedger(async (ledger) => {
      const selector = await filterOf(ledger, typed, values.agent);
      if (values.verify) return printVerified(ledger, selector, json);
      const log = new Log(ledger, { ...selector, since, tool, refused, limit });
      const past = await log.past();
      if (json && !follow) printJson(past);
      else printEntries(past, json);
      if (log.truncated) tell("Older records are left out. Raise --limit to see them.");
      if (past.length === 0 && !json) tell(`No such records in ${printable(ledger.where)}${follow ? " yet" : ""}.`);
      if (follow) for await (const entries of log.follow(outputClosed)) printEntries(entries, json);
    });
  },
});
