// Rules are judged at once, but a predicate, an isolate or a model takes time to answer. So the rules are judged as
// if each unanswered check had no objection, the cheapest check that could still matter is asked, and they are judged again.
import type { Decision } from "../decision.js";
import { untilAborted } from "../host/waits.js";
import { formatDuration } from "../text/duration.js";
import { failureOf } from "./cel/expression.js";
import { CheckFailed } from "./cel/values.js";
import { askPredicate, type Checked, type Predicates } from "./checks/predicates.js";
import type { Check } from "./format/checks.js";
import type { Rule } from "./format/rules.js";
import type { Subject } from "./subject.js";

export type Answer = boolean | "review" | CheckFailed;

/** One rule's part in a decision. It holds no content. */
export interface Evaluation {
  readonly rule: string;
  readonly kind: Rule["kind"];
  /** `broken` when the action's own data did not fit the condition, and `failed` when a check could not be made. */
  readonly outcome: "matched" | "unmatched" | "broken" | "failed";
  readonly check?: Check["type"];
  /** How long that check took. */
  readonly ms?: number;
}

/** What the checks need from the app and its surroundings. */
export interface CheckContext {
  readonly predicates?: Predicates;
  /** Where judges' endpoints and keys are read. */
  readonly env?: NodeJS.ProcessEnv;
  /** Where there is no run to stop them, checks end when this aborts. */
  readonly deadline?: AbortSignal;
}

export class CheckTimedOut extends CheckFailed {}

/** An action as rules see it. */
export interface RuleSubject extends Subject {
  /** Holds the answers of predicates, code and judges. Without it, a rule that needs one cannot be judged. */
  readonly asyncChecks?: AsyncChecks;
}

export interface PendingCheck {
  readonly rule: Rule;
  readonly check: Check;
  readonly subject: Subject;
  /** What a judge is shown. */
  readonly shown: unknown;
}

const COSTS: Record<Check["type"], number> = { predicate: 1, code: 2, judge: 3 };

export const costOf = ({ check }: Rule): number => (check ? COSTS[check.type] : 0);

/** The slow checks of one action. */
export class AsyncChecks {
  /** What `mask` rules want hidden, as of the last evaluation. */
  masks: Set<string> | undefined;
  /** The rules that want a review, as of the last evaluation. */
  asking: Rule[] | undefined;
  /** The rules evaluated in the last evaluation, if `traced`. */
  trail: Evaluation[] | undefined;
  /** Why the content of the last evaluation can be shown to no check, if it cannot. */
  unreadable: string | undefined;
  #answers: Map<Check, { readonly answer: Answer; readonly ms: number }> | undefined;
  #open: PendingCheck[] | undefined;

  constructor(
    private readonly context: CheckContext,
    private readonly traced = false,
  ) {}

  /** Whether a verdict may rest on an answer that could be another the next time. */
  get asked(): boolean {
    return this.#answers !== undefined;
  }

  /** Whether the last evaluation went without an answer. */
  get open(): boolean {
    return this.#open !== undefined;
  }

  /** Call it before each evaluation. */
  begin(): void {
    this.#open = undefined;
    this.masks = undefined;
    this.asking = undefined;
    this.unreadable = undefined;
    if (this.traced) this.trail = [];
  }

  /** Undefined until the check has been asked. */
  answerTo(pending: PendingCheck): Answer | undefined {
    const known = this.#answers?.get(pending.check);
    if (known) return known.answer;
    this.#open = [...(this.#open ?? []), pending];
    return undefined;
  }

  recordReview(rule: Rule): void {
    this.asking = [...(this.asking ?? []), rule];
  }

  recordOutcome({ id, kind, check }: Rule, outcome: Evaluation["outcome"]): void {
    const ms = check && this.#answers?.get(check)?.ms;
    this.trail?.push({ rule: id, kind, outcome, ...(ms !== undefined && { check: check?.type, ms }) });
  }

  /** Asks one check that could make `verdict` stricter. Resolves with false if there is none, and `verdict` stands. */
  async askNext(verdict: Decision, signal = this.context.deadline): Promise<boolean> {
    const matters = ({ rule }: PendingCheck) =>
      verdict.kind !== "halt" && (verdict.kind !== "deny" || rule.kind === "halt");
    const [next] = (this.#open ?? []).filter(matters).sort((a, b) => costOf(a.rule) - costOf(b.rule));
    if (!next) return false;
    const began = performance.now();
    const answer = await this.#ask(next, signal).catch(failureOf);
    this.#answers ??= new Map();
    this.#answers.set(next.check, { answer, ms: Math.round(performance.now() - began) });
    return true;
  }

  /** Drops the answers of one type of check, or of all, so that they are asked again. */
  forget(type?: Check["type"]): void {
    for (const check of this.#answers?.keys() ?? []) if (!type || check.type === type) this.#answers?.delete(check);
  }

  async #ask({ check, subject, shown }: PendingCheck, outer: AbortSignal | undefined): Promise<Answer> {
    if (this.unreadable) return new CheckFailed(this.unreadable);
    const { scope, name, node, args, state, result, agent, labels } = subject;
    const action: Checked = { scope, name, node, args, state, result, agent, labels };
    const { predicates = {}, env = {} } = this.context;
    switch (check.type) {
      case "predicate":
        return within(check.timeout, outer, (signal) => askPredicate(check, action, predicates, signal));
      case "code": {
        const { runCode } = await import("./checks/code.js");
        // The isolate keeps its own time, which leaves out its start and its queue.
        return within(undefined, outer, (signal) => runCode(check, action, signal));
      }
      case "judge": {
        const { askJudge } = await import("./checks/judge.js");
        return within(check.timeout, outer, (signal) => askJudge(check, shown, env, signal));
      }
    }
  }
}

/** Ends with `work`, after `ms`, or when `outer` aborts, even if the work takes no notice of its signal. */
function within<T>(
  ms: number | undefined,
  outer: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const control = new AbortController();
  const stop = () =>
    control.abort(outer?.reason instanceof CheckTimedOut ? outer.reason : new CheckFailed("its run was stopped"));
  const late = (limit: number) => control.abort(new CheckTimedOut(`no answer came within ${formatDuration(limit)}`));
  const timer = ms === undefined ? undefined : setTimeout(late, ms, ms);
  outer?.addEventListener("abort", stop);
  if (outer?.aborted) stop();
  return untilAborted(control.signal, () => work(control.signal)).finally(() => {
    clearTimeout(timer);
    outer?.removeEventListener("abort", stop);
  });
}

/** What the rules say once every check that matters has answered, with no ledger. */
export async function decide(
  policy: { judge(subject: RuleSubject): Decision },
  subject: Subject,
  asyncChecks = new AsyncChecks({}),
): Promise<Decision> {
  for (;;) {
    asyncChecks.begin();
    const verdict = policy.judge({ ...subject, asyncChecks });
    if (!(await asyncChecks.askNext(verdict))) return verdict;
  }
}
