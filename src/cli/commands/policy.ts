import { InputError } from "../../errors.js";
import type { CompiledPolicy } from "../../policy/compiled.js";
import { doubtsAbout } from "../../policy/doubts.js";
import { loadPolicy } from "../../policy/load.js";
import type { BudgetTerms } from "../../policy/policy.js";
import { suggestion } from "../../policy/suggestion.js";
import { formatAmount } from "../../text/amount.js";
import { formatDuration } from "../../text/duration.js";
import { printable } from "../../text/printable.js";
import { defineCommand, EXIT } from "../command.js";
import { holesIn } from "../drill/holes.js";
import { paint, print, printJson, tell } from "../output.js";
import { table } from "../table.js";
import { count } from "../views/words.js";

function limitOf({ measure, limit, sum, tools, per, by, window }: BudgetTerms): string {
  const unit = measure === "usd" || measure === "time" ? "" : sum ? `of ${sum}` : measure;
  const span = typeof window === "number" ? `in ${formatDuration(window)}` : window && `a ${window}`;
  const parts = [
    formatAmount(measure, limit),
    unit,
    tools && `for ${tools.join(", ")}`,
    `per ${per}`,
    by && `by ${by}`,
  ];
  return [...parts, span].filter(Boolean).join(" ");
}

function reportOn(policy: CompiledPolicy) {
  const { digest, rules, budgets, effects, ...settings } = policy.document;
  return {
    path: policy.path,
    version: digest,
    ...settings,
    rules: rules.map((rule) => ({
      ...rule,
      when: rule.when?.source,
      check: rule.check?.type === "judge" ? { ...rule.check, about: rule.check.about?.source } : rule.check,
    })),
    budgets: budgets.map(({ terms }) => terms),
    effects: effects.map((effect) => ({ ...effect, key: effect.key?.source })),
    warnings: [...doubtsAbout(policy), ...holesIn(policy).map(({ detail }) => detail)],
  };
}

function check(file: string | undefined, json: boolean): number {
  const report = reportOn(loadPolicy(file));
  if (json) {
    printJson(report);
    return EXIT.fine;
  }
  const { path = "", agent, version, rules, budgets, effects, warnings } = report;
  const parts = [count(rules.length, "rule"), count(budgets.length, "budget"), count(effects.length, "effect")];
  print(printable(`${path} is valid: agent ${agent}, version ${version}, ${parts.join(", ")}.`));
  const ruleRows = rules.map(({ id, kind, names, on, when, check }) => [
    id,
    `${kind} ${on ? "results of " : ""}${names.join(", ")}`,
    [when, check && (check.type === "predicate" ? `${check.name}@${check.version}` : `(${check.type})`)]
      .filter(Boolean)
      .join(" and "),
  ]);
  if (rules.length > 0) print(`\n${table(ruleRows, ["rule", "does", "when"])}`);
  const budgetRows = budgets.map((terms) => [terms.id, limitOf(terms), terms.then]);
  if (budgets.length > 0) print(`\n${table(budgetRows, ["budget", "limit", "then"])}`);
  tell();
  for (const warning of warnings) tell(`${paint("yellow", "Warning:", process.stderr)} ${printable(warning)}`);
  tell("To see each mechanism fire: killcord drill");
  return EXIT.fine;
}

const VERBS = { check };

export default defineCommand({
  usage: "policy check [FILE]",
  about: `It lists the rules and budgets with their ids, and warns of holes and of parts that do nothing.
A mistake is shown with its line, and the exit code is 2. Warnings leave it at 0.`,
  options: {
    policy: { type: "string", value: "F", about: "The same as FILE (default: ./killcord.yaml)" },
    json: { type: "boolean", about: "Print JSON" },
  },
  arity: [1, 2],
  async run({ values, positionals: [verb = "", file = values.policy] }) {
    if (Object.hasOwn(VERBS, verb)) return VERBS[verb as keyof typeof VERBS](file, values.json === true);
    if (verb === "test" || verb === "push") throw new InputError(`killcord policy ${verb} is not built yet.`);
    throw new InputError(`There is no "killcord policy ${printable(verb)}". ${suggestion(verb, Object.keys(VERBS))}`);
  },
});
