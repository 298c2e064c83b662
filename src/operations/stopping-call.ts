// Which call a run was stopped or blocked at.
import type { Grounds, Scope } from "../decision.js";
import type { LedgerRecord, RunEntry, Selector } from "../ledger/entities.js";
import type { Ledger } from "../ledger/ledger.js";
import { MAX_LISTED } from "./target.js";

export interface StoppingCall {
  /** It may be a run below this one or above it, or an earlier one on its thread. */
  readonly run: string;
  /** The number of its record in that run. */
  readonly seq: number;
  readonly scope: Scope;
  readonly name: string;
  /** False if it was only refused: a denial sets no latch, and an operator's stop needs no call. */
  readonly setLatch: boolean;
}

type ActionRecord = LedgerRecord & { kind: "action" };

export async function stoppingCall(ledger: Ledger, run: RunEntry, grounds: Grounds): Promise<StoppingCall | null> {
  const fits = (record: LedgerRecord): record is ActionRecord =>
    record.kind === "action" && !record.observed && record.cause === grounds.cause && record.rule === grounds.rule;
  const refusals = async (selector: Selector) =>
    (await ledger.records({ ...selector, refused: true, limit: MAX_LISTED })).filter(fits);
  // After a reset the same rule can set the latch again, which says nothing of this run.
  const setterIn = (records: ActionRecord[]) =>
    records.findLast(({ setLatch, at }) => setLatch && at <= (run.ended ?? at));

  const own = await refusals({ target: `run:${run.id}` });
  let call = run.state === "blocked" ? own.at(-1) : setterIn(own);
  // A rule's latch is on the thread, and every latch reaches the runs below.
  if (!call && grounds.cause === "rule")
    call = setterIn(await refusals({ target: `thread:${run.thread}`, agent: run.agent }));
  if (!call && run.parent && (grounds.cause === "rule" || grounds.cause === "budget")) {
    // An agent's key may not read the run above, if that is another agent's.
    call = setterIn(await refusals({ target: `run:${run.root}` }).catch(() => []));
  }
  call ??= own.find(({ decision }) => decision === "halt");
  return call ? { run: call.run, seq: call.seq, scope: call.scope, name: call.name, setLatch: !!call.setLatch } : null;
}
