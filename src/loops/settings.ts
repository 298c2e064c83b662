/** The policy's `loops:`, with its defaults filled in. It is plain data: the ledger stores it with the run. */
export interface LoopSettings {
  readonly then: "pause" | "stop" | "kill";
  /** Globs over the names of tools that are never looked at. */
  readonly ignore: readonly string[];
}
