// A request that crosses a network may arrive twice. Its receipt makes the second a replay of the first answer.
import { execute, lock, one, type Transaction, type Work } from "./transaction.js";

/** Far longer than any client goes on retrying. */
const KEPT_FOR = 3_600_000;

export function* once<T>(tx: Transaction, receipt: string, work: () => Work<T>): Work<T> {
  yield* lock(tx, [`receipt:${receipt}`]);
  const known = yield* one<{ answer: string }>("SELECT answer FROM receipts WHERE id = ?", receipt);
  if (known) return JSON.parse(known.answer) as T;
  const answer = yield* work();
  yield* execute("INSERT INTO receipts (id, at, answer) VALUES (?, ?, ?)", receipt, tx.now, JSON.stringify(answer));
  return answer;
}

export function* dropOldReceipts(tx: Transaction): Work<void> {
  yield* execute("DELETE FROM receipts WHERE at < ?", tx.now - KEPT_FOR);
}
