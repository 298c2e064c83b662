import type { Review } from "../../ledger/entities.js";
import type { LikeDecision } from "../../ledger/memory.js";
import { stringifyJson } from "../../text/json.js";
import { printable } from "../../text/printable.js";
import { printableJson } from "../../text/printable-json.js";
import { paint } from "../output.js";
import { ago, roughly } from "./format.js";

export function briefly(args: unknown): string {
  const json = stringifyJson(args) ?? "";
  return json.length > 100 ? `${json.slice(0, 99)}…` : json;
}

function likeText({ approved, by, at, note, likeness, args }: LikeDecision): string {
  const what = likeness === "same" ? "the same" : briefly(args);
  return `${by} ${approved ? "approved" : "rejected"} ${what}, ${ago(at)}${note ? `: ${note}` : ""}`;
}

/** The whole action, as it will run: nothing is cut short, and nothing in it can redraw the terminal. */
export function reviewText(review: Review & { readonly like?: readonly LikeDecision[] }): string {
  const { id, state, scope, name, node, agent, thread, run, reason, rule, by, note, precedent, like = [] } = review;
  const open = state === "pending" || state === "approved";
  const when = open ? `expires in ${roughly(review.expires - Date.now())}` : `opened ${ago(review.at)}`;
  const facts = [
    ["action", `${scope} ${name}${node ? `, in node ${node}` : ""}`],
    ["held", review.on && "only its result: the call itself has already run"],
    ["from", `agent ${agent}, thread ${thread}, run ${run}`],
    [
      "labels",
      Object.entries(review.labels)
        .map(([key, value]) => `${key}=${value}`)
        .join(", "),
    ],
    ["why", `${reason}${rule ? ` [${rule}]` : ""}`],
    [
      "decided",
      precedent
        ? `by memory, like review ${precedent}`
        : by && `by ${by}${review.via ? `, through ${review.via}` : ""}${note ? `: ${note}` : ""}`,
    ],
    ["void", review.voidReason],
    ...like.map((decision, at) => [at === 0 ? "before" : "", likeText(decision)]),
  ].flatMap(([label = "", text]) => (text ? `  ${label.padEnd(9)}${printable(text)}` : []));
  const block = (label: string, json: unknown) =>
    `  ${label.padEnd(9)}${printableJson(json, 2).replaceAll("\n", `\n${" ".repeat(11)}`)}`;
  const edited = review.editedArgs === undefined ? [] : [block("edited", review.editedArgs)];
  return [`${paint("bold", printable(id))}  ${state}, ${when}`, ...facts, block("args", review.args), ...edited].join(
    "\n",
  );
}
