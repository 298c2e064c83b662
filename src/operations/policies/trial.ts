import { UserTokens } from "../../gate/user-tokens.js";
import type { Shaped } from "../../ledger/shapes/fields.js";
import { AsyncChecks, type CheckContext, CheckTimedOut, decide, type Evaluation } from "../../policy/async-checks.js";
import type { CompiledPolicy } from "../../policy/compiled.js";
import { publishedRules } from "../../policy/published/compile.js";
import { readDraft } from "../../policy/published/draft.js";
import { DETECTORS } from "../../policy/scans/kinds.js";
import { masked } from "../../policy/scans/scan.js";
import type { Subject } from "../../policy/subject.js";
import type * as shapes from "./shapes.js";

const MAX_TRIAL_MS = 60_000;

export type Sample = Shaped<typeof shapes.sample> & Pick<Subject, "asTool">;

export const VERDICTS = ["allow", "review", "deny", "halt", "unavailable"] as const;

export interface SampleResult {
  /** `unavailable` is a denial because a check could not be made. */
  readonly decision: (typeof VERDICTS)[number];
  readonly rule?: string;
  readonly reason?: string;
  /** The sample's result, as it would be released. */
  readonly result?: unknown;
  readonly rules: readonly Evaluation[];
}

/** The policy that `text` would be if it were published under `name`. Throws `InputError`. */
export function asPublished(text: string, name: string, shownAs = name): CompiledPolicy {
  readDraft(text, shownAs);
  return publishedRules(name, text).policy as CompiledPolicy;
}

/** A rule may give its judge ten minutes. Someone who tries a draft waits for one. */
export function timeLimited(context: CheckContext): CheckContext {
  const limit = new AbortController();
  setTimeout(
    () => limit.abort(new CheckTimedOut("no answer came within the minute that a test may take")),
    MAX_TRIAL_MS,
  ).unref();
  return { ...context, deadline: limit.signal };
}

export async function judged(
  policy: CompiledPolicy,
  subject: Subject,
  asyncChecks: AsyncChecks,
): Promise<SampleResult> {
  const verdict = await decide(policy, subject, asyncChecks);
  const rules = asyncChecks.trail ?? [];
  if (verdict.kind !== "allow") {
    const { kind, cause, rule, reason } = verdict;
    return { decision: cause === "unavailable" ? cause : kind, rule, reason, rules };
  }
  const result = asyncChecks.masks ? masked(subject.result, DETECTORS, [...asyncChecks.masks]) : subject.result;
  return { decision: "allow", rule: verdict.rule, result, rules };
}

export function subjectOf(policy: CompiledPolicy, sample: Omit<Sample, "result">): Subject {
  const { user = [], agent = policy.agent, labels = {}, called = [], ...action } = sample;
  const words = new UserTokens("", []);
  words.add(user);
  const said = (tokens: readonly string[]): boolean => words.said(tokens);
  return { args: undefined, ...action, agent, labels, cwd: process.cwd(), called: () => called, said };
}

export async function trySample(
  policy: CompiledPolicy,
  { result, ...sample }: Sample,
  context: CheckContext,
): Promise<SampleResult> {
  const subject = subjectOf(policy, sample);
  const call = await judged(policy, subject, new AsyncChecks(context, true));
  if (call.decision !== "allow" || result === undefined) return call;
  const release = await judged(policy, { ...subject, on: "result", result }, new AsyncChecks(context, true));
  return { ...release, rule: release.rule ?? call.rule, rules: [...call.rules, ...release.rules] };
}
