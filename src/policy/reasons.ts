// What the model reads when a rule refuses it. These quote the policy, and never an argument.
import { printable } from "../text/printable.js";
import type { Rule } from "./format/rules.js";

const MOST_OFFERED = 12;

const clipped = (text: string, most: number) => (text.length > most ? `${text.slice(0, most)}…` : text);

/** The model chooses the name, so it can be anything. */
const named = (name: string) => printable(clipped(name, 80));

const conditionOf = (rule: Rule) => clipped(rule.when?.source ?? "", 300);

export function matched(rule: Rule, name: string): string {
  if (rule.reason) return rule.reason;
  const when = rule.when ? ` when ${conditionOf(rule)}` : "";
  if (rule.kind === "review") return `${named(name)} needs a person's approval${when}.`;
  if (rule.kind === "halt") return `${named(name)} is forbidden${when}, and trying it stops the work.`;
  return `${named(name)} is not allowed${when}. Do not repeat this call: go on without it, or tell the user.`;
}

export function broken(rule: Rule, name: string, why: string): string {
  return `${named(name)} cannot be checked against the rule ${rule.id}: ${why}. Correct that and try again.`;
}

export function unjudged(rule: Rule, name: string, why: string): string {
  return `${named(name)} did not run because the rule ${rule.id} could not be checked: ${why}.`;
}

/** Rules could have let it through, but their conditions did not hold. `why` is what broke one of them. */
export function unmet(rules: readonly Rule[], name: string, why?: string): string {
  const fault = why ? ` In this call ${why}.` : "";
  const own = rules.find((rule) => rule.kind === "allow" && rule.reason)?.reason;
  if (own) return own + fault;
  const ways = rules
    .slice(0, 3)
    .map((rule) => `${rule.kind === "review" ? "with a person's approval " : ""}when ${conditionOf(rule)}`);
  const next = why ? "Correct that and try again." : "Stay within that, or tell the user that you cannot do this.";
  return `${named(name)} is allowed only ${ways.join(", or ")}.${fault} ${next}`;
}

export function unlisted(name: string, offered: readonly string[]): string {
  const rest = offered.length > MOST_OFFERED ? ` and ${offered.length - MOST_OFFERED} more` : "";
  const instead =
    offered.length > 0
      ? `You may use ${offered.slice(0, MOST_OFFERED).join(", ")}${rest}. If none will do, tell the user.`
      : "No tool is allowed, so tell the user that you cannot do this.";
  return `No rule allows ${named(name)}. ${instead}`;
}
