import { InputError } from "../../errors.js";
import { actOf } from "../../operations/operator.js";
import { resolveTarget } from "../../operations/target.js";
import { topup } from "../../operations/topup.js";
import { formatAmount } from "../../text/amount.js";
import { printable } from "../../text/printable.js";
import { AGENT_FLAG, ledgerCommand, REASON_FLAG } from "../operator-options.js";
import { print } from "../output.js";
import { reach } from "../views/format.js";
import { printHolds, spending } from "../views/holds.js";

export default ledgerCommand({
  usage: "topup BUDGET AMOUNT [--for TARGET] [--by VALUE]",
  about: `BUDGET is an id that "killcord status" shows. AMOUNT has the budget's own unit: dollars for usd, a duration for time.
A run that this budget paused continues. A top-up lifts no other stop and gives back no revoked tool.`,
  options: {
    usd: { type: "string", value: "N", about: "In place of BUDGET AMOUNT: add this to a run's --usd" },
    tokens: { type: "string", value: "N", about: "In place of BUDGET AMOUNT: add this to a run's --tokens" },
    for: { type: "string", value: "TARGET", about: "Which run's, thread's or agent's total" },
    by: { type: "string", value: "VALUE", about: "For a budget with `by`, the value whose limit to raise" },
    ...REASON_FLAG,
    ...AGENT_FLAG,
  },
  arity: [0, 2],
  async run(ledger, { values, positionals }) {
    const flags = (["usd", "tokens"] as const).flatMap((flag) => (values[flag] ? [`--${flag}`, values[flag]] : []));
    const [budget, amount, extra] = [...flags, ...positionals];
    if (budget === undefined || amount === undefined || extra !== undefined) {
      throw new InputError(
        'Give one budget and one amount, as in "killcord topup refunds 400" or "killcord topup --usd 5".',
      );
    }
    const act = actOf("topup", values.reason);
    const typed = values.for ?? (values.agent === undefined ? undefined : `agent:${values.agent}`);
    const selector = typed === undefined ? undefined : await resolveTarget(ledger, typed, { agent: values.agent });
    return topup(ledger, { budget, amount, selector, group: values.by, ...act });
  },
  show(done) {
    const { total } = done;
    const whose = `${total.budget} for ${total.target}${total.group ? ` (${total.group})` : ""}`;
    print(`Raised ${printable(whose)} by ${formatAmount(total.measure, done.amount)}: ${spending(total)} is used.`);
    print(reach(done));
    printHolds(done.holds);
  },
});
