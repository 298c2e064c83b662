// An operator's change happens once, however often it is sent with the same receipt, and to whichever server.
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { Conflict } from "../errors.js";
import { claimReceipt, dropReceipt, fillReceipt } from "../ledger/rules/receipts.js";
import { digest } from "../text/fingerprint.js";
import { stringifyJson } from "../text/json.js";
import type { Call } from "./route.js";

/** How long a copy of a request waits for the answer to the first. */
const MAX_WAIT = 10_000;
const POLL = 100;

export const receiptField = z
  .string()
  .optional()
  .describe("Such as a UUID. With it, a change can be sent again and happen once.");

/** A script that gave one receipt to a reset and then to a stop must not have the stop taken for a copy. */
export function receiptFor({ receipt: { receipt } }: Call, action: string, asked: object): string | undefined {
  return receipt && `${receipt} ${digest(action + stringifyJson({ ...asked, reason: undefined }))}`;
}

/** For a change outside the ledger, which cannot share a transaction with its receipt. */
export async function changeOnce<T>(
  { server }: Call,
  receipt: string | undefined,
  change: () => Promise<T>,
): Promise<T> {
  if (receipt === undefined) return change();
  const { store } = server;
  for (const deadline = performance.now() + MAX_WAIT; ; await sleep(POLL)) {
    const earlier = await store.transact("agent", (tx) => claimReceipt<T>(tx, receipt));
    if (!earlier) break;
    if (earlier.answer !== undefined) return earlier.answer;
    if (performance.now() > deadline) {
      throw new Conflict("The server has begun this request already, and has not finished it. Wait, and look again.");
    }
  }
  // If the ledger fails now, the caller must still learn what came of the change.
  const answer = await change().catch(async (error: unknown) => {
    await store.transact("agent", () => dropReceipt(receipt)).catch(() => {});
    throw error;
  });
  await store.transact("agent", () => fillReceipt(receipt, answer)).catch(() => {});
  return answer;
}
