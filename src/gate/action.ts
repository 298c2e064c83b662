// What a door says to the gate, and what it hears back.
import type { Objection, Scope } from "../decision.js";
import type { Denied } from "../errors.js";
import type { Disk } from "../host/disk.js";
import type { OutcomeStatus } from "../ledger/entities.js";
import type { FileChange, Step } from "../loops/step.js";
import type { Evaluation } from "../policy/async-checks.js";
import type { Tariff, Usage } from "../prices/price.js";

/** What is known of a model call before it is made. */
export interface Estimate {
  readonly provider?: string;
  readonly inputTokens: number;
  /** The most that the call may write. */
  readonly outputTokens: number;
  /** The least that is worth the call. Between this and `outputTokens`, the gate grants what the budgets have left. */
  readonly leastOutputTokens?: number;
  /** What it is likely to need at most. With this, it leaves room for other calls by taking only a part of what is left. */
  readonly enoughOutputTokens?: number;
  /** The longest reply so far. A run that can wait for a top-up pauses rather than have less room than that. */
  readonly longestOutputTokens?: number;
  /** The part of the input that the provider's cache should hold. It is counted on only when a budget is nearly spent. */
  readonly cachedInputTokens?: number;
  /** It has more input, of any length, such as a file given by id. Up to the model's context window is reserved for that. */
  readonly unseenInput?: boolean;
  /** What changes its prices. */
  readonly service?: Pick<Usage, "tier" | "regional" | "audioInputTokens" | "longCacheWriteTokens">;
  /** What one use of the provider's own tools costs, and between how many uses the gate may choose. */
  readonly toolUses?: {
    readonly each: Usage;
    readonly least: number;
    readonly most: number;
    /** The request cannot be held to fewer than the most. */
    readonly unlimited?: boolean;
  };
  /** What the provider may have billed for earlier calls that were dropped, beyond their charges. */
  readonly droppedOutputTokens?: { readonly least: number; readonly most: number };
  /** Millionths of a dollar that the provider may bill on top of the listed prices. */
  readonly surcharge?: number;
}

/** What is known of an agent in another process, which must be asked for the rest. */
export interface RemoteAgent {
  readonly disk: Disk;
  /** Set if the agent keeps its content. The action's `args` and `state` then hold stand-ins, which no rule may see. */
  readonly concealed?: {
    /** What the agent has sent of the action's input for capture. */
    readonly captured: unknown;
    /** The action's field as rules see it: whatever they read of it is fetched. */
    forRules(field: "args" | "state", value: unknown): unknown;
    wantAll(): void;
  };
  /** Asks for what the last evaluation went without, if anything. That verdict is then void. */
  fetchMissing(): Promise<Pick<Action, "args" | "state"> | undefined> | undefined;
}

export interface Action {
  readonly scope: Scope;
  /** It is an MCP server's tool, which the framework holds among the app's own. The scope `tool` covers it too. */
  readonly asTool?: true;
  /** The provider runs this tool, on its own machines. It is judged as it is offered, so a refusal is no loop. */
  readonly hosted?: true;
  readonly name: string;
  /** Other names by which a rule may know it, such as a provider's own for its search. */
  readonly aliases?: readonly string[] | undefined;
  /** What the tool will really get. */
  readonly args?: unknown;
  /** A node's input. */
  readonly state?: unknown;
  /** A model's input. Only capture reads it. */
  readonly prompt?: unknown;
  readonly node?: string;
  /** That node's path from the root of the run's own graph, such as `billing:tools`. */
  readonly path?: string;
  /** The id of the step that it is part of. The default is the step that `Run.enter` was given. */
  readonly parent?: string;
  /** From 2, for a retry. */
  readonly attempt?: number;
  /** Which of several agents in one run is acting, for loop detection. */
  readonly actor?: string;
  /** An id that the calls in one reply of the model's share. The model reads a nudge only after all of them. */
  readonly reply?: string;
  /** The framework's checkpoint that it runs from, so that a rewind can tell which effects it leaves behind. */
  readonly checkpoint?: string;
  /** The door's id for the call. Give it only if another process will settle it, with `Run.ticketFor`. */
  readonly call?: string;
  /** `call` was made for this request alone, so it can be withdrawn under that id if its answer is lost. */
  readonly refundable?: true;
  /** Where relative paths in `args` start, if not in this process's folder. */
  readonly cwd?: string;
  readonly remote?: RemoteAgent;
  readonly estimate?: Estimate;
  /** The same model call, as a run below this one had it admitted. What the two share is charged once. */
  readonly takes?: { readonly run: string; readonly action: number };
  /** An objection that the door's format raised. It is weighed with the rules: the stricter wins. */
  readonly objection?: Objection;
  /** The door will put the result to `Run.release`. Without this, an action whose result a rule judges is refused. */
  readonly withholds?: boolean;
  /**
   * The door runs the call with its ticket's `action.args`, which a reviewer may have edited. This returns such an edit as
   * the tool would get it, or throws if the tool would refuse it. Without this, the model is told what was approved.
   */
  acceptEdit?(args: unknown): unknown;
}

export interface WaitOptions {
  /** `return` hands a pending review back to the door. The default is to wait for it, until it expires. */
  readonly reviews?: "wait" | "return";
  /** The door suspends the run for a review that it is handed, so the review may stay open for longer. */
  readonly durable?: true;
  /** Ends any wait, for a review, a reset or other calls, with a refusal. */
  readonly signal?: AbortSignal;
  /** Hears which rules were evaluated, each time the action is put to the ledger. The last time stands. */
  judged?(rules: readonly Evaluation[]): void;
}

/** Where an action is asked for, and how its caller waits. Its fields take the place of the action's. */
export interface Caller extends Pick<Action, "node" | "path" | "actor" | "reply" | "checkpoint" | "parent"> {
  /** Aborts when the caller gives up. The action then does not start. */
  readonly signal?: AbortSignal;
  /** Ends any wait with a refusal, but lets an action that is admitted start. The default is `signal`. */
  readonly deadline?: AbortSignal;
  /** Hands a pending review to the framework, and returns only when it is time to ask again. Without it, the action waits. */
  readonly onReview?: (review: string) => void;
}

/** An admitted action that has yet to be settled. */
export interface Ticket {
  readonly id: number | string;
  readonly action: Action;
  readonly began: number;
  readonly effect: boolean;
  readonly tariff?: Tariff;
  /** The output that was reserved for a model call. It is below the estimate when a budget is nearly spent. */
  readonly outputTokens?: number;
  /** The same for the uses of the provider's own tools. */
  readonly toolUses?: number;
  /** A reviewer edited the action's arguments. This is the note, among the run's, that tells the model. */
  readonly edited?: string;
  /** The stamp of the published policies that it was admitted under. */
  readonly stamp?: string;
  /** It was rebuilt for an outcome that another process may have recorded already. */
  readonly again?: true;
}

export type Admission =
  | { readonly kind: "allow"; readonly ticket: Ticket }
  /** The effect has already happened. Give the model `result` and `note` instead of running it. */
  | { readonly kind: "repeat"; readonly result: unknown; readonly note: string }
  /** Give the model the error's message. */
  | { readonly kind: "deny"; readonly error: Denied }
  | { readonly kind: "review"; readonly review: string; readonly reason: string };

export type Release =
  /** Pass on this `result`, in which finds may be masked. `mask` does the same for a part of it. */
  | { readonly kind: "allow"; readonly result: unknown; mask(part: unknown): unknown }
  | Extract<Admission, { kind: "deny" | "review" }>;

/** A message in the user's role, and the agent's words that it follows, with the tool that took them. */
export interface UserMessage {
  readonly text: string;
  readonly answer?: string;
  readonly tool?: string;
}

export interface Outcome {
  /**
   * `error` with no `usage` gives a model call's reservation back. `unknown`, or `ok` with no `usage`, keeps it.
   * `not-run` gives it back too, and also the charges of an effect or of an action that was admitted with `call`.
   */
  readonly status: OutcomeStatus;
  /** What it returned, or the message of what it threw. */
  readonly result?: unknown;
  /** What to capture in its place, if the agent keeps its content. */
  readonly captured?: unknown;
  readonly usage?: Usage;
  /** The provider reported no usage, and `usage` is the door's estimate. */
  readonly estimated?: true;
  /** What loop detection sees. A tool's or MCP call's is made from its arguments and result, unless given or null. */
  readonly step?: Step | null;
  /** What the snapshots say that the call did. */
  readonly files?: FileChange;
  /** The call was rejected or interrupted at some earlier time, of which its door was not told. */
  readonly unreported?: boolean;
}
