import { InputError, messageOf } from "../errors.js";
import { decide } from "../operations/decisions.js";
import { liveRuns } from "../operations/live-runs.js";
import { actOf } from "../operations/operator.js";
import { parseJson } from "../text/json.js";
import { printable } from "../text/printable.js";
import type { Command } from "./definition.js";
import { ledgerCommand } from "./operator-options.js";
import { print, tell } from "./output.js";
import { reach } from "./views/format.js";
import { reviewText } from "./views/review.js";

const ARGS_FLAG = {
  args: {
    type: "string",
    value: "JSON",
    about: "Run the call with these arguments in the place of its own. Give all of them",
  },
} as const;

function argsIn(json: string | undefined): unknown {
  try {
    return json === undefined ? undefined : parseJson(json);
  } catch (error) {
    throw new InputError(
      `--args is not valid JSON: ${printable(messageOf(error))}. Write it like this: --args '{"cents": 500}'`,
    );
  }
}

/** The `approve` or the `reject` command. */
export function decideCommand(verb: "approve" | "reject", about: string): Command {
  const approve = verb === "approve";
  return ledgerCommand({
    usage: `${verb} ID [--note N] [--by NAME]${approve ? " [--args JSON]" : ""}`,
    about,
    options: {
      note: { type: "string", value: "N", about: approve ? "A reason to keep in the log" : "What the model is told" },
      by: { type: "string", value: "NAME", about: "The person who decided, if that is not you" },
      ...(approve ? ARGS_FLAG : ({} as typeof ARGS_FLAG)),
    },
    arity: [1, 1],
    run: (ledger, { values: { note, by, args }, positionals: [id = ""] }) =>
      decide(ledger, { id, approve, decidedBy: by, args: argsIn(args), ...actOf(verb, note) }),
    async show(review, ledger) {
      const reached = await liveRuns(ledger, { target: `thread:${review.thread}`, agent: review.agent });
      print(reviewText(review));
      if (review.on) print(`${approve ? "Approved: its result is released" : "Rejected: its result is withheld"}.`);
      else if (review.editedArgs !== undefined)
        print("Approved: the call may run once, with the edited arguments, if the rules allow them.");
      else print(approve ? "Approved: exactly this action may run, once." : "Rejected: the action will not run.");
      print(reach({ ledger: ledger.where, reached }));
      if (reached.length === 0) tell("The agent learns of it when its thread is resumed.");
    },
  });
}
