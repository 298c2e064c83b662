import type { Review } from "../../ledger/entities.js";
import { printable } from "../../text/printable.js";
import { printableJson } from "../../text/printable-json.js";
import { paint } from "../output.js";
import { ago, roughly } from "./words.js";

/** The whole action, as it will run: nothing is cut short, and nothing in it can redraw the terminal. */
export function reviewText(review: Review): string {
  const { id, state, scope, name, node, agent, thread, run, reason, rule, by, note } = review;
  const open = state === "pending" || state === "approved";
  const when = open ? `expires in ${roughly(review.expires - Date.now())}` : `opened ${ago(review.at)}`;
  const facts = [
    ["action", `${scope} ${name}${node ? `, in node ${node}` : ""}`],
    ["from", `agent ${agent}, thread ${thread}, run ${run}`],
    ["why", `${reason}${rule ? ` [${rule}]` : ""}`],
    ["decided", by && `by ${by}${note ? `: ${note}` : ""}`],
  ].flatMap(([label = "", text]) => (text ? `  ${label.padEnd(9)}${printable(text)}` : []));
  const args = printableJson(review.args, 2).replaceAll("\n", `\n${" ".repeat(11)}`);
  return [`${paint("bold", printable(id))}  ${state}, ${when}`, ...facts, `  args     ${args}`].join("\n");
}
