import type { Grant, Latch, Total } from "../ledger/entities.js";
import type { Aim, Ledger, Listing } from "../ledger/ledger.js";
import { MOST_LISTED } from "./target.js";

/** What keeps an agent from going on. */
export interface Holds {
  readonly latches: readonly Latch[];
  /** Those that are spent. */
  readonly budgets: readonly Total[];
  /** Those that are revoked or have expired. */
  readonly grants: readonly Grant[];
}

/** The totals that can still refuse something: that of a run that has ended cannot. */
export async function openTotals(
  ledger: Ledger,
  listing: Listing & { budget?: string; group?: string },
): Promise<Total[]> {
  const totals = await ledger.totals({ ...listing, limit: MOST_LISTED });
  if (!totals.some(({ target }) => target.startsWith("run:"))) return totals;
  const live = await ledger.runs({ state: "running", limit: MOST_LISTED });
  const open = new Set(live.flatMap(({ id, parent, root }) => [id, parent, root].map((run) => `run:${run}`)));
  return totals.filter(({ target }) => !target.startsWith("run:") || open.has(target));
}

export async function holdsOn(ledger: Ledger, aim: Aim): Promise<Holds> {
  return {
    latches: await ledger.latches(aim),
    budgets: (await openTotals(ledger, aim)).filter((total) => total.exhausted),
    grants: (await ledger.grants(aim)).filter((grant) => grant.state !== "granted"),
  };
}
