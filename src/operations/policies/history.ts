// What a draft's rules would have made of the calls that the ledger has on record, and of their results.
import type { z } from "zod";
import type { Scope } from "../../decision.js";
import type { RunEntry } from "../../ledger/entities.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { Shaped } from "../../ledger/shapes/fields.js";
import type { TimelineStep } from "../../ledger/traces.js";
import type { CheckContext } from "../../policy/async-checks.js";
import type { CompiledPolicy } from "../../policy/compiled.js";
import { publishedRules } from "../../policy/published/compile.js";
import { coverageOfNode, covers } from "../../policy/published/coverage.js";
import { resultRuleFor } from "../../policy/result-rules.js";
import type { Subject } from "../../policy/subject.js";
import { type PastCall, pastCalls } from "./past-calls.js";
import { type JudgeFailures, PastChecks } from "./past-checks.js";
import { recordGap } from "./record-gaps.js";
import type * as shapes from "./shapes.js";
import { judged, subjectOf, timeLimited } from "./trial.js";

export const MAX_RUNS = 1000;
const MAX_ACTIONS = 50_000;
const MAX_CHANGES = 1000;
const MAX_REASONS = 100;

export type History = z.output<typeof shapes.history>;
type Change = History["changes"][number];
type Verdict = Change["now"];
type Ruling = Pick<Change, "now" | "rule" | "reason">;

/** From the mildest to the strictest. */
const VERDICTS: readonly Verdict[] = ["allow", "mask", "review", "deny", "halt"];

type HistoryQuery = Shaped<typeof shapes.historyQuery> & {
  /** What the draft would be published as. Without it, the draft replaces the local policy. */
  readonly name?: string;
  /** How many of the newest runs. The default is 100. */
  readonly runs?: number;
};

interface Catalogue {
  readonly names: ReadonlySet<string>;
  /** The version that the draft would replace. */
  readonly latest: CompiledPolicy | undefined;
}

/** What the rules of the time said. A refusal by a budget, a latch or a grant is no rule's. */
function verdictOf({ decision, cause, review, masked }: Partial<TimelineStep> = {}): Verdict {
  if (cause === "rule" && decision !== undefined && decision !== "repeat") return decision;
  return review !== undefined && decision !== "review" ? "review" : masked ? "mask" : "allow";
}

class Rerun {
  readonly history: History = {
    runs: 0,
    actions: 0,
    unjudged: 0,
    reasons: [],
    changed: 0,
    changes: [],
    complete: true,
  };
  readonly #called = new Map<string, Set<string>>();
  readonly #reviews = new Set<string>();
  readonly #failures: JudgeFailures = new Map();

  constructor(
    private readonly policy: CompiledPolicy,
    private readonly query: HistoryQuery,
    private readonly catalogue: Catalogue,
    private readonly context: CheckContext,
  ) {}

  async add(ledger: Ledger, { id: run, agent, thread, labels }: RunEntry): Promise<void> {
    const place = JSON.stringify([agent, thread]);
    const called = this.#called.get(place) ?? new Set();
    this.#called.set(place, called);
    this.history.runs++;
    const reach = { ...this.query, ...coverageOfNode(this.query.node) };
    for await (const call of pastCalls(ledger, run)) {
      this.history.complete = this.history.actions < MAX_ACTIONS && !this.context.deadline?.aborted;
      if (!this.history.complete) return;
      const { kind, name, node, asTool, input, review } = call;
      const scope = (kind === "retriever" ? "rag" : kind) as Scope;
      // A reviewed call is on the record twice: when it was asked about, and when it was answered.
      const again = review !== undefined && this.#reviews.has(review);
      if (review !== undefined) this.#reviews.add(review);
      if (covers(reach, { ...call, scope })) {
        const content = { [scope === "node" ? "state" : "args"]: input?.value ?? (input?.fields && {}) };
        const sample = { scope, asTool, name, node, agent, labels, called: [...called], ...content };
        await this.#tryCall(run, call, subjectOf(this.policy, sample), again);
      }
      if ((call.decision === "allow" || call.observed) && (scope === "tool" || scope === "mcp")) called.add(name);
    }
  }

  async #tryCall(run: string, call: PastCall, subject: Subject, again: boolean): Promise<void> {
    if (!again) {
      this.history.actions++;
      const ruling = await this.#ruling(call, subject);
      if (!ruling || this.#compare(run, call, subject, ruling) || ruling.now === "deny" || ruling.now === "halt")
        return;
    }
    if (call.status !== "ok") return;
    const result = call.output?.value ?? (call.output?.fields ? {} : null);
    const onResult = { ...subject, on: "result", result } as const;
    const ruling = await this.#ruling(call, onResult);
    if (ruling) this.#compare(run, call, onResult, ruling);
  }

  /** What the draft says. If the record cannot tell, it counts why. */
  async #ruling(call: PastCall, subject: Subject): Promise<Ruling | undefined> {
    const checks = new PastChecks(this.context, call, this.#failures);
    const { decision, rule, reason, result, rules } = await judged(this.policy, subject, checks);
    for (const { rule: id, kind, outcome } of rules) {
      const evaluated = this.policy.document.rules.find((each) => each.id === id);
      const gap =
        checks.gaps.get(id) ?? (evaluated && recordGap(evaluated, call, kind === "mask" && outcome === "matched"));
      if (gap) return this.#unjudged(`The rule ${id} ${gap}`);
    }
    if (decision === "allow" && !Object.is(result, subject.result)) {
      return { now: "mask", rule: rules.find(({ kind, outcome }) => kind === "mask" && outcome === "matched")?.rule };
    }
    return { now: decision === "unavailable" ? "deny" : decision, rule, reason };
  }

  #unjudged(reason: string): undefined {
    const { history } = this;
    history.unjudged++;
    const known = history.reasons.find((each) => each.reason === reason);
    if (known) known.actions++;
    else if (history.reasons.length < MAX_REASONS) history.reasons.push({ reason, actions: 1 });
  }

  /** Whether what was decided came from the policy that the draft would replace. A mask is recorded without its rule. */
  #replaces({ rule = "", masked }: Partial<TimelineStep> = {}, { scope, name, asTool }: Subject): boolean {
    const { names, latest } = this.catalogue;
    if (masked && latest) return resultRuleFor(latest, scope, name, asTool) !== undefined;
    const [owner = "", own] = rule.split("/");
    return (own !== undefined && names.has(owner) ? owner : undefined) === this.query.name;
  }

  /** Notes a change, and says whether there is one. */
  #compare(run: string, call: PastCall, subject: Subject, ruling: Ruling): boolean {
    const { scope, name, on } = subject;
    const decided = on ? call.release : call;
    const was = verdictOf(decided);
    const milder = VERDICTS.indexOf(ruling.now) < VERDICTS.indexOf(was);
    // What another policy refused, it would refuse still.
    if (was === ruling.now || (milder && !this.#replaces(decided, subject))) return false;
    if (++this.history.changed <= MAX_CHANGES) {
      const { id, at, input } = call;
      this.history.changes.push({
        id: `${run}:${id}`,
        run,
        step: id,
        at,
        scope,
        name,
        on,
        args: input?.value,
        was,
        ...ruling,
      });
    }
    return true;
  }
}

export async function tryHistory(ledger: Ledger, policy: CompiledPolicy, query: HistoryQuery, context: CheckContext) {
  const { agent, name, since, runs = 100 } = query;
  const target = agent === undefined ? "all" : (`agent:${agent}` as const);
  const newest = await ledger.runs({ target, since, limit: Math.min(runs, MAX_RUNS) });
  const names = new Set((await ledger.policies({})).map(({ name }) => name));
  const [version] = name === undefined ? [] : await ledger.policyVersions({ name, limit: 1 });
  const latest = version && publishedRules(version.name, version.text).policy;
  const rerun = new Rerun(policy, query, { names, latest }, timeLimited(context));
  for (const run of newest.toReversed()) if (rerun.history.complete) await rerun.add(ledger, run);
  return rerun.history;
}
