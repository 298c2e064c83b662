import { InputError } from "../../errors.js";
import { resolve } from "../../operations/decisions.js";
import { liveRuns } from "../../operations/live-runs.js";
import { actOf } from "../../operations/operator.js";
import { printable } from "../../text/printable.js";
import { ledgerCommand, REASON_FLAG } from "../operator-options.js";
import { print } from "../output.js";
import { reach } from "../views/format.js";

export default ledgerCommand({
  usage: "resolve ID --ran|--not-run",
  about: 'First check in the system that the tool changes. "killcord effects --unknown" lists the ids.',
  options: {
    ran: { type: "boolean", about: "It happened, so it must never run again" },
    "not-run": { type: "boolean", about: "It did not happen, so it may be tried again" },
    ...REASON_FLAG,
  },
  arity: [1, 1],
  run(ledger, { values, positionals: [id = ""] }) {
    const act = actOf("resolve", values.reason);
    const ran = values.ran ?? false;
    if (ran === (values["not-run"] ?? false)) throw new InputError("Give exactly one of --ran and --not-run.");
    return resolve(ledger, { id, ran, ...act });
  },
  async show({ id, tool, thread, agent }, ledger, { values }) {
    const reached = await liveRuns(ledger, { target: `thread:${thread}`, agent });
    const verdict = values.ran ? "ran, and will not run again" : "did not run, and may be tried again";
    print(printable(`Recorded that ${tool} (${id}) ${verdict}.`));
    print(reach({ ledger: ledger.where, reached }));
  },
});
