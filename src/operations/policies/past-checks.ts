// The predicates, code and judges of a draft, as they are asked about past calls.
import type { TimelineStep } from "../../ledger/traces.js";
import {
  type Answer,
  AsyncChecks,
  type CheckContext,
  CheckTimedOut,
  type PendingCheck,
} from "../../policy/async-checks.js";
import { CheckFailed } from "../../policy/cel/values.js";
import type { Rule } from "../../policy/format/rules.js";
import { recordGap } from "./record-gaps.js";

/** A judge that fails so many times in a row is asked no more. One that hangs is asked once. */
const MAX_FAILURES = 5;

/** The latest failure of each rule's judge, over all the calls that are tried. */
export type JudgeFailures = Map<Rule, { readonly failure: CheckFailed; readonly inARow: number }>;

/** Those of one call. */
export class PastChecks extends AsyncChecks {
  /** Why a check had no answer that the live agent would have had, by its rule's id. */
  readonly gaps = new Map<string, string>();
  readonly #counted = new Set<Rule>();

  constructor(
    context: CheckContext,
    private readonly step: TimelineStep,
    private readonly failures: JudgeFailures,
  ) {
    super(context, true);
  }

  override answerTo(pending: PendingCheck): Answer | undefined {
    const { rule, check } = pending;
    const gap = recordGap(rule, this.step, true);
    if (gap) {
      this.gaps.set(rule.id, gap);
      return new CheckFailed(gap);
    }
    const { failure, inARow = 0 } = this.failures.get(rule) ?? {};
    const answer = inARow >= MAX_FAILURES ? failure : super.answerTo(pending);
    // Code that fails here fails in the agent too.
    if (answer === undefined || check.type === "code") return answer;
    if (!(answer instanceof CheckFailed)) {
      this.failures.delete(rule);
      return answer;
    }
    const live = "If it fails for an agent too, the rule refuses that call.";
    this.gaps.set(rule.id, `has a ${check.type} that failed in this test: ${answer.message}. ${live}`);
    if (!this.#counted.has(rule)) {
      this.failures.set(rule, { failure: answer, inARow: answer instanceof CheckTimedOut ? MAX_FAILURES : inARow + 1 });
    }
    this.#counted.add(rule);
    return answer;
  }
}
