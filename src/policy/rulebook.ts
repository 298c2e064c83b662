import type { Decision, Objection, Scope } from "../decision.js";
import { fitsGlob } from "../text/glob.js";
import { evaluator, failureOf } from "./cel/expression.js";
import { Broken } from "./cel/values.js";
import type { Rule } from "./format/rules.js";
import type { Subject } from "./policy.js";
import * as reasons from "./reasons.js";

/** What a denial names as its rule when no rule spoke of the tool. */
export const DEFAULT_DENY = "default-deny";

/** The model chooses names, so what is remembered about them is bounded. */
const MOST_NAMES = 4096;
const LONGEST_NAME = 256;

const PASS: Decision = { kind: "allow" };

class Failed {
  constructor(readonly reason: string) {}
}

interface Entry {
  readonly rule: Rule;
  readonly place: number;
  readonly test: (subject: Subject) => boolean | Broken | Failed;
}

/** The rules that cover one name in one scope, in the policy's order. */
type Page = Readonly<Record<Rule["kind"], readonly Entry[]>>;

function entryOf(rule: Rule, place: number, folder: string): Entry {
  if (!rule.when) return { rule, place, test: () => true };
  const evaluate = evaluator(rule.when, folder);
  const test = (subject: Subject) => {
    try {
      return evaluate(subject) as boolean | Broken;
    } catch (error) {
      return new Failed(failureOf(error));
    }
  };
  return { rule, place, test };
}

function objection(rule: Rule, name: string, answer: true | Broken | Failed): Objection {
  const { id } = rule;
  if (answer === true) {
    return { kind: rule.kind as Objection["kind"], cause: "rule", rule: id, reason: reasons.matched(rule, name) };
  }
  return answer instanceof Broken
    ? { kind: "deny", cause: "rule", rule: id, reason: reasons.broken(rule, name, answer.reason) }
    : { kind: "deny", cause: "unavailable", rule: id, reason: reasons.unjudged(rule, name, answer.reason) };
}

/** The first objection of the kind `strongest` among `entries`, or else the first of any kind. */
function weigh(entries: readonly Entry[], subject: Subject, strongest: Objection["kind"]): Objection | undefined {
  let first: Objection | undefined;
  for (const { rule, test } of entries) {
    const answer = test(subject);
    if (answer === false) continue;
    const found = objection(rule, subject.name, answer);
    if (found.kind === strongest) return found;
    first ??= found;
  }
  return first;
}

const needsAllowing = (scope: Scope) => scope === "tool" || scope === "mcp";

/** A policy's rules, indexed by name. */
export class Rulebook {
  readonly #rules: readonly Rule[];
  readonly #exact = new Map<string, Entry[]>();
  readonly #globbed: (readonly [glob: string, entry: Entry])[] = [];
  readonly #pages: Partial<Record<Scope, Map<string, Page>>> = {};
  readonly #offered: Partial<Record<Scope, string[]>> = {};

  constructor(rules: readonly Rule[], folder: string) {
    this.#rules = rules;
    for (const [place, rule] of rules.entries()) {
      const entry = entryOf(rule, place, folder);
      for (const name of rule.names) {
        if (name.includes("*")) this.#globbed.push([name, entry]);
        else if (!this.#exact.get(name)?.push(entry)) this.#exact.set(name, [entry]);
      }
    }
  }

  /** `standing` is a denial from outside the rules, which only a halt can beat. */
  judge(subject: Subject, standing?: Objection): Decision {
    const page = this.#page(subject.scope, subject.name);
    // A halt or review rule that cannot be evaluated denies, so each of those lists can give two kinds of objection.
    const halting = weigh(page.halt, subject, "halt");
    if (halting?.kind === "halt") return halting;
    const objected = standing ?? halting ?? weigh(page.deny, subject, "deny") ?? weigh(page.review, subject, "deny");
    if (objected) return objected;
    if (!needsAllowing(subject.scope)) return PASS;

    let broken: Broken | undefined;
    let failed: Objection | undefined;
    for (const { rule, test } of page.allow) {
      const answer = test(subject);
      if (answer === true) return { kind: "allow", rule: rule.id };
      if (answer instanceof Broken) broken ??= answer;
      else if (answer instanceof Failed) failed ??= objection(rule, subject.name, answer);
    }
    return failed ?? this.#byDefault(page, subject, broken);
  }

  mayAllow(scope: Scope, name: string): boolean {
    const { halt, deny, review, allow } = this.#page(scope, name);
    if ([...halt, ...deny].some(({ rule }) => !rule.when)) return false;
    return !needsAllowing(scope) || allow.length + review.length > 0;
  }

  #byDefault(page: Page, { scope, name }: Subject, broken?: Broken): Objection {
    const unmet = [...page.allow, ...page.review].map(({ rule }) => rule);
    const [nearest] = unmet;
    if (nearest)
      return { kind: "deny", cause: "rule", rule: nearest.id, reason: reasons.unmet(unmet, name, broken?.reason) };
    this.#offered[scope] ??= [
      ...new Set(this.#rules.flatMap((rule) => (rule.kind === "allow" || rule.kind === "review" ? rule.names : []))),
    ].filter((offer) => this.mayAllow(scope, offer));
    return { kind: "deny", cause: "rule", rule: DEFAULT_DENY, reason: reasons.unlisted(name, this.#offered[scope]) };
  }

  #page(scope: Scope, name: string): Page {
    this.#pages[scope] ??= new Map();
    const pages = this.#pages[scope];
    const known = pages.get(name);
    if (known) return known;

    const globbed = this.#globbed.filter(([glob]) => fitsGlob(glob, name)).map(([, entry]) => entry);
    const entries = [...new Set([...(this.#exact.get(name) ?? []), ...globbed])].sort((a, b) => a.place - b.place);
    const page: Record<Rule["kind"], Entry[]> = { halt: [], deny: [], review: [], allow: [] };
    for (const entry of entries) if (entry.rule.scopes.includes(scope)) page[entry.rule.kind].push(entry);
    if (pages.size >= MOST_NAMES) pages.clear();
    if (name.length <= LONGEST_NAME) pages.set(name, page);
    return page;
  }
}
