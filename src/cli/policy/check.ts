// `killcord policy check`.
import type { CompiledPolicy } from "../../policy/compiled.js";
import { holesIn } from "../../policy/holes.js";
import { loadPolicy } from "../../policy/load.js";
import type { BudgetTerms } from "../../policy/policy.js";
import { policyWarnings } from "../../policy/warnings.js";
import { formatAmount } from "../../text/amount.js";
import { formatDuration } from "../../text/duration.js";
import { printable } from "../../text/printable.js";
import { print, printJson, tell, warn } from "../output.js";
import { table } from "../table.js";
import { count } from "../views/format.js";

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

/** It leaves out the alerts and exporters, whose addresses and secrets may be written in the file. */
function summaryOf(policy: CompiledPolicy) {
  const { rules, budgets, effects } = policy.document;
  const { path, version, agent, mode } = policy;
  return {
    ...{ path, version, agent, mode },
    rules: rules.map(({ id, kind, names, scopes, on, when, check }) => ({
      ...{ id, kind, names, scopes, on },
      when: when?.source,
      check: check?.type,
      predicate: check?.type === "predicate" ? `${check.name}@${check.version}` : undefined,
    })),
    budgets: budgets.map(({ terms }) => terms),
    effects: effects.map(({ tools, key, per, window }) => ({ tools, key: key?.source, per, window })),
    warnings: [...policyWarnings(policy), ...holesIn(policy).map(({ detail }) => detail)],
  };
}

export function check(file: string | undefined, json: boolean) {
  const summary = summaryOf(loadPolicy(file));
  if (json) return printJson(summary);
  const { path = "", agent, version, rules, budgets, effects, warnings } = summary;
  const parts = [count(rules.length, "rule"), count(budgets.length, "budget"), count(effects.length, "effect")];
  print(printable(`${path} is valid: agent ${agent}, version ${version}, ${parts.join(", ")}.`));
  const ruleRows = rules.map(({ id, kind, names, on, when, check, predicate }) => [
    id,
    `${kind} ${on ? "results of " : ""}${names.join(", ")}`,
    [when, predicate ?? (check && `(${check})`)].filter(Boolean).join(" and "),
  ]);
  if (rules.length > 0) print(`\n${table(ruleRows, ["RULE", "DOES", "WHEN"])}`);
  const budgetRows = budgets.map((terms) => [terms.id, limitOf(terms), terms.then]);
  if (budgets.length > 0) print(`\n${table(budgetRows, ["BUDGET", "LIMIT", "THEN"])}`);
  tell();
  warnings.forEach(warn);
  tell("To check that it works: killcord drill");
}
