import { endsWithin } from "../host/waits.js";
import type { Settlement } from "../ledger/claims.js";
import type { FileChange } from "../loops/step.js";
import type { Outcome, Ticket } from "./action.js";
import { type CallListener, eventAfter } from "./call-events.js";
import { isCall } from "./claim-builder.js";
import { mayDeferOutcome } from "./defer.js";
import type { Run } from "./run.js";

/** How long an outcome waits to learn what the call did to the files. */
const SNAPSHOT_WAIT_MS = 2000;

const settled = new WeakSet<Ticket>();
/** The calls that were cut off before their tool answered, each with the recording of its unknown outcome. */
const unanswered = new WeakMap<Ticket, Promise<void>>();

/** Settles a ticket, once. It never throws: the action has happened, and its caller must get the result. */
export async function settle(run: Run, ticket: Ticket, outcome: Outcome): Promise<void> {
  if (settled.has(ticket)) return outcome.status === "not-run" ? correct(run, ticket, outcome) : undefined;
  settled.add(ticket);
  const event = run.onCall && eventAfter(run.id, ticket, outcome, run.signal.aborted);
  const saving = event && run.onCall?.(event);
  if (outcome.status === "unknown" && run.signal.aborted && isCall(ticket.action)) {
    const recording = record(run, ticket, outcome, true);
    unanswered.set(ticket, recording);
    return recording;
  }
  // An effect's outcome must not be lost to a crash meanwhile.
  const files = saving && run.policy.loops && !ticket.effect ? await fileChange(run, saving) : undefined;
  await record(run, ticket, files ? { ...outcome, files } : outcome);
  // A stop does not wait for the snapshot.
  if (saving) await run.race(() => saving).catch(() => {});
}

/** Replaces the unknown outcome of a call that was cut off. It is no further step for loop detection. */
async function correct(run: Run, ticket: Ticket, { status, result }: Outcome): Promise<void> {
  const recording = unanswered.get(ticket);
  if (!recording) return;
  unanswered.delete(ticket);
  const correcting = Promise.all([recording, run.correcting]).then(() => record(run, ticket, { status, result }));
  run.correcting = correcting;
  await correcting;
}

async function fileChange(run: Run, saving: ReturnType<CallListener>): Promise<FileChange | undefined> {
  const inTime = await run.race(() => endsWithin(SNAPSHOT_WAIT_MS, saving)).catch(() => false);
  return (inTime && (await saving)) || undefined;
}

async function record(run: Run, ticket: Ticket, outcome: Outcome, provisional?: true): Promise<void> {
  if (ticket.id === 0 || !run.claims) return;
  run.visits.leave(ticket.id);
  const made = run.claims.settlement(ticket, outcome);
  if (made.sketch && run.policy.loops?.judge) run.recent.add(ticket.action, outcome);
  const settlement = ticket.again || provisional ? { ...made, again: ticket.again, provisional } : made;
  const isNode = ticket.action.scope === "node";
  if (isNode && typeof ticket.id === "string") run.backlog.endNode(ticket.id);
  // A node's end changes no total and no window, so it can always wait for the next request.
  if ((isNode && !settlement.sketch) || mayDeferOutcome(run, ticket, settlement)) return run.backlog.add(settlement);
  const doubt = await send(run, settlement);
  if (doubt) await (await import("./second-opinion.js")).askAboutLoop(run, doubt);
  run.watcher.wake();
}

/** Resolves with how often the step's failure has come, if the ledger wants a judge asked about it. */
export async function send(run: Run, settlement: Settlement): Promise<number | undefined> {
  const { backlog, recordedTime } = run;
  if (backlog.flushing) await backlog.flushing;
  const own = backlog.numbered(recordedTime ? { ...settlement, recordedTime } : settlement);
  // A server of an earlier release would take no notice of what rides along here.
  const carried = backlog.defers ? backlog.take(own) : {};
  try {
    const answer = await run.ledger.settle({ run: run.id, ...own, ...carried });
    const { nudge, latch } = answer;
    run.confirm(carried, answer.backlog, own);
    if (nudge) run.unread.nudge(nudge);
    if (latch) run.applyLatch(latch);
    return answer.doubt;
  } catch (error) {
    run.tolerates(error);
    backlog.requeue(carried, error, own);
    return undefined;
  }
}
