// What follows an action: charge what it really cost, look for a loop, record.

import { budgetTokens } from "../../prices/price.js";
import type { Settlement } from "../claims.js";
import { openPending, SETTLED, settlePending } from "./pending.js";
import { record, recordsNamed } from "./records.js";
import type { RunRow } from "./run-row.js";
import type { Transaction, Work } from "./transaction.js";
import { type WatchedStep, watchStep } from "./windows.js";

function* isRecorded(run: RunRow, action: number, name: string): Work<boolean> {
  return (yield* recordsNamed(run, name, action)).some(({ body }) => body.kind === "outcome" && body.action === action);
}

export function* applySettlement(tx: Transaction, run: RunRow, settlement: Settlement): Work<WatchedStep | undefined> {
  const { name, status, ms, usage, usd, estimated, inexact, sketch, captured } = settlement;
  const pending = settlement.action === 0 ? undefined : yield* settlePending(tx, run, settlement);
  const action = pending?.seq ?? settlement.action;
  // A call that was never admitted, or is settled already.
  if (typeof action !== "number" || pending?.settled) return undefined;
  if (settlement.again) {
    if (!pending && (yield* isRecorded(run, action, name))) return undefined;
    // The request that got no answer may still be on its way.
    if (action > 0 && !pending?.provisional) yield* openPending(run, action, undefined, SETTLED);
  }
  if (usage && !pending?.taken) {
    // SQLite's driver cannot read a larger integer, and a stop reads every live run.
    run.tokens = Math.min(run.tokens + budgetTokens(usage), Number.MAX_SAFE_INTEGER);
    run.usd = Math.min(run.usd + (usd ?? 0), Number.MAX_SAFE_INTEGER);
    if (inexact && run.inexact !== "unpriced") run.inexact = inexact;
  }
  run.active = tx.now;
  const readings = { now: settlement.recordedTime ?? tx.now, spent: run.usd };
  const watched = sketch && (yield* watchStep(tx, run.context, sketch, action > 0, readings));
  const { step, finding, similarity } = watched ?? {};
  const taken = pending?.taken || undefined;
  const cost = { usage, usd, estimated, inexact, taken, madeBy: pending?.madeBy };
  yield* record(tx, run, { kind: "outcome", action, name, status, ms, ...cost, step, similarity, finding, captured });
  return watched;
}
