import type { Effect } from "../../ledger/entities.js";
import { MAX_LISTED } from "../../operations/target.js";
import { printable } from "../../text/printable.js";
import { defineCommand } from "../command.js";
import { AGENT_FLAG, filterOf, JSON_FLAG, withLedger } from "../operator-options.js";
import { print, printJson, tell } from "../output.js";
import { type Cell, table } from "../table.js";
import { timestamp } from "../views/format.js";

function row({ id, at, agent, thread, tool, state, abandoned }: Effect): Cell[] {
  const outcome: Cell = state === "unknown" ? { text: "outcome unknown", colour: "yellow" } : state;
  return [id, timestamp(at), agent, thread, tool, outcome, abandoned ? "on a branch that was rewound" : undefined];
}

export default defineCommand({
  usage: "effects [TARGET] [--unknown]",
  options: {
    unknown: { type: "boolean", about: "Only the calls whose outcome is unknown" },
    ...AGENT_FLAG,
    ...JSON_FLAG,
  },
  arity: [0, 1],
  run: ({ values, positionals: [typed] }) =>
    withLedger(async (ledger) => {
      const selector = await filterOf(ledger, typed, values.agent);
      const state = values.unknown ? "unknown" : undefined;
      const effects = await ledger.effects({ ...selector, state, limit: MAX_LISTED });
      if (values.json) printJson(effects);
      else if (effects.length === 0)
        tell(`No ${values.unknown ? "unknown " : ""}effects in ${printable(ledger.where)}.`);
      else {
        print(table(effects.map(row), ["ID", "BEGAN", "AGENT", "THREAD", "TOOL", "STATE", "NOTE"]));
        if (effects.some(({ state }) => state === "unknown")) {
          tell("\nFind out whether it happened, then: killcord resolve ID --ran|--not-run");
        }
      }
      if (effects.length === MAX_LISTED) tell(`These are the newest ${MAX_LISTED}. Give a TARGET to see older ones.`);
    }),
});
