import { fitsGlob } from "../text/glob.js";

/** The thresholds that a tool may have its own of. `false` turns one off. */
export interface ToolThresholds {
  readonly nudge: number | false;
  readonly repeats: number | false;
  readonly polls: number | false;
  readonly wait_minutes: number | false;
  readonly wait_usd: number | false;
  readonly actions: number | false;
  readonly presses: number | false;
  readonly errors: number | false;
  readonly rewordings: number | false;
  readonly deadlock: number | false;
  readonly iterations: number | false;
  readonly reworded: number;
}

export interface Thresholds extends ToolThresholds {
  readonly chatter: number | false;
  readonly refusals: number | false;
  readonly restated: number;
}

export interface Threshold {
  readonly default: number | false;
  readonly min: number;
  readonly max: number;
  readonly integer: boolean;
  /** Whether `off` (in code, `false`) is also a value: it turns that detector off. */
  readonly off: boolean;
  /** Whether it may also be set under `tools`. */
  readonly perTool: boolean;
  readonly meaning: string;
}

const count = { min: 2, max: 1_000_000, integer: true, off: true, perTool: true } as const;
const share = { min: 0, max: 1, integer: false, off: false, perTool: true } as const;

/** Every number that `loops:` takes. The policy's schema is made from this table. */
export const THRESHOLDS: Readonly<Record<keyof Thresholds, Threshold>> = {
  nudge: {
    ...count,
    default: 3,
    meaning: "After this many steps in a row with no progress, killcord tells the model to try something else.",
  },
  repeats: {
    ...count,
    default: 5,
    meaning: "How many times in a row a call may get the same result, or a graph may reach the same state.",
  },
  polls: {
    ...count,
    default: 80,
    meaning: "How many times an agent may poll with no change. A poll after a sleep counts as one fifth.",
  },
  wait_minutes: { ...count, min: 1, default: 120, meaning: "How many minutes an agent may poll with no change." },
  wait_usd: {
    ...count,
    min: 0.01,
    integer: false,
    default: 10,
    meaning: "How many dollars a run may spend while it polls for one thing.",
  },
  actions: {
    ...count,
    default: 60,
    meaning: "How many times in a row a click or a measurement may get the same result.",
  },
  presses: {
    ...count,
    default: 300,
    meaning: "How many times in a row a key press or a scroll may get the same result.",
  },
  errors: { ...count, default: 6, meaning: "How many similar calls in a row may get the same error or refusal." },
  rewordings: { ...count, default: 5, meaning: "How many reworded calls in a row may get the same result." },
  chatter: { ...count, default: 8, perTool: false, meaning: "How many messages in a row may say nothing new." },
  refusals: {
    ...count,
    default: 3,
    perTool: false,
    meaning: "How many times the same answer may be rejected with the same message.",
  },
  deadlock: {
    ...count,
    default: 6,
    meaning: "How many turns in a row agents may only wait for each other or hand the task over.",
  },
  iterations: {
    ...count,
    min: 1,
    default: false,
    meaning: "How many steps of any kind may follow one message from the user.",
  },
  reworded: {
    ...share,
    default: 0.25,
    meaning: "How similar two calls must be, from 0 to 1, to count as a rewording.",
  },
  restated: {
    ...share,
    default: 0.6,
    perTool: false,
    meaning: "How similar two messages must be, from 0 to 1, to count as saying the same.",
  },
};

/** The policy's `loops:`, with its defaults filled in. It is plain data: the ledger stores it with the run. */
export interface LoopSettings extends Thresholds {
  readonly then: "pause" | "stop" | "kill";
  /** The model that is asked when a failure outlasts edit after edit. */
  readonly judge?: { readonly provider: "ollama" | "openai" | "jev"; readonly model: string };
  /** Globs over the names of tools that are never looked at. */
  readonly ignore: readonly string[];
  /** Other thresholds for some tools, by a glob over their names. An exact name wins, then the first glob that fits. */
  readonly tools: Readonly<Record<string, Partial<ToolThresholds>>>;
}

/** A run that an earlier release opened has no value for a newer threshold. */
export const limitOf = (thresholds: Thresholds, name: keyof Thresholds): number | false =>
  thresholds[name] ?? THRESHOLDS[name].default;

export const DEFAULT_LOOPS: LoopSettings = {
  then: "stop",
  ignore: [],
  tools: {},
  ...(Object.fromEntries(Object.entries(THRESHOLDS).map(([name, row]) => [name, row.default])) as object as Thresholds),
};

/** The key of `tools` that covers this tool, if any. */
export function globFor(settings: LoopSettings, tool: string): string | undefined {
  return Object.hasOwn(settings.tools, tool) ? tool : Object.keys(settings.tools).find((glob) => fitsGlob(glob, tool));
}
