import { decide } from "../operations/decisions.js";
import { liveRuns } from "../operations/live-runs.js";
import { actOf } from "../operations/operator.js";
import type { Command } from "./definition.js";
import { ledgerCommand } from "./operator-options.js";
import { print, tell } from "./output.js";
import { reach } from "./views/format.js";
import { reviewText } from "./views/review.js";

/** The `approve` or the `reject` command. */
export function decideCommand(verb: "approve" | "reject", about: string): Command {
  const approve = verb === "approve";
  return ledgerCommand({
    usage: `${verb} ID [--note N]`,
    about,
    options: {
      note: { type: "string", value: "N", about: approve ? "A reason to keep in the log" : "What the model is told" },
    },
    arity: [1, 1],
    run: (ledger, { values, positionals: [id = ""] }) => decide(ledger, { id, approve, ...actOf(verb, values.note) }),
    async show(review, ledger) {
      const reached = await liveRuns(ledger, { target: `thread:${review.thread}`, agent: review.agent });
      print(reviewText(review));
      if (review.on) print(`${approve ? "Approved: its result is released" : "Rejected: its result is withheld"}.`);
      else print(approve ? "Approved: exactly this action may run, once." : "Rejected: the action will not run.");
      print(reach({ ledger: ledger.where, reached }));
      if (reached.length === 0) tell("The agent learns of it when its thread is resumed.");
    },
  });
}
