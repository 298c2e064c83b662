// The request that follows an action, for an outcome that cannot wait for the run's next one.
import type { Finding } from "../../loops/step.js";
import type { Backlog, Settlement, SettleResult } from "../claims.js";
import { applyBacklog } from "./backlog.js";
import { type Context, onlyObservesLoops } from "./context.js";
import { activeLatch } from "./latches.js";
import { seal } from "./records.js";
import { loadRun, saveRun } from "./run-row.js";
import { applySettlement } from "./settlement.js";
import type { Transaction, Work } from "./transaction.js";
import { storedWindow } from "./windows.js";

export function* settle(tx: Transaction, request: { run: string } & Settlement & Backlog): Work<SettleResult> {
  const run = yield* loadRun(tx, request.run, request.sketch && ((context) => [storedWindow(context)]));
  const earlier = yield* applyBacklog(tx, run, request);
  const action = request.action === request.deferred?.id ? earlier.node : undefined;
  const {
    finding,
    doubt,
    headroom = earlier.headroom,
  } = (yield* applySettlement(tx, run, action ? { ...request, action } : request)) ?? {};
  yield* saveRun(tx, run);
  if (run.state !== "running") yield* seal(tx, run);
  const backlog = request.defers && { backlog: { ...earlier, headroom } };
  if (finding) return { ...(yield* answerTo(tx, run.context, finding)), ...backlog };
  if (doubt && run.context.terms.loops?.judge) return { doubt, signalled: tx.signalled || undefined, ...backlog };
  return tx.signalled ? { signalled: true, ...backlog } : { ...backlog };
}

/** What a run is told of a finding. */
export function* answerTo(tx: Transaction, context: Context, finding: Finding): Work<SettleResult> {
  return {
    nudge: onlyObservesLoops(context) ? undefined : finding.reason,
    latch: finding.level === "stop" ? yield* activeLatch(context) : undefined,
    signalled: tx.signalled || undefined,
  };
}
