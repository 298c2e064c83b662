import { actOf } from "../../operations/operator.js";
import { resolveTarget } from "../../operations/target.js";
import { printable } from "../../text/printable.js";
import { AGENT_FLAG, ledgerCommand, REASON_FLAG } from "../operator-options.js";
import { print } from "../output.js";
import { count } from "../views/format.js";
import { unconfirmedTable } from "../views/unconfirmed.js";

export default ledgerCommand({
  usage: "dismiss TARGET|all [--reason R]",
  about: `First check on the run's own machine that the run has ended. "killcord status" lists the runs that have not confirmed.
This ends no process and lifts no stop. A supervised command that reports again goes back on the list.`,
  options: { ...REASON_FLAG, ...AGENT_FLAG },
  arity: [1, 1],
  async run(ledger, { values, positionals: [typed = ""] }) {
    const act = actOf("dismiss", values.reason);
    return ledger.dismiss({ ...(await resolveTarget(ledger, typed, { agent: values.agent })), ...act });
  },
  show(runs, { where }) {
    print(`Ledger ${printable(where)}: dismissed ${count(runs.length, "run")}.`);
    if (runs.length > 0) print(unconfirmedTable(runs));
  },
});
