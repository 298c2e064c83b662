export interface Threshold {
  readonly default: number;
  readonly min: number;
  readonly max: number;
  readonly integer: boolean;
  /** Whether `off` (in code, `false`) is also a value: it turns that detector off. */
  readonly off: boolean;
  /** Whether it may also be set under `tools`. */
  readonly perTool: boolean;
  readonly meaning: string;
}

const count = { min: 2, max: 1_000_000, integer: true, off: true } as const;

/** Every number that `loops:` takes. The policy's schema is made from this table. */
export const THRESHOLDS = {
  repeats: { ...count, default: 5, perTool: true, meaning: "How often a step may come with the same result." },
  nudge: { ...count, default: 3, perTool: true, meaning: "The count at which the model is told to change course." },
} as const satisfies Record<string, Threshold>;

export type Thresholds = { readonly [Name in keyof typeof THRESHOLDS]: number | false };

/** The policy's `loops:`, with its defaults filled in. It is plain data: the ledger stores it with the run. */
export interface LoopSettings extends Thresholds {
  readonly then: "pause" | "stop" | "kill";
  /** Globs over the names of tools that are never looked at. */
  readonly ignore: readonly string[];
  /** Other thresholds for some tools, by a glob over their names. An exact name wins, then the first glob that fits. */
  readonly tools: Readonly<Record<string, Partial<Thresholds>>>;
}

export const DEFAULT_LOOPS: LoopSettings = {
  then: "stop",
  ignore: [],
  tools: {},
  ...(Object.fromEntries(Object.entries(THRESHOLDS).map(([name, row]) => [name, row.default])) as Thresholds),
};
