// What a gate says to the ledger, and what it is answered. All of it is plain JSON.
// The fields of each request are described in shapes/claims.ts.
import type { Grounds } from "../decision.js";
import type { BudgetTerms } from "../policy/policy.js";
import type { Labels } from "../policy/subject.js";
import type { Latch } from "./entities.js";
import type { ActivePolicies } from "./published.js";
import type * as shapes from "./shapes/claims.js";
import type { Shaped } from "./shapes/fields.js";

/** The part of a policy that the ledger enforces. */
export type Terms = OpenRunRequest["terms"];

export type OpenRunRequest = Shaped<typeof shapes.opening> & {
  /** Set by a server, never by its client: the opener acts for `agent` alone. */
  readonly confined?: true;
};

export interface OpenedRun {
  /** When it was opened, or joined. */
  readonly at: number;
  readonly thread: string;
  /** The secret under which fingerprints are made. */
  readonly key: string;
  /** Its ancestors' labels, overlaid with its own. */
  readonly labels: Labels;
  /** Its own budgets and its ancestors'. A charge names one by its place here. */
  readonly budgets: readonly BudgetTerms[];
  /** Whether an agent's run is above it, in which case its prompts are not the user's words. */
  readonly subagent: boolean;
  /** It is such a run, but its input still tells a retry from a new message. */
  readonly wrapped?: true;
  /** The node of its agent's graph that a run above started it in. Its own paths go on from there. */
  readonly base?: string;
  /** The user's words so far, as fingerprints. */
  readonly said: readonly string[];
  /** There may be older ones, which `findWords` searches. */
  readonly olderWords?: true;
  /** It only observes, and nothing above it enforces: it may go on without the ledger. */
  readonly lenient: boolean;
  readonly published?: ActivePolicies;
  /** Its thread has a review that is open, rejected or edited. */
  readonly reviewed?: true;
  /** It is the first run of a deploy, and the agent has open reviews that its policy may deny. */
  readonly rejudge?: true;
  readonly latch?: Latch;
}

/** What a change to the published policies changes for a run that is open. */
export type PolicyUpdate = Pick<OpenedRun, "budgets" | "said" | "olderWords" | "lenient" | "published">;

export type Charge = Shaped<typeof shapes.charge> & {
  /** The ledger's own note on a node's `time` budget: how many milliseconds ago the run was last in that node. */
  readonly left?: number;
};

export type NodeVisit = Shaped<typeof shapes.nodeVisit>;
export type DeferredNode = Shaped<typeof shapes.deferredNode>;
export type Backlog = Pick<Claim, keyof typeof shapes.backlog>;
export type Claim = Omit<Shaped<typeof shapes.claim>, "charges"> & { readonly charges: readonly Charge[] };
export type Settlement = Shaped<typeof shapes.settlement>;
export type Pulse = Shaped<typeof shapes.pulse>;
export type EndRunRequest = Shaped<typeof shapes.ending>;

export interface BacklogAnswer {
  /** The number of the deferred node's record. */
  readonly node?: number;
  readonly nudges?: readonly string[];
  /** If the request had a step for loop detection: whether the next step is sure to bring no nudge and no stop. */
  readonly headroom?: boolean;
}

export interface Warning {
  readonly budget: string;
  /** In the unit of the budget's measure. */
  readonly left: number;
  readonly text: string;
}

/** `seq` numbers the action's record. `signalled` says that the action raised events. */
export type AdmitResult = { readonly signalled?: true; readonly backlog?: BacklogAnswer } & (
  | {
      readonly kind: "allow";
      readonly seq: number;
      /** How much of the way from floor to amount the estimates were given, from 0 to 1. */
      readonly share: number;
      readonly warnings: readonly Warning[];
    }
  | { readonly kind: "repeat"; readonly seq: number; readonly effect: string; readonly result?: string }
  /** With `busy`, only other calls' reservations are in the way. `edit` is the JSON of what a person approved instead. */
  | {
      readonly kind: "deny";
      readonly seq: number;
      readonly grounds: Grounds;
      readonly busy?: true;
      readonly edit?: string;
    }
  /** A person approved the call with other arguments, given here as JSON. Claim it again with those. */
  | { readonly kind: "edited"; readonly review: string; readonly args: string }
  | {
      readonly kind: "review";
      readonly seq?: number;
      readonly review: string;
      readonly expires: number;
      readonly grounds: Grounds;
    }
  | { readonly kind: "halt"; readonly seq?: number; readonly latch: Latch }
  | { readonly kind: "pause"; readonly latch: Latch }
  /** Other calls' estimates, or the same effect in flight, block it. */
  | { readonly kind: "wait" }
  | { readonly kind: "stale"; readonly called: readonly string[] }
  | { readonly kind: "needs-content" }
  /** The published policies have changed or, with no `renewal`, the run has been joined under another local one. */
  | { readonly kind: "outdated"; readonly renewal?: PolicyUpdate }
);

export interface SettleResult {
  /** How often the step's failure has come, if the policy's judge of loops should now be asked. */
  readonly doubt?: number;
  readonly nudge?: string;
  readonly latch?: Latch;
  readonly signalled?: true;
  readonly backlog?: BacklogAnswer;
}

/** A run's state now. */
export interface RunStatus {
  readonly run: string;
  /** The highest latch that holds it. */
  readonly latch?: Latch;
  /** It, or a run below it, waits for a review or a reset, so its clocks stand still. */
  readonly waiting: boolean;
  /** In the answer to a pulse. */
  readonly backlog?: BacklogAnswer;
}
