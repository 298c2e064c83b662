import { durationOf } from "../../operations/durations.js";
import { grant } from "../../operations/grants.js";
import { actOf } from "../../operations/operator.js";
import { formatDuration } from "../../text/duration.js";
import { printable } from "../../text/printable.js";
import { defineCommand } from "../command.js";
import { AGENT_FLAG, JSON_FLAG, REASON_FLAG, withLedger } from "../operator-options.js";
import { print, printJson } from "../output.js";
import { reach } from "../views/format.js";
import { toolWords, warnIfUnknown } from "../views/grants.js";
import { describeGrantee, printHolds } from "../views/holds.js";

export default defineCommand({
  usage: "grant AGENT|label:KEY=VALUE [TOOL…] [--expires D]",
  about: `A TOOL is a name or a glob, of tools or models. With none, it grants them all.
A grant never goes beyond what the agent's policy allows.`,
  options: {
    expires: { type: "string", value: "D", about: "Refuse them again after this long, such as 2h" },
    ...REASON_FLAG,
    ...AGENT_FLAG,
    ...JSON_FLAG,
  },
  arity: [1, Infinity],
  async run({ values, positionals: [agent = "", ...tools] }) {
    const act = actOf("grant", values.reason);
    const expires = durationOf("--expires", values.expires);
    const done = await withLedger((ledger) => grant(ledger, { agent, within: values.agent, tools, expires, ...act }));
    if (values.json) printJson(done);
    else {
      const term = expires === undefined ? "" : ` for ${formatDuration(expires)}`;
      print(`Granted ${toolWords(done)} to ${printable(describeGrantee(done))}${term}, as far as its policy allows.`);
      if (expires !== undefined)
        print("After that it is refused, even where the policy allows it, until the next grant.");
      print(reach(done));
      printHolds(done.holds);
    }
    warnIfUnknown(done);
  },
});
