import { InputError } from "../../errors.js";
import { durationOf } from "../../operations/durations.js";
import { SANDBOX_OPTIONS, sandboxSettings } from "../../supervisor/sandbox/flags.js";
import { printable } from "../../text/printable.js";
import { defineCommand } from "../command.js";
import { AT_LIMIT_OPTION, flagBudgets } from "../flag-budgets.js";
import { flagPrices, PRICE_OPTION } from "../flag-prices.js";
import { SUPERVISOR_FLAGS, supervisorSettings } from "../supervisor-options.js";

function leftoversOf(typed: string | undefined): "keep" | "end" | undefined {
  if (typed === undefined || typed === "keep" || typed === "end") return typed;
  throw new InputError(`--leftovers is "keep" or "end", not "${printable(typed)}".`);
}

export default defineCommand({
  usage: "run [options] -- COMMAND [ARGUMENT…]",
  about: `The command keeps its terminal, its pipes and its exit code. When killcord stops it, every process that it started ends too.
It exits with 3 if killcord stopped the command, and with 1 if a process survived that.`,
  options: {
    usd: { type: "string", value: "N", about: "Stop it when its model calls have cost this many dollars" },
    price: PRICE_OPTION,
    tokens: { type: "string", value: "N", about: "Stop it when its model calls have used this many tokens" },
    "at-limit": AT_LIMIT_OPTION,
    stall: { type: "string", value: "D", about: "Kill it after this long with no output and no action" },
    ...SUPERVISOR_FLAGS,
    leftovers: {
      type: "string",
      value: "keep|end",
      about: "What to do with processes that are still running when the command ends",
    },
    unattended: { type: "boolean", about: "Nobody is there to approve calls, so refuse them at once" },
    ...SANDBOX_OPTIONS,
  },
  async run({ values, positionals, rest }) {
    if (positionals.length > 0 && rest.length > 0) {
      throw new InputError(
        `"run" has no use for "${printable(positionals[0] ?? "")}" before the --. See: killcord run --help`,
      );
    }
    const command = [...positionals, ...rest];
    if (!command[0]) throw new InputError("Say what to run, as in: killcord run --timeout 10m -- node agent.js");
    const settings = {
      ...supervisorSettings(values),
      command,
      policy: values.policy,
      stall: durationOf("--stall", values.stall),
      budgets: flagBudgets(values),
      prices: flagPrices(values.price),
      leftovers: leftoversOf(values.leftovers),
      unattended: values.unattended ?? false,
      sandbox: sandboxSettings(values),
    };
    return (await import("../supervised-run.js")).runCommand(settings);
  },
});
