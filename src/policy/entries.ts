// What one rule finds in one action.
import { evaluator } from "./cel/expression.js";
import { type Base, Broken, Failed } from "./cel/values.js";
import type { Check } from "./format/checks.js";
import type { Rule } from "./format/rules.js";
import type { Answer, Evaluation } from "./inquiry.js";
import type { Subject } from "./policy.js";

/** Whether the rule matches, or the objection that a predicate makes, or why there is no telling. */
export type Finding = boolean | "review" | "deny" | Broken | Failed;

/** `other` holds what may deny or ask for a review: review rules, predicates, and masks that cannot be worked out. */
export type Shelf = "halt" | "deny" | "other" | "allow";

export interface Entry {
  readonly rule: Rule;
  readonly place: number;
  readonly shelf: Shelf;
  readonly test: (subject: Subject) => Finding;
}

const UNASKED = new Failed("its check cannot be asked here");

const contentOf = ({ on, result, state, args }: Subject) => (on ? (result ?? null) : (state ?? args));

/** A check that has yet to answer is taken to have no objection. The inquiry then asks it, if that could matter. */
function asker(rule: Rule, check: Check, folder: Base): (subject: Subject) => Answer | Broken {
  const show = check.type === "judge" && check.about ? evaluator(check.about, folder) : contentOf;
  return (subject) => {
    const shown = show(subject);
    if (shown instanceof Broken || shown instanceof Failed) return shown;
    if (!subject.inquiry) return UNASKED;
    return subject.inquiry.answerTo({ rule, check, subject, shown }) ?? rule.kind === "allow";
  };
}

function outcomeOf(finding: Finding): Evaluation["outcome"] {
  if (typeof finding === "object") return finding instanceof Broken ? "broken" : "failed";
  return finding === true ? "matched" : "unmatched";
}

export function entriesOf(rule: Rule, place: number, folder: Base): Entry[] {
  const { kind, check, kinds = [] } = rule;
  const when = (rule.when ? evaluator(rule.when, folder) : () => true) as Entry["test"];
  const ask = check && asker(rule, check, folder);
  const entry = (shelf: Shelf, test: Entry["test"]): Entry => ({ rule, place, shelf, test });
  const witnessed = (subject: Subject, finding: Finding): Finding => {
    if (finding === "review" || (finding === true && kind === "review")) subject.inquiry?.asks(rule);
    if (subject.inquiry?.trail) subject.inquiry.witness(rule, outcomeOf(finding));
    return finding;
  };

  if (ask && check.type === "predicate") {
    // Its refusal must stand against any other allow, so it is weighed with the objections. Past those, `when` decides.
    const objects = (subject: Subject): Finding => {
      const applies = when(subject);
      if (applies !== true) return witnessed(subject, applies);
      const answer = witnessed(subject, ask(subject));
      return typeof answer === "boolean" ? !answer && "deny" : answer;
    };
    return [entry("other", objects), entry("allow", when)];
  }

  const test = (subject: Subject): Finding => {
    const applies = when(subject);
    return witnessed(subject, applies === true && ask ? ask(subject) : applies);
  };
  if (kind !== "mask") return [entry(kind === "review" ? "other" : kind, test)];
  const masks = (subject: Subject): Finding => {
    const finding = test(subject);
    const { inquiry } = subject;
    if (finding !== true) return finding;
    if (!inquiry) return UNASKED;
    inquiry.masks = new Set([...(inquiry.masks ?? []), ...kinds]);
    return false;
  };
  return [entry("other", masks)];
}
