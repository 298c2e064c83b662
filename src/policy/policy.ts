import type { Decision, Scope } from "../decision.js";
import type { LoopSettings } from "../loops/settings.js";
import type { Price } from "../prices/price.js";
import type { RuleSubject } from "./async-checks.js";
import type { CaptureSettings } from "./capture.js";
import type { Sink } from "./sinks.js";
import type { Evaluated, Subject } from "./subject.js";

export type Per = "run" | "thread" | "agent" | "all";
export type Measure = "calls" | "steps" | "tokens" | "usd" | "time" | "sum";
export type Consequence = "deny" | "review" | "revoke" | "pause" | "stop" | "kill";
/** Milliseconds for a rolling window, or a UTC calendar period. */
export type Window = number | "day" | "month";

/** A budget as plain data, with its defaults filled in. The ledger hands it on to child runs. */
export interface BudgetTerms {
  readonly id: string;
  /** The default id that another budget, which counts the same, has taken. A new total starts from that one's. */
  readonly base?: string;
  /** For a default id that has `when` in it: the id without that. Its total is kept there, so an edit empties nothing. */
  readonly family?: string;
  readonly measure: Measure;
  /** Millionths of a dollar for `usd`, milliseconds for `time`. */
  readonly limit: number;
  /** Globs over the names of tools, or of models for `tokens` and `usd`. */
  readonly tools?: readonly string[];
  readonly sum?: string;
  readonly per: Per;
  readonly by?: string;
  /** A condition. The budget counts and limits only the actions that meet it. */
  readonly when?: string;
  readonly window?: Window;
  readonly then: Consequence;
  /** The share of the limit, above 0 and up to 1, from which the model is told what is left. */
  readonly warn?: number;
  /** Given on the command line: it belongs to the supervised run, and latches that. */
  readonly flag?: true;
  /** The published policy that it is from. Only the ledger sets this. */
  readonly published?: string;
}

export interface Budget {
  readonly terms: BudgetTerms;
  /** `steps` and `time` cover every action, `calls` and `sum` tools and MCP calls, `tokens` and `usd` models. */
  covers(scope: Scope, name: string): boolean;
  /** Whether the action meets `when`. */
  applies(subject: Subject): Evaluated<boolean>;
  /** The value of `sum`: a finite number, not negative. For any other measure, 1. */
  amount(subject: Subject): Evaluated<number>;
  /** The value of `by` as text, or "" without one. */
  group(subject: Subject): Evaluated<string>;
}

export interface EffectRule {
  readonly per: Per;
  readonly window?: Window;
  /** What makes two calls the same effect: the value of `key`, or else the arguments. */
  identity(subject: Subject): Evaluated<unknown>;
}

/** Caps on a run's tree: how deep children may nest below it, and how many any one run in it may start. */
export interface ChildLimits {
  readonly depth?: number;
  readonly fanout?: number;
}

/** The actions whose results one rule judges. */
export interface ResultRule {
  readonly id: string;
  readonly names: readonly string[];
  readonly scopes: readonly Scope[];
  /** Its policy only observes. */
  readonly observed: boolean;
}

/** A policy, compiled. */
export interface Policy {
  /** A digest of its meaning: comments, layout and the file's format do not change it. */
  readonly version: string;
  /** The file it came from, if any. */
  readonly path?: string;
  readonly agent: string;
  readonly mode: "enforce" | "observe";
  readonly ledger: "auto" | "server";
  readonly budgets: readonly Budget[];
  readonly children: ChildLimits;
  /** Absent when `loops: off`. */
  readonly loops?: LoopSettings;
  /** How long a review stays open, in milliseconds. */
  readonly reviewExpires: number;
  /** The same, for a review that suspends its run and keeps no process waiting. */
  readonly durableReviewExpires: number;
  /** By its id, a digest of the meaning of each rule that can ask for a review. */
  readonly reviewRules: Readonly<Record<string, string>>;
  /** Prices that add to, or replace, the built-in table, by a glob over the model's name. */
  readonly prices: Readonly<Record<string, Price>>;
  readonly capture: CaptureSettings;
  /** The spans that are recorded only if asked for. */
  readonly spans: readonly ("chain" | "rule")[];
  /** Its alerts and exporters. */
  readonly sinks: readonly Sink[];
  /** Whether any expression calls `from_user`, so that the user's words must be fingerprinted. */
  readonly readsUser: boolean;
  /** Whether any rule calls `risky`, so that a replay must keep track of the files. */
  readonly judgesFiles?: boolean;
  readonly resultRules: readonly ResultRule[];
  /** What the rules say. It never throws: a check that fails is a denial with the cause `unavailable`. */
  judge(subject: RuleSubject): Decision;
  /** False when no arguments could get this action past the rules. */
  mayAllow(scope: Scope, name: string): boolean;
  effectOf(scope: Scope, name: string, asTool?: true): EffectRule | undefined;
}
