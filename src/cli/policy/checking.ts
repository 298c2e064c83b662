// `killcord policy check`.
import type { CompiledPolicy } from "../../policy/compiled.js";
import { doubtsAbout } from "../../policy/doubts.js";
import { loadPolicy } from "../../policy/load.js";
import type { BudgetTerms } from "../../policy/policy.js";
import { formatAmount } from "../../text/amount.js";
import { formatDuration } from "../../text/duration.js";
import { printable } from "../../text/printable.js";
import { EXIT } from "../command.js";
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

export function check(file: string | undefined, json: boolean): number {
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
