// An operator's latch that was set while the ledger could not be written to.
import { InputError } from "../../errors.js";
import type { Latch } from "../entities.js";
import { takesAgent } from "../label-targets.js";
import { once } from "./receipts.js";
import { type LatchRequest, latch } from "./stopping.js";
import type { Transaction, Work } from "./transaction.js";

export interface UnrecordedLatch {
  readonly id: string;
  readonly at: number;
  readonly request: LatchRequest & { readonly receipt?: string };
  /** What the request would have set, as far as the ledger could be read. */
  readonly latches: readonly Latch[];
}

/** The latch that a request asks for, when the ledger cannot say what else it would set. */
export function bareLatch({ target, agent, level, reason, by, order }: UnrecordedLatch["request"], at: number): Latch {
  const whose = takesAgent(target) ? agent : undefined;
  return { target, agent: whose, level, cause: "operator", reason: reason || "An operator stopped it.", at, by, order };
}

/** Records it once, under the time at which it was set. */
export function* recordLatch(tx: Transaction, { id, at, request }: UnrecordedLatch): Work<void> {
  try {
    yield* once(tx, request.receipt ?? `latch ${id}`, () => latch({ ...tx, now: at }, request));
  } catch (error) {
    // Its run is not in this ledger, so there is nothing to hold.
    if (!(error instanceof InputError)) throw error;
  }
  tx.durable = tx.signalled = true;
}
