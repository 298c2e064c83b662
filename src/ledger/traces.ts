// A run's timeline, and the graphs and processes that runs come from. All of it is plain JSON.

import type { Cause, Scope } from "../decision.js";
import type { Finding } from "../loops/step.js";
import type { Usage } from "../prices/price.js";
import type { Content, OutcomeStatus, RecordBody, RunEntry } from "./entities.js";
import type { Shaped } from "./shapes/fields.js";
import type * as shapes from "./shapes/traces.js";

/** What stands in a record for content, which is kept outside the chain so that it can be pruned. */
export interface ContentRef extends Omit<Content, "value"> {
  /** Of the value's JSON, if there was a value. */
  readonly digest?: string;
}

export type SpanKind = "model" | "tool" | "retriever" | "chain" | "rule";

/** `broken`: the action's data did not fit its condition. `failed`: its check gave no answer. */
export type RuleResult = "matched" | "unmatched" | "broken" | "failed";

export type SpanSequence = Shaped<typeof shapes.serial>;
export type SpanEvent = Shaped<typeof shapes.spans>["events"][number];

type Unsent<Event> = Event extends unknown ? Omit<Event, keyof SpanSequence | "run" | "at"> : never;
export type SpanBody = Unsent<SpanEvent>;

/** Content as a timeline shows it. `id` is what the `content` request takes. */
export type StepContent = Content & { readonly id?: string };

export interface StepEnd {
  readonly id: string;
  readonly status: OutcomeStatus;
  readonly ms?: number;
  /** Only what the provider reported. */
  readonly usage?: Usage;
  /** Millionths of a dollar. */
  readonly usd?: number;
  /** `usd` rests on an estimate of the usage or of the price. */
  readonly estimated?: true;
  /** Its model has no price, so its cost is not known. */
  readonly unpriced?: true;
  /** A gateway counted this call too, in its own run. */
  readonly taken?: true;
  readonly output: StepContent;
}

/** An action or a span. With no `status` it has not ended: it is in flight, or its end was lost. */
export interface TimelineStep extends Partial<StepEnd> {
  readonly id: string;
  readonly kind: Exclude<Scope, "rag"> | SpanKind;
  readonly name: string;
  readonly at: number;
  readonly parent?: string;
  readonly node?: string;
  /** The node's path, where that is more than its name. */
  readonly path?: string;
  /** An MCP server's tool that the scope `tool` covers too. */
  readonly asTool?: true;
  readonly provider?: string;
  /** From 2, for a retry. */
  readonly attempt?: number;
  /** What the gate said. A span did not pass the gate, and has none. */
  readonly decision?: Extract<RecordBody, { kind: "action" }>["decision"];
  /** This step is the judging of a call's result, not the call. */
  readonly on?: "result";
  readonly masked?: true;
  readonly observed?: true;
  readonly cause?: Cause;
  readonly rule?: string;
  readonly reason?: string;
  readonly review?: string;
  readonly amounts?: Readonly<Record<string, number>>;
  /** The names of the programs in a shell tool's command. */
  readonly programs?: readonly string[];
  /** A rule's. */
  readonly result?: RuleResult;
  readonly input?: StepContent;
}

/** What loop detection made of a step. `id` is absent for a message or a state, which is no action. */
export interface Comparison {
  readonly id?: string;
  readonly name: string;
  /** Its number in the loop window, which findings refer to. */
  readonly step: number;
  readonly similarity?: number;
  readonly finding?: Finding;
}

/** So many events never arrived, between these two moments. */
export interface Gap {
  readonly missing: number;
  readonly from: number;
  readonly to: number;
}

export interface TimelinePage {
  readonly run: RunEntry;
  /** Those that began in this page, by their start. */
  readonly steps: TimelineStep[];
  /** The ends of steps in earlier pages. Lay each over the step of its id. */
  readonly ends: StepEnd[];
  /** Those in this page that found something, or were measured. */
  readonly comparisons: Comparison[];
  /** All of the run's, on the last page. One closes if its events arrive late. */
  readonly gaps: Gap[];
  /** Ask again with this as `after`: at once if there is `more`, and later to follow a live run. */
  readonly cursor: string;
  readonly more: boolean;
}

export type Graph = Shaped<typeof shapes.graph>;
export type TopologyView = Shaped<typeof shapes.topologyView>;
export type NodeCounts = TopologyView["counts"][number];
export type Heartbeat = Shaped<typeof shapes.heartbeat>;
export type Connection = Shaped<typeof shapes.connection>;
