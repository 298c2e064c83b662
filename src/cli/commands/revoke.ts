import { revoke } from "../../operations/grants.js";
import { actOf } from "../../operations/operator.js";
import { printable } from "../../text/printable.js";
import { shellWord } from "../../text/shell-word.js";
import { defineCommand } from "../command.js";
import { AGENT_FLAG, JSON_FLAG, REASON_FLAG, withLedger } from "../operator-options.js";
import { print, printJson, tell } from "../output.js";
import { reach } from "../views/format.js";
import { toolWords, warnIfUnknown } from "../views/grants.js";
import { describeGrantee, granteeWords } from "../views/holds.js";

export default defineCommand({
  usage: "revoke AGENT|label:KEY=VALUE [TOOL…] [--reason R]",
  about: "A TOOL is a name or a glob, of tools or models. With none, it takes them all. Only grant gives them back.",
  options: { ...REASON_FLAG, ...AGENT_FLAG, ...JSON_FLAG },
  arity: [1, Infinity],
  async run({ values, positionals: [agent = "", ...tools] }) {
    const done = await withLedger((ledger) =>
      revoke(ledger, { agent, within: values.agent, tools, ...actOf("revoke", values.reason) }),
    );
    if (values.json) printJson(done);
    else {
      print(`Revoked ${toolWords(done)} from ${printable(describeGrantee(done))}.\n${reach(done)}`);
      tell(`To give it back: killcord grant ${[granteeWords(done), ...tools.map(shellWord)].join(" ")}`);
    }
    warnIfUnknown(done);
  },
});
