import { forget } from "../../operations/decisions.js";
import { actOf } from "../../operations/operator.js";
import { printable } from "../../text/printable.js";
import { ledgerCommand, REASON_FLAG } from "../operator-options.js";
import { print } from "../output.js";

export default ledgerCommand({
  usage: "forget ID [--reason R]",
  about: "killcord no longer reuses that decision. The review stays in the log.",
  options: REASON_FLAG,
  arity: [1, 1],
  run: (ledger, { values, positionals: [id = ""] }) => forget(ledger, { id, ...actOf("forget", values.reason) }),
  show({ approved, name, id }, { where }) {
    print(printable(`Ledger ${where}: forgot the ${approved ? "approval" : "rejection"} of ${name} in review ${id}.`));
  },
});
