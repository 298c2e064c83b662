import type { Pruned } from "../../ledger/retention.js";
import { actOf } from "../../operations/operator.js";
import { prune, retentionOf } from "../../operations/prune.js";
import { printable } from "../../text/printable.js";
import { ledgerCommand, REASON_FLAG } from "../operator-options.js";
import { print, tell } from "../output.js";
import { count } from "../views/format.js";

const BETWEEN_REPORTS = 5000;

const describe = ({ runs, records, contents }: Pruned): string =>
  `${count(runs, "run")}, ${count(records, "record")} and ${count(contents, "piece")} of content`;

export default ledgerCommand({
  usage: "prune [--content D] [--runs D]",
  about: `You cannot undo this. Pruning refunds no budget, lifts no stop and lets no effect run again.
"killcord serve --keep-content D --keep-runs D" does the same every hour.`,
  options: {
    content: { type: "string", value: "D", about: "Remove content older than this, such as 30d" },
    runs: { type: "string", value: "D", about: "Remove runs that ended longer ago than this, with their records" },
    ...REASON_FLAG,
  },
  arity: [0, 0],
  run(ledger, { values }) {
    let reported = performance.now();
    const onStep = (sofar: Pruned) => {
      if (performance.now() - reported < BETWEEN_REPORTS) return;
      reported = performance.now();
      tell(`So far: ${describe(sofar)}.`);
    };
    return prune(ledger, { ...actOf("prune", values.reason), ...retentionOf(values, "--") }, { onStep });
  },
  show: (pruned, { where }) => print(`Removed ${describe(pruned)} from ${printable(where)}.`),
});
