// An operator's latch must hold when the ledger is locked, full or damaged, which is when it is most needed.
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, Unavailable } from "../errors.js";
import { once } from "./rules/receipts.js";
import { entriesOf, type LatchAnswer, latch, setLatches } from "./rules/stopping.js";
import type { Transaction, Work } from "./rules/transaction.js";
import { bareLatch, type UnrecordedLatch } from "./rules/unrecorded.js";
import type { Store } from "./store.js";

/** More runs than this are listed after the commit, once they have been told. */
const LISTED_AT_ONCE = 200;
const TIME_TO_SIGNAL = 50;

/** `unlisted` has the ids of the runs that are too many for the stop to wait for their list. */
type EarlyAnswer = LatchAnswer & { readonly unlisted?: string[] };

function* latchAndListFew(tx: Transaction, request: UnrecordedLatch["request"]): Work<EarlyAnswer> {
  const { latches, runs } = yield* setLatches(tx, request);
  if (runs.length > LISTED_AT_ONCE) return { latches, reached: [], unlisted: runs };
  return { latches, reached: yield* entriesOf(runs) };
}

export async function latchWithFallback(store: Store, request: UnrecordedLatch["request"]): Promise<LatchAnswer> {
  const { unlisted, ...answer } = await setOrSave(store, request);
  if (!unlisted) return answer;
  await sleep(TIME_TO_SIGNAL);
  const reached = await store
    .transact("read", () => entriesOf(unlisted))
    .catch((error) => {
      throw new Unavailable(
        `The stop is in force, but the ${unlisted.length} runs that it reached cannot be listed. ${messageOf(error)}`,
      );
    });
  return { ...answer, reached };
}

async function setOrSave(store: Store, request: UnrecordedLatch["request"]): Promise<EarlyAnswer> {
  const dryRun = () => store.transact("read", (tx) => latch(tx, { ...request, dryRun: true }), { briefly: true });
  if (request.dryRun) return dryRun();
  try {
    const set = (tx: Transaction) => once(tx, request.receipt, () => latchAndListFew(tx, request));
    return await store.transact("operator", set, { briefly: true });
  } catch (error) {
    if (!(error instanceof Unavailable) || !store.saveUnrecordedLatch) throw error;
    const at = Date.now();
    let unrecorded = error.reason;
    const answer = await dryRun().catch((unread): LatchAnswer => {
      if (!(unread instanceof Unavailable)) throw unread;
      unrecorded += " It cannot be read either, so there may be live runs that are not listed.";
      return { latches: [bareLatch(request, at)], reached: [] };
    });
    try {
      store.saveUnrecordedLatch({ at, request, latches: answer.latches });
    } catch (unkept) {
      throw new Unavailable(`${error.reason} Nor can a file be made beside it: ${messageOf(unkept)}.`);
    }
    return { ...answer, unrecorded };
  }
}
