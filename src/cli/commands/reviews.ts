import { withLikeDecisions } from "../../operations/decisions.js";
import { printable } from "../../text/printable.js";
import { AGENT_FLAG, filterOf, ledgerCommand } from "../operator-options.js";
import { print, tell } from "../output.js";
import { reviewText } from "../views/review.js";

export default ledgerCommand({
  usage: "reviews [TARGET] [--all]",
  about: "It shows each action whole, with the arguments that it will get. It lists the newest 1,000.",
  options: {
    all: { type: "boolean", about: "Also those that are decided, expired or void" },
    ...AGENT_FLAG,
  },
  arity: [0, 1],
  async run(ledger, { values, positionals: [typed] }) {
    const selector = await filterOf(ledger, typed, values.agent);
    return withLikeDecisions(ledger, await ledger.reviews({ ...selector, state: values.all ? undefined : "pending" }));
  },
  show(reviews, { where }) {
    if (reviews.length === 0) return tell(`Nothing waits for a review in ${printable(where)}.`);
    print(reviews.map(reviewText).join("\n\n"));
    const [first, second] = reviews.filter(({ state }) => state === "pending");
    const id = second ? "ID" : first?.id;
    if (id) tell(`\nNext: killcord approve ${id}, or killcord reject ${id} --note "why"`);
  },
});
