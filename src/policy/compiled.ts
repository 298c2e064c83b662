import { dirname } from "node:path";
import type { Decision, Objection, Scope } from "../decision.js";
import { fitsAnyGlob } from "../text/glob.js";
import type { RuleSubject } from "./async-checks.js";
import { budgetOf } from "./budget.js";
import { valueEvaluator } from "./cel/expression.js";
import type { BaseFolder } from "./cel/values.js";
import { type Document, digestOf } from "./format/document.js";
import type { Effect } from "./format/settings.js";
import type { EffectRule, Policy } from "./policy.js";
import { selfProtection } from "./protection/protection.js";
import * as reasons from "./reasons.js";
import { resultRuleFor } from "./result-rules.js";
import { RuleIndex } from "./rule-index.js";
import type { Subject } from "./subject.js";

function effectRuleOf({ key, per, window }: Effect, folder: BaseFolder): EffectRule {
  const identity = key ? valueEvaluator<unknown>(key, folder) : (subject: Subject) => ({ value: subject.args ?? {} });
  return { per, ...(window !== undefined && { window }), identity };
}

/** A policy, with the document that it was compiled from. Its methods work detached, as in `{ ...policy, agent }`. */
export class CompiledPolicy implements Policy {
  readonly version: string;
  readonly agent: string;
  readonly mode: Policy["mode"];
  readonly ledger: Policy["ledger"];
  readonly budgets: Policy["budgets"];
  readonly children: Policy["children"];
  readonly loops: Policy["loops"];
  readonly reviewExpires: number;
  readonly durableReviewExpires: number;
  readonly reviewRules: Policy["reviewRules"];
  readonly prices: Policy["prices"];
  readonly readsUser: boolean;
  readonly judgesFiles: boolean;
  readonly capture: Policy["capture"];
  readonly spans: Policy["spans"];
  readonly sinks: Policy["sinks"];
  readonly resultRules: Policy["resultRules"];
  readonly #callRules: RuleIndex;
  readonly #resultIndex: RuleIndex;
  readonly #protect: (subject: Subject) => Objection | undefined;
  readonly #effects: readonly (readonly [tools: readonly string[], rule: EffectRule])[];

  constructor(
    readonly document: Document,
    readonly path?: string,
  ) {
    const folder = path ? dirname(path) : { started: process.cwd() };
    this.version = document.digest;
    this.agent = document.agent;
    this.mode = document.mode;
    this.ledger = document.ledger;
    this.budgets = document.budgets.map((budget) => budgetOf(budget, folder));
    this.children = document.children;
    this.loops = document.loops || undefined;
    this.reviewExpires = document.reviewExpires;
    this.durableReviewExpires = document.durableReviewExpires;
    this.reviewRules = Object.fromEntries(
      document.rules
        .filter(({ kind, check }) => kind === "review" || check?.type === "predicate")
        .map(({ id, names, scopes, when, on, check }) => [id, digestOf({ names, scopes, when, on, check })]),
    );
    this.prices = document.prices;
    this.readsUser = [
      ...document.rules.flatMap(({ when, check }) => [when, check?.type === "judge" ? check.about : undefined]),
      ...document.budgets.flatMap((budget) => [budget.sum, budget.by, budget.when]),
      ...document.effects.map((effect) => effect.key),
    ].some((expression) => expression?.uses.includes("from_user"));
    this.judgesFiles = document.rules.some(({ when }) => when?.uses.includes("risky"));
    this.capture = document.capture;
    this.spans = document.spans;
    this.sinks = document.sinks;
    const onResults = document.rules.filter(({ on, kind }) => on && (kind !== "mask" || document.mode === "enforce"));
    const observed = document.mode === "observe";
    this.resultRules = onResults.map(({ id, names, scopes }) => ({ id, names, scopes, observed }));
    this.#resultIndex = new RuleIndex(onResults, folder);
    this.#callRules = new RuleIndex(
      document.rules.filter((rule) => !rule.on),
      folder,
    );
    this.#protect = selfProtection(path);
    this.#effects = document.effects.map((effect) => [effect.tools, effectRuleOf(effect, folder)]);
  }

  readonly judge = (subject: RuleSubject): Decision =>
    subject.on
      ? this.#resultIndex.judge(subject)
      : this.#callRules.judge(subject, this.#protect(subject) ?? this.#unheld(subject));

  #unheld({ unheld, scope, name, asTool }: Subject): Objection | undefined {
    const rule = unheld && this.resultRules.length > 0 ? resultRuleFor(this, scope, name, asTool) : undefined;
    return rule && { kind: "deny", cause: "unavailable", rule: rule.id, reason: reasons.unheld(rule, name) };
  }

  readonly mayAllow = (scope: Scope, name: string): boolean => this.#callRules.mayAllow(scope, name);

  /** An entry with the exact name wins over a glob. */
  readonly effectOf = (scope: Scope, name: string): EffectRule | undefined => {
    if (scope !== "tool" && scope !== "mcp") return undefined;
    const exact = this.#effects.find(([tools]) => tools.includes(name));
    return (exact ?? this.#effects.find(([tools]) => fitsAnyGlob(tools, name)))?.[1];
  };
}
