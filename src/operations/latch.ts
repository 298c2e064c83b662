import type { Level } from "../decision.js";
import type { StoppedRun } from "../ledger/confirmations.js";
import type { Act, Latch, RunEntry, Selector } from "../ledger/entities.js";
import type { Ledger } from "../ledger/ledger.js";
import { unconfirmedOf } from "./confirmation.js";

export const HOLDS_ANYWAY = "The stop is in force anyway, and will be recorded when the ledger is back.";

export interface Latched extends Selector {
  /** The ledger that was acted on. */
  readonly ledger: string;
  readonly level: Level;
  readonly dryRun: boolean;
  readonly latches: readonly Latch[];
  /** The live runs under those latches. */
  readonly reached: readonly RunEntry[];
  /** Why the ledger could not take the latches. They hold all the same, and are recorded when it is back. */
  readonly unrecorded?: string;
  /** The runs that are not known to have ended. A supervised command among them may still be running. */
  readonly unconfirmed: readonly StoppedRun[];
  /** False if the ledger has never seen a run of the target, which may mean a typing mistake. */
  readonly known: boolean;
}

/** Pauses, stops or kill-latches a target. Once it has resolved, no action under the latch is admitted. */
export async function latch(
  ledger: Ledger,
  selector: Selector,
  act: Act & { level: Level; dryRun?: boolean },
): Promise<Latched> {
  const set = await ledger.latch({ ...selector, ...act });
  // The latch holds, so a ledger that cannot be read is no reason to fail.
  const seen = async () => (await ledger.runs({ ...selector, limit: 1 }).catch(() => undefined))?.length !== 0;
  const known = set.reached.length > 0 || (await seen());
  const unconfirmed = await unconfirmedOf(ledger, { ...selector, ...set });
  return {
    ledger: ledger.where,
    ...selector,
    level: act.level,
    dryRun: act.dryRun ?? false,
    ...set,
    unconfirmed,
    known,
  };
}
