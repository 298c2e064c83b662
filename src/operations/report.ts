import type { Grounds, Scope } from "../decision.js";
import type { LedgerRecord, OutcomeStatus, RunEntry, RunState } from "../ledger/entities.js";
import type { Ledger } from "../ledger/ledger.js";
import type { Finding } from "../loops/step.js";
import { type Inexact, sumCosts } from "../prices/cost.js";
import { budgetTokens } from "../prices/price.js";
import { type ReportTotals, totalsOf } from "./report-totals.js";
import { pagesBack } from "./run-records.js";
import { type StoppingCall, stoppingCall } from "./stopping-call.js";
import { MAX_LISTED } from "./target.js";

/** An action with its outcome, or a message or state that only loop detection saw. */
export interface ReportStep {
  readonly run: string;
  /** The number of its record in that run. */
  readonly seq: number;
  readonly at: number;
  readonly name: string;
  readonly scope?: Scope;
  /** The names of the programs in a shell tool's command. */
  readonly programs?: readonly string[];
  /** It is the judging of a call's result, not the call. */
  readonly on?: "result";
  readonly decision?: "allow" | "repeat" | "deny" | "review" | "halt";
  /** Under `mode: observe`: it went ahead despite the decision. */
  readonly observed?: true;
  readonly rule?: string;
  readonly reason?: string;
  readonly status?: OutcomeStatus;
  readonly ms?: number;
  readonly tokens: number;
  /** Millionths of a dollar. */
  readonly usd: number;
  readonly inexact?: Inexact;
  /** Its number in the loop window, which findings refer to. */
  readonly step?: number;
  readonly finding?: Finding;
  /** It lies between the first and the last step of the loop's evidence. */
  readonly inLoop?: true;
}

export interface Spent {
  /** Actions, refused ones too. */
  readonly steps: number;
  readonly tokens: number;
  /** Millionths of a dollar. */
  readonly usd: number;
  readonly inexact?: Inexact;
}

export interface LedgerReport extends ReportTotals {
  readonly id: string;
  readonly agent: string;
  readonly thread: string;
  readonly state: RunState;
  /** Why it was stopped or blocked. */
  readonly grounds: Grounds | null;
  /** The call that set its latch, or else the one that was refused for those grounds. */
  readonly stoppedAt: StoppingCall | null;
  /** How a supervised command that failed by itself ended. */
  readonly exit?: { readonly code: number } | { readonly signal: number };
  readonly started: number;
  readonly ended: number | null;
  /** By the run and the runs below it. */
  readonly spent: Spent;
  /** How many runs are below it. */
  readonly children: number;
  /** A client signed in to a subscription, so the dollars are list prices and not a bill. */
  readonly subscription?: true;
  /** The finding that stopped it, or else the last nudge. */
  readonly loop: (Finding & { readonly spent: Spent }) | null;
  /** Older records are left out of the timeline. */
  readonly truncated: boolean;
  readonly timeline: readonly ReportStep[];
}

function timelineOf(records: readonly LedgerRecord[]): ReportStep[] {
  const moments = new Map<string, ReportStep>();
  for (const record of records) {
    const { run, at, seq } = record;
    if (record.kind === "action") {
      const { name, scope, on, decision, observed, rule, reason, programs } = record;
      moments.set(`${seq} ${run}`, {
        run,
        seq,
        at,
        name,
        scope,
        programs,
        on,
        decision,
        observed,
        rule,
        reason,
        tokens: 0,
        usd: 0,
      });
    } else if (record.kind === "outcome") {
      const { name, status, ms, usage, step, finding } = record;
      const action = moments.get(`${record.action} ${run}`);
      const tokens = usage ? budgetTokens(usage) : 0;
      const moment = {
        ...(action ?? { run, seq, at, name }),
        status,
        ms,
        tokens,
        ...sumCosts([record]),
        step,
        finding,
      };
      moments.set(`${action ? record.action : seq} ${run}`, moment);
    }
  }
  return [...moments.values()];
}

function sum(parts: readonly Spent[]): Spent {
  const total = (measure: "steps" | "tokens") => parts.reduce((sum, part) => sum + part[measure], 0);
  return { steps: total("steps"), tokens: total("tokens"), ...sumCosts(parts) };
}

/** The moments from the evidence's first step to its last. It began earlier if the run was resumed inside the loop. */
function loopIn(timeline: readonly ReportStep[], found: ReportStep, first: number): ReportStep[] {
  const own = timeline.filter(({ run }) => run === found.run);
  const from = own.findIndex(({ step }) => step !== undefined && step >= first);
  const to = own.findLastIndex(({ step }) => step !== undefined && step <= (found.step ?? 0));
  return own.slice(from, to + 1);
}

function exitOf({ details: { code, signal } }: RunEntry): Pick<LedgerReport, "exit"> {
  if (typeof code === "number") return { exit: { code } };
  return typeof signal === "number" ? { exit: { signal } } : {};
}

export async function reportOn(ledger: Ledger, run: RunEntry): Promise<LedgerReport> {
  const [records, [entry]] = await Promise.all([
    ledger.records({ target: `run:${run.id}`, limit: MAX_LISTED }),
    ledger.runs({ id: run.id, trees: true }),
  ]);
  const tree = entry?.tree;
  const timeline = timelineOf(records);
  const found =
    timeline.findLast(({ finding }) => finding?.level === "stop") ?? timeline.findLast(({ finding }) => finding);
  const inside = found?.finding ? loopIn(timeline, found, found.finding.steps[0] ?? 0) : [];
  const spent = sum(inside.map((step) => ({ ...step, steps: step.decision && !step.on ? 1 : 0 })));
  const marked = new Set(inside);
  const [standing] = run.state === "running" ? await ledger.standing({ runs: [run.id] }) : [];
  const grounds = run.grounds ?? standing?.latch;
  return {
    id: run.id,
    agent: run.agent,
    thread: run.thread,
    state: run.state,
    grounds: grounds ? { cause: grounds.cause, rule: grounds.rule, reason: grounds.reason } : null,
    stoppedAt: grounds ? await stoppingCall(ledger, run, grounds) : null,
    ...exitOf(run),
    started: run.started,
    ended: run.ended ?? null,
    spent: sum([tree ?? run]),
    children: tree?.children ?? 0,
    ...(tree?.subscription && { subscription: true }),
    ...(await totalsOf(pagesBack(ledger, run.id, records))),
    loop: found?.finding ? { ...found.finding, spent } : null,
    truncated: records.length === MAX_LISTED,
    timeline: timeline.map((moment) => (marked.has(moment) ? { ...moment, inLoop: true } : moment)),
  };
}
