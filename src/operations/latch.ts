import type { Level } from "../decision.js";
import type { Latch, RunEntry } from "../ledger/entities.js";
import type { Act, Aim, Ledger } from "../ledger/ledger.js";

export interface Latched extends Aim {
  /** The ledger that was acted on. */
  readonly ledger: string;
  readonly level: Level;
  readonly dryRun: boolean;
  readonly latches: readonly Latch[];
  /** The live runs under those latches. */
  readonly reached: readonly RunEntry[];
  /** False if the ledger has never seen a run of the target, which may mean a slip of the keyboard. */
  readonly known: boolean;
}

/** Pauses, stops or kill-latches a target. Once it has resolved, no action under the latch is admitted. */
export async function latch(ledger: Ledger, aim: Aim, act: Act & { level: Level; dryRun?: boolean }): Promise<Latched> {
  const { latches, reached } = await ledger.latch({ ...aim, ...act });
  const known = reached.length > 0 || (await ledger.runs({ ...aim, limit: 1 })).length > 0;
  return { ledger: ledger.where, ...aim, level: act.level, dryRun: act.dryRun ?? false, latches, reached, known };
}
