// The part of a decision that is made in the agent's process: it turns content into a verdict, fingerprints and amounts.

import { type Decision, STRICTNESS } from "../decision.js";
import { messageOf } from "../errors.js";
import { NO_DISK } from "../host/disk.js";
import { watchForSleep } from "../host/sleep.js";
import type { Charge, Claim, OpenedRun, Settlement } from "../ledger/claims.js";
import { maskAttempt, VOLATILE_KEY } from "../loops/mask.js";
import { render } from "../loops/render.js";
import { type RequestSketch, sketchRequest } from "../loops/requests.js";
import { type CallSketch, marksBefore, type Sketch, sketch, sketchArguments } from "../loops/sketch.js";
import type { Step } from "../loops/step.js";
import type { AsyncChecks, RuleSubject } from "../policy/async-checks.js";
import { compileBudget } from "../policy/budget.js";
import { captureFieldsOf } from "../policy/capture.js";
import type { FileSession } from "../policy/hazards/workspace.js";
import type { Budget, Policy } from "../policy/policy.js";
import { joinPaths } from "../policy/published/node-path.js";
import { programsIn } from "../policy/shell/programs.js";
import type { Tariff } from "../prices/price.js";
import { canonical } from "../text/canonical.js";
import { clipped, LONGEST_NAME } from "../text/clipped.js";
import { fingerprint } from "../text/fingerprint.js";
import { fitsAnyGlob } from "../text/glob.js";
import { stringifyJson } from "../text/json.js";
import type { Capture } from "../traces/capture.js";
import type { Action, Outcome, Ticket, UserMessage } from "./action.js";
import { billFor, chargesFor } from "./charges.js";
import type { Governance } from "./governance.js";
import { ResultAction } from "./result-action.js";
import { UserTokens } from "./user-tokens.js";

/** The most that is kept of an effect's result, or shown to a reviewer, in characters of JSON. */
const LONGEST_CONTENT = 1_000_000;

const stricter = (a: Decision, b: Decision | undefined): Decision =>
  b && STRICTNESS[b.kind] > STRICTNESS[a.kind] ? b : a;

const unjudged = (reason: string): Decision => ({ kind: "deny", cause: "unavailable", reason });

export function isCall({ scope }: Action): boolean {
  return scope === "tool" || scope === "mcp" || scope === "rag";
}

function jsonOf(result: unknown): string | undefined {
  try {
    const json = stringifyJson(result) as string | undefined;
    return json !== undefined && json.length <= LONGEST_CONTENT ? json : undefined;
  } catch {
    return undefined;
  }
}

const contentOf = (action: Action): string =>
  canonical(action instanceof ResultAction ? action.content : (action.args ?? action.state));

/** What only checks need fails those checks, so the refusal is their policy's, and one that observes blocks nothing. */
function contentForChecks(action: Action, asyncChecks: AsyncChecks): string | undefined {
  try {
    return contentOf(action);
  } catch {
    asyncChecks.unreadable = "its content is circular, too deep or too large";
    return undefined;
  }
}

/** What was sketched of each call for its claim, which its settlement builds on. */
const sketched = new WeakMap<Action, CallSketch>();

export class ClaimBuilder {
  readonly budgets: readonly Budget[];
  readonly words: UserTokens;
  /** The tools called so far, as the ledger last told. */
  called: readonly string[] = [];

  constructor(
    readonly run: {
      readonly id: string;
      readonly agent: string;
      readonly policy: Policy;
      readonly files?: FileSession;
    },
    readonly opened: OpenedRun,
    private readonly capture: Capture,
    readonly governance?: Governance,
    words?: UserTokens,
  ) {
    const own = new Map(run.policy.budgets.map((budget) => [JSON.stringify(budget.terms), budget]));
    this.budgets = opened.budgets.map((terms) => own.get(JSON.stringify(terms)) ?? compileBudget(terms));
    this.words = words ?? new UserTokens(opened.key, opened.said, opened.olderWords);
    if (opened.budgets.some(({ measure }) => measure === "time")) watchForSleep();
  }

  #subject(action: Action, called: () => readonly string[], asyncChecks?: AsyncChecks): RuleSubject {
    const { scope, asTool, name, aliases, node, cwd = process.cwd() } = action;
    const concealed = action.remote?.concealed;
    const args = concealed ? concealed.forRules("args", action.args) : action.args;
    const state = concealed ? concealed.forRules("state", action.state) : action.state;
    const said = (tokens: readonly string[]): boolean => this.words.said(tokens);
    const { labels } = this.opened;
    const unheld = !action.withholds;
    const subject = {
      scope,
      asTool,
      name,
      aliases,
      node,
      args,
      state,
      agent: this.run.agent,
      labels,
      cwd,
      disk: action.remote?.disk,
      files: this.run.files,
      called,
      said,
      asyncChecks,
      unheld,
    };
    return action instanceof ResultAction ? { ...subject, on: "result", result: action.result } : subject;
  }

  /** With `shown`, the claim carries the content for a reviewer. It never throws: what it cannot judge, it denies. */
  claim(action: Action, tariff: Tariff | undefined, shown: boolean, asyncChecks: AsyncChecks): Claim {
    const { id: run, policy } = this.run;
    const { key } = this.opened;
    const { scope, asTool, name, node, estimate, takes } = action;
    const path = joinPaths(this.opened.base, action.path);
    const onResult = action instanceof ResultAction ? action : undefined;
    let asked = false;
    const called = () => {
      asked = true;
      return this.called;
    };
    const subject = this.#subject(action, called, asyncChecks);
    asyncChecks.begin();
    let verdict = stricter(policy.judge(subject), action.objection);
    const published = this.governance?.comply(subject, {
      scope,
      asTool,
      name,
      node,
      path,
      objection: action.objection,
    });
    if (name.length > LONGEST_NAME)
      verdict = stricter(verdict, unjudged(`Its name is over ${LONGEST_NAME} characters long.`));

    const concealed = action.remote?.concealed;
    if (shown || asyncChecks.open || asyncChecks.asked) concealed?.wantAll();
    const input = concealed ? concealed.captured : (action.prompt ?? action.state ?? action.args);
    let content: string | undefined;
    let effect: Claim["effect"];
    let charges: Charge[] = [];
    try {
      if (onResult) onResult.clear(asyncChecks.masks);
      else charges = chargesFor(this.budgets, subject, { key, estimate, tariff });
      // A prompt, a state or a result is long, and only a review or a slow check needs to tell one from another.
      if (shown || (!onResult && isCall(action))) content = contentOf(action);
      else if (asyncChecks.open || asyncChecks.asked) content = contentForChecks(action, asyncChecks);
      if (shown && (content?.length ?? 0) > LONGEST_CONTENT) throw new Error("they are too long to show to a reviewer");
      const rule = onResult ? undefined : policy.effectOf(scope, name, asTool);
      const identity = rule?.identity(subject);
      if (identity && "invalid" in identity) {
        verdict = stricter(verdict, { kind: "deny", cause: "effect", reason: identity.invalid });
      } else if (rule && identity) {
        const sameness = fingerprint(key, canonical(identity.value));
        effect = { fingerprint: sameness, per: rule.per, window: rule.window, checkpoint: action.checkpoint };
      }
    } catch (error) {
      content = undefined;
      const what = onResult ? "The call ran, but its result" : "Its arguments";
      verdict = stricter(verdict, unjudged(`${what} cannot be judged: ${messageOf(error)}.`));
    }
    return {
      run,
      policy: policy.version,
      scope,
      asTool,
      name: clipped(name),
      node: node && clipped(node),
      path: path && path !== (scope === "node" ? name : node) ? clipped(path) : undefined,
      call: action.call && clipped(action.call),
      fingerprint: fingerprint(key, `${onResult ? "result " : ""}${scope} ${stringifyJson(name)} ${content ?? ""}`),
      marks: onResult ? undefined : this.#marksOf(action),
      verdict,
      published,
      on: subject.on,
      masked: onResult?.masked || undefined,
      wavering: asyncChecks.asked || undefined,
      called: asked ? this.called.length : undefined,
      charges,
      effect,
      content: shown ? content : undefined,
      captured: onResult ? undefined : this.capture(captureFieldsOf(action.scope)[0], input),
      parent: action.parent ? clipped(action.parent) : undefined,
      programs: isCall(action) ? programsIn(name, action.args) : undefined,
      attempt: action.attempt,
      provider: estimate?.provider && clipped(estimate.provider),
      takes,
    };
  }

  /** The run's `time` budgets, for a moment between actions. */
  timeCharges(): Charge[] {
    const timed = (index: number): boolean => this.budgets[index]?.terms.measure === "time";
    if (!this.budgets.some((_, index) => timed(index))) return [];
    const subject = { ...this.#subject({ scope: "node", name: "" }, () => this.called), disk: NO_DISK };
    return chargesFor(this.budgets, subject, { key: this.opened.key }).filter((charge) => timed(charge.budget));
  }

  #marksOf(action: Action): string | undefined {
    const { loops } = this.run.policy;
    if (!loops || !isCall(action) || fitsAnyGlob(loops.ignore, action.name)) return undefined;
    try {
      const before = sketchArguments(action, this.opened.key);
      sketched.set(action, before);
      return marksBefore(before);
    } catch {
      // Arguments that cannot be read have been denied.
      return undefined;
    }
  }

  /** The fingerprint by which the ledger tells a retry from a new message. */
  inputMark(input: () => unknown): string | undefined {
    return this.run.policy.loops && fingerprint(this.opened.key, maskAttempt(render(input(), VOLATILE_KEY)));
  }

  sketchRequest({ text, answer, tool }: UserMessage): RequestSketch | undefined {
    return this.run.policy.loops && sketchRequest(text, answer, tool, this.opened.key);
  }

  sketch(step: Step, action?: Action): Sketch | undefined {
    const { loops } = this.run.policy;
    try {
      return loops && sketch(step, loops, this.opened.key, action?.reply, action && sketched.get(action));
    } catch {
      // A result that cannot be read says nothing about a loop, and must not keep its action from being settled.
      return undefined;
    }
  }

  settlement({ id, action, began, effect, tariff }: Ticket, outcome: Outcome): Settlement {
    const { status, result, files } = outcome;
    const { name, args, actor } = action;
    const ran = isCall(action) && (status === "ok" || status === "error");
    const failed = status === "error" || undefined;
    const { step = ran ? { kind: "call" as const, actor, name, args, result, failed, files } : undefined } = outcome;
    return {
      action: typeof id === "string" ? clipped(id) : id,
      name: clipped(name),
      status,
      ms: Number.isNaN(began) ? undefined : Math.round(performance.now() - began),
      ...billFor(outcome, tariff),
      result: effect && status === "ok" ? jsonOf(result) : undefined,
      sketch: step ? this.sketch(step, action) : undefined,
      captured: this.capture(captureFieldsOf(action.scope)[1], "captured" in outcome ? outcome.captured : result),
    };
  }
}
