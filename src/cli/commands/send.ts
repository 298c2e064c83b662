import { InputError } from "../../errors.js";
import { Dispatcher } from "../../exporters/dispatcher.js";
import { loadPolicy } from "../../policy/load.js";
import { printable } from "../../text/printable.js";
import { defineCommand, EXIT } from "../command.js";
import { JSON_FLAG, withLedger } from "../operator-options.js";
import { print, printJson, tell } from "../output.js";
import { table } from "../table.js";

const RETRY_FOR = 30_000;

export default defineCommand({
  usage: "send [--policy F] [--agent A]",
  about: `A running agent, supervisor or server sends these by itself. Use this command when none of them is running.
It retries for 30 seconds, and exits 1 if something could not be sent.`,
  options: {
    policy: { type: "string", value: "F", about: "The policy. Default: ./killcord.yaml" },
    agent: { type: "string", value: "A", about: "The agent's name. Default: the policy's" },
    ...JSON_FLAG,
  },
  arity: [0, 0],
  run: ({ values }) =>
    withLedger(async (ledger) => {
      const { sinks, path, agent: named } = loadPolicy(values.policy);
      if (sinks.length === 0)
        throw new InputError(`${printable(path ?? "The policy")} has no alerts, otel or langfuse.`);
      const agent = values.agent ?? named;
      // Looking at runs ends those whose process has died.
      await ledger.runs({ agent, limit: 1 });
      const warn = (text: string) => tell(printable(text));
      const dispatcher = new Dispatcher({ ledger, sinks, agent, env: process.env, warn });
      dispatcher.faults.forEach(warn);
      const tallies = await dispatcher.close({ timeout: RETRY_FOR, retries: true });
      if (values.json) printJson(tallies.map(({ name, ...tally }) => ({ id: name, ...tally })));
      else if (tallies.length > 0) {
        const rows = tallies.map(({ name, sent, waiting, dropped }) => [name, ...[sent, waiting, dropped].map(String)]);
        print(table(rows, ["TO", "SENT", "WAITING", "GIVEN UP"]));
      }
      const failed = dispatcher.faults.length > 0 || tallies.some(({ failure, waiting }) => failure || waiting > 0);
      return failed ? EXIT.failed : EXIT.fine;
    }),
});
