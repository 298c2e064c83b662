import { InputError } from "../../errors.js";
import { suggestion } from "../../policy/suggestion.js";
import { printable } from "../../text/printable.js";
import { defineCommand } from "../command.js";
import { FLAGS, type Flags } from "../policy/flags.js";

/** Each verb's flags, beside --json. One that a verb ignored could publish more widely than was meant. */
const VERBS = {
  check: ["policy"],
  test: ["policy", "name", "cases", "predicates", "history", "for", "node", "since", "runs"],
  push: ["policy", "name", "for", "node", "group", "base", "mandatory", "optional", "reason"],
  restore: ["mandatory", "reason"],
  assign: ["for", "node", "scope", "only", "position", "reason"],
  unassign: ["for", "node", "reason"],
  list: ["for"],
  show: [],
  log: [],
} satisfies Record<string, (keyof Flags)[]>;

function verbOf(typed: string, flags: Flags): keyof typeof VERBS {
  if (!Object.hasOwn(VERBS, typed)) {
    throw new InputError(`There is no "killcord policy ${printable(typed)}". ${suggestion(typed, Object.keys(VERBS))}`);
  }
  const verb = typed as keyof typeof VERBS;
  const taken: string[] = [...VERBS[verb], "json"];
  const [stray] = Object.entries(flags).find(([flag, value]) => value !== undefined && !taken.includes(flag)) ?? [];
  if (stray) throw new InputError(`killcord policy ${verb} takes no --${stray}. See: killcord policy --help`);
  return verb;
}

export default defineCommand({
  usage: `policy check [FILE]
policy test [FILE] [--name N] [--cases F | --history]
policy push [FILE] [--name N] [--for WHOM [--node N]] [--mandatory]
policy restore NAME@VERSION
policy assign NAME[@VERSION] --for WHOM [--node N] [--scope S] [--only GLOB]
policy unassign NAME --for WHOM [--node N]
policy list [--for WHOM]
policy show NAME[@VERSION]
policy log NAME`,
  about: `check lists the rules and budgets with their ids, and warns about gaps and about parts that do nothing.
A mistake is shown with its line, and the exit code is 2. Warnings leave it at 0.

test runs the cases beside the file, and exits 1 if one fails.

push stores the file in the ledger as a new version. Wherever the policy is assigned, it applies
from the next action. The agent's own file applies too, so a call must pass both.`,
  options: FLAGS,
  arity: [1, 2],
  async run({ values, positionals: [typed = "", subject = values.policy] }) {
    const verb = verbOf(typed, values);
    if (subject !== (values.policy ?? subject)) throw new InputError("Name one file: as FILE, or with --policy.");
    if (verb === "check") return (await import("../policy/check.js")).check(subject, values.json === true);
    if (verb === "test") return (await import("../policy/test.js")).test(subject, values);
    if (verb === "list" && subject) throw new InputError("killcord policy list takes no name. Try: --for agent:NAME");
    const verbs = await import("../policy/published.js");
    await (await import("../operator-options.js")).withLedger((ledger) => verbs[verb](ledger, subject, values));
  },
});
