// A look at whether an action may start, which charges and records nothing. It serves a call that was admitted some
// time before it runs, and a node whose record is deferred.
import type { Scope } from "../../decision.js";
import { withheld } from "./grants.js";
import { activeLatch, latchesOver } from "./latches.js";
import { peekRun } from "./run-row.js";
import type { Transaction, Work } from "./transaction.js";

export interface Recheck {
  readonly run: string;
  readonly scope: Scope;
  readonly name: string;
  readonly stamp?: string;
  /** With these two, as a claim has them, the run must also be live, under that policy and with that record. */
  readonly policy?: string;
  readonly seen?: number;
}

export function* recheck(tx: Transaction, request: Recheck): Work<boolean> {
  const { context, state, seq } = yield* peekRun(tx, request.run, (known) => [latchesOver(known)]);
  const { policy, seen = 0 } = request;
  if (policy !== undefined && (policy !== context.terms.policy || state !== "running" || seen > seq)) return false;
  if (request.stamp !== context.published?.inForce.stamp || (yield* activeLatch(context, tx.unrecorded))) return false;
  return !(yield* withheld(tx, context, request.scope, request.name))?.enforced;
}
