// What the ledger holds, as its readers see it. Times are milliseconds since 1970, by the ledger's clock.

import type { Cause, Grounds, Level, Scope } from "../decision.js";
import type { ProcessIdentity } from "../host/process-identity.js";
import type { Finding } from "../loops/step.js";
import type { Measure, Window } from "../policy/policy.js";
import type { Labels } from "../policy/subject.js";
import type { Inexact } from "../prices/cost.js";
import type { Usage } from "../prices/price.js";

/** `label:KEY=VALUE`: the runs that have that label, and the runs below them. */
export type LabelTarget = `label:${string}`;

export type Target = "all" | `agent:${string}` | `thread:${string}` | `run:${string}` | LabelTarget;

export type RunState = "running" | "completed" | "failed" | "paused" | "blocked" | "halted" | "lost";

export interface RunEntry {
  readonly id: string;
  readonly agent: string;
  readonly thread: string;
  readonly parent?: string;
  readonly root: string;
  /** The door that opened it, such as `langgraph`. A supervised command's is `supervisor`. */
  readonly door: string;
  readonly labels: Labels;
  /** The version of its policy. */
  readonly policy: string;
  /** The digest of its graph. */
  readonly topology?: string;
  readonly state: RunState;
  /** Why it was blocked or halted. */
  readonly grounds?: Grounds;
  readonly started: number;
  readonly ended?: number;
  /** When an action of its own last began or ended. */
  readonly active: number;
  readonly steps: number;
  readonly refused: number;
  readonly tokens: number;
  /** Millionths of a dollar. */
  readonly usd: number;
  readonly inexact?: Inexact;
  /** The process whose death makes the run lost. */
  readonly process?: ProcessIdentity;
  /** What its door says about it. `pid` is the one that a `pid:N` target means, and `cwd` its folder. */
  readonly details: Readonly<Record<string, unknown>>;
  /** Only in a list that was asked for with `trees`. The figures above are the run's own. */
  readonly tree?: TreeTotals;
}

/** What a run and all the runs below it add up to. */
export interface TreeTotals extends Pick<RunEntry, "steps" | "refused" | "tokens" | "usd" | "inexact"> {
  /** How many runs are below it. */
  readonly children: number;
  /** A client in it signed in to a subscription, so its dollars are list prices and not a bill. */
  readonly subscription?: true;
}

export interface Latch extends Grounds {
  readonly target: Target;
  /** Narrows the latch of a thread or a label to one agent's runs. */
  readonly agent?: string;
  readonly level: Level;
  readonly at: number;
  /** When it was set as a stop, if it has since been raised to a kill. */
  readonly since?: number;
  readonly by?: string;
  /** What an operator's kill asks of the supervisors that it reaches, wherever they are. */
  readonly order?: { readonly grace?: number; readonly rollback?: boolean };
}

/** One budget's sum for one run, thread, agent or all, and one value of `by`. Amounts are in the measure's unit. */
export interface Total {
  readonly id: string;
  readonly budget: string;
  readonly measure: Measure;
  readonly target: Target;
  readonly agent?: string;
  /** A label's value, or `#` and a fingerprint when `by` reads anything else. */
  readonly group?: string;
  readonly window?: Window;
  /** The budget's condition. The total counts only the actions that meet it. */
  readonly when?: string;
  /** The limit at the last charge, with the top-ups that still count. */
  readonly limit: number;
  readonly spent: number;
  readonly reserved: number;
  /** It refused the last action it was asked about, or has nothing left. */
  readonly exhausted: boolean;
  /** Some of the dollars spent are an estimate. */
  readonly inexact?: "estimated";
}

export interface Grant {
  /** Empty if the grant is a label's, for every agent. */
  readonly agent: string;
  /** The grant is only for the runs that have this label. */
  readonly target?: LabelTarget;
  /** A glob over the names of tools and models. Of the grants that fit a name, the newest holds. */
  readonly tool: string;
  readonly state: "granted" | "revoked" | "expired";
  readonly expires?: number;
  readonly at: number;
  readonly by: string;
  readonly reason?: string;
}

export interface Effect {
  readonly id: string;
  readonly agent: string;
  readonly thread: string;
  readonly run: string;
  readonly tool: string;
  readonly state: "running" | "done" | "unknown" | "not-run";
  readonly at: number;
  /** The framework's checkpoint that it ran from. */
  readonly checkpoint?: string;
  /** It ran on a branch that a rewind left behind. */
  readonly abandoned: boolean;
  readonly result?: unknown;
}

export interface Review extends Grounds {
  readonly id: string;
  readonly agent: string;
  readonly thread: string;
  readonly run: string;
  readonly scope: Scope;
  readonly name: string;
  /** By its path, as in `billing:tools`. */
  readonly node?: string;
  /** The action has run. What waits is its result, and `args` is `{ args, result }`. */
  readonly on?: "result";
  /** Exactly what the action asked to be given. */
  readonly args: unknown;
  /** What a person approved in the place of `args`. The call never runs with `args` then. */
  readonly editedArgs?: unknown;
  /** Those of the run that asked. */
  readonly labels: Labels;
  readonly state: "pending" | "approved" | "rejected" | "used" | "expired" | "void";
  readonly at: number;
  readonly expires: number;
  readonly by?: string;
  /** If an app named `by`: the user or the token that sent the decision. */
  readonly via?: string;
  readonly note?: string;
  /** Why it is void. */
  readonly voidReason?: string;
  /** Memory decided it, and no person: this is the example that it went by. */
  readonly precedent?: string;
}

export type OutcomeStatus = "ok" | "error" | "unknown" | "not-run";

export type RecordBody =
  | { readonly kind: "start"; readonly agent: string; readonly thread: string; readonly policy: string }
  | {
      readonly kind: "action";
      readonly scope: Scope;
      /** An MCP server's tool that the scope `tool` covers too. */
      readonly asTool?: true;
      readonly name: string;
      readonly node?: string;
      /** The node's path, where that is more than its name. */
      readonly path?: string;
      readonly fingerprint: string;
      /** The decision is on the release of an earlier action's result. */
      readonly on?: "result";
      readonly masked?: true;
      readonly decision: "allow" | "repeat" | "deny" | "review" | "halt";
      /** Under `mode: observe`: that was the decision, and the action went ahead all the same. */
      readonly observed?: true;
      /** This call set the latch. Later calls that the latch refuses have the same cause and rule. */
      readonly setLatch?: true;
      /** A gateway's record of a model call that a run below has recorded too. It is no further step. */
      readonly takes?: { readonly run: string; readonly action: number };
      readonly cause?: Cause;
      readonly rule?: string;
      readonly reason?: string;
      readonly review?: string;
      /** What it was charged or had reserved, by budget id. */
      readonly amounts?: Readonly<Record<string, number>>;
      /** The id of the step that it is part of. */
      readonly parent?: string;
      readonly attempt?: number;
      readonly provider?: string;
      /** The names of the programs in a shell tool's command. */
      readonly programs?: readonly string[];
      readonly captured?: Content;
    }
  | {
      readonly kind: "outcome";
      /** The `seq` of its action, or 0 for a message or a state that loop detection saw. */
      readonly action: number;
      readonly name: string;
      readonly status: OutcomeStatus;
      readonly ms?: number;
      readonly usage?: Usage;
      readonly usd?: number;
      /** The provider reported no usage, and this is the door's estimate. */
      readonly estimated?: true;
      readonly inexact?: Inexact;
      /** The run above has a record of the same model call, and only that one counts. */
      readonly taken?: true;
      /** In that record above: the run that made the call. */
      readonly madeBy?: string;
      /** Its number in the loop window, which findings refer to. */
      readonly step?: number;
      /** To the most similar step in the window, from 0 to 1. It is measured only for an exporter that wants it. */
      readonly similarity?: number;
      readonly finding?: Finding;
      readonly captured?: Content;
    }
  | { readonly kind: "note"; readonly name: string; readonly details: Readonly<Record<string, unknown>> }
  | { readonly kind: "end"; readonly state: RunState; readonly grounds?: Grounds };

export type LedgerRecord = RecordBody & {
  /** Rises across the whole ledger. */
  readonly id: number;
  readonly run: string;
  readonly agent: string;
  readonly thread: string;
  readonly seq: number;
  readonly at: number;
  readonly hash: string;
};

/** Something that a person may want to know of, or that an operator did. */
export interface LedgerEvent {
  readonly id: number;
  readonly at: number;
  readonly type:
    | "stop"
    | "pause"
    | "warn"
    | "review"
    | "revoke"
    | "loop"
    | "relatch"
    | "reset"
    | "dismiss"
    | "grant"
    | "topup"
    | "approve"
    | "reject"
    | "expire"
    | "void"
    | "resolve"
    | "prune"
    | "publish"
    | "assign"
    | "forget"
    | "key"
    | "rollback"
    | "rewind";
  readonly reason: string;
  readonly cause?: Cause;
  readonly rule?: string;
  readonly target?: Target;
  readonly level?: Level;
  readonly agent?: string;
  readonly thread?: string;
  readonly run?: string;
  readonly tools?: readonly string[];
  readonly review?: string;
  /** The operator who did it. */
  readonly by?: string;
}

/**
 * `disabled`: the policy does not capture it. `missing`: it does, but there was no value, or it has been pruned.
 * A value that was both redacted and cut short is `truncated`.
 */
export type Mark = "disabled" | "captured" | "redacted" | "truncated" | "missing";

export interface Content {
  readonly mark: Mark;
  readonly value?: unknown;
  /** The only fields that `capture` keeps, such as `order.id`. Absent if it keeps all of them. */
  readonly fields?: readonly string[];
}

/** Who did it, and why. */
export interface Act {
  readonly by: string;
  readonly reason?: string;
}

/** A target. `agent` narrows a thread or a label to that agent's runs. */
export interface Selector {
  readonly target: Target;
  readonly agent?: string;
}

/** A list has the newest first, and at most `limit` entries: 1,000 unless told, and never over 10,000. */
export interface Listing extends Partial<Selector> {
  readonly limit?: number;
}
