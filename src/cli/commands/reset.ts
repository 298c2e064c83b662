import { InputError } from "../../errors.js";
import type { Selector } from "../../ledger/entities.js";
import type { Ledger } from "../../ledger/ledger.js";
import { actOf } from "../../operations/operator.js";
import { reset } from "../../operations/reset.js";
import { resolveTarget, targetWords } from "../../operations/target.js";
import { printable } from "../../text/printable.js";
import { defineCommand, EXIT } from "../command.js";
import { confirm } from "../confirm.js";
import { AGENT_FLAG, JSON_FLAG, REASON_FLAG, withLedger } from "../operator-options.js";
import { print, printJson, tell } from "../output.js";
import { ago, reach } from "../views/format.js";
import { levelCell, printHolds, shortTable } from "../views/holds.js";

async function confirmed(ledger: Ledger, selector: Selector): Promise<boolean> {
  if (!process.stdin.isTTY) {
    throw new InputError(
      `A reset asks first, and there is no terminal. Run: killcord reset ${targetWords(selector)} --yes`,
    );
  }
  const own = (await ledger.latches(selector)).filter(({ target }) => target === selector.target);
  if (own.length > 0) tell(shortTable(own.map((latch) => [latch.level, ago(latch.at), latch.by, latch.reason])));
  return confirm(`Reset ${printable(selector.target)}?`);
}

export default defineCommand({
  usage: "reset TARGET|all [--yes] [--reason R]",
  about: `A reset lifts the pauses and stops that were set on the target itself, and clears its loop history.
It then lists what still blocks the target. It restarts no run and refunds no budget.`,
  options: { yes: { type: "boolean", short: "y", about: "Do not ask" }, ...REASON_FLAG, ...AGENT_FLAG, ...JSON_FLAG },
  arity: [1, 1],
  async run({ values, positionals: [typed = ""] }) {
    const act = actOf("reset", values.reason);
    return withLedger(async (ledger) => {
      const selector = await resolveTarget(ledger, typed, { agent: values.agent });
      if (!values.yes && !(await confirmed(ledger, selector))) {
        tell("Nothing was reset.");
        return EXIT.failed;
      }
      const done = await reset(ledger, selector, act);
      if (values.json) printJson(done);
      else {
        const lifted = done.cleared.map((latch) => [levelCell(latch), latch.reason]);
        print(`Reset ${printable(selector.target)}${lifted.length > 0 ? `, and lifted:\n${shortTable(lifted)}` : "."}`);
        print(reach(done));
        if (!printHolds(done.holds)) print("Nothing blocks it now.");
      }
    });
  },
});
