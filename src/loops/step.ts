/** Something an agent did, with what came of it. */
export type Step =
  | {
      readonly kind: "call";
      readonly actor?: string;
      readonly name: string;
      readonly args: unknown;
      readonly result: unknown;
      /** Known to have thrown or been refused. A failure that is only text in `result` leaves this unset. */
      readonly failed?: boolean;
    }
  | { readonly kind: "message"; readonly actor?: string; readonly text: string }
  | { readonly kind: "state"; readonly actor?: string; readonly state: unknown };

/** What a detector found. It holds no content, so it can be stored. */
export interface Finding {
  readonly level: "nudge" | "stop";
  readonly detector: string;
  /** A sentence for the model, or for the operator once the run is stopped. */
  readonly reason: string;
  /** The evidence: the numbers of the steps, counted from 1. */
  readonly steps: readonly number[];
  /** How alike those steps are, from 0 to 1. */
  readonly similarity: number;
}
