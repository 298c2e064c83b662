// A request that crosses a network may arrive twice. Its receipt makes the second a replay of the first answer.
import { parseJson, stringifyJson } from "../../text/json.js";
import { execute, lock, one, type Query, type Transaction, type Work } from "./transaction.js";

/** Far longer than any client goes on retrying. */
const KEPT_FOR = 600_000;
const AT_ONCE = 5000;
/** A person may press a button again much later than a program tries again. */
export const OPERATORS_EXTRA = 24 * 3_600_000;

const FIND = "SELECT answer FROM receipts WHERE id = ?";
const INSERT = "INSERT INTO receipts (id, at, answer) VALUES (?, ?, ?)";

interface OnceOptions<T> {
  /** It may change an answer that is given again. */
  readonly replay?: (answer: T) => Work<T>;
  /** How much longer than usual the receipt is kept. */
  readonly extra?: number;
}

export function* once<T>(
  tx: Transaction,
  receipt: string | undefined,
  work: () => Work<T>,
  { replay, extra = 0 }: OnceOptions<T> = {},
): Work<T> {
  if (receipt === undefined) return yield* work();
  yield* lock(tx, [`receipt:${receipt}`]);
  const steps = work();
  let next = steps.next();
  // The work's first locks and reads share the receipt's round trip. It is told nothing, and writes nothing, until then.
  let prefetched: readonly Query[] = [];
  for (; !next.done && (next.value.op === "lock" || next.value.op === "prefetch"); next = steps.next()) {
    if (next.value.op === "lock") yield next.value;
    else prefetched = next.value.reads;
  }
  if (!next.done && "sql" in next.value && next.value.sql.startsWith("SELECT")) {
    yield { op: "prefetch", reads: [next.value, ...prefetched] };
  }
  const known = yield* one<{ answer: string }>(FIND, receipt);
  if (known) return replay ? yield* replay(parseJson(known.answer) as T) : (parseJson(known.answer) as T);
  while (!next.done) next = steps.next(yield next.value);
  const answer = next.value;
  yield* execute(INSERT, receipt, tx.now + extra, stringifyJson(answer));
  return answer;
}

/** Takes a receipt for work that is done outside a transaction. If it was taken, gives that work's answer once it has one. */
export function* claimReceipt<T>(tx: Transaction, receipt: string): Work<{ answer?: T } | undefined> {
  yield* lock(tx, [`receipt:${receipt}`]);
  const known = yield* one<{ answer: string }>(FIND, receipt);
  if (known) return parseJson(known.answer) as { answer?: T };
  yield* execute(INSERT, receipt, tx.now + OPERATORS_EXTRA, "{}");
  return undefined;
}

export const fillReceipt = (receipt: string, answer: unknown) =>
  execute("UPDATE receipts SET answer = ? WHERE id = ?", stringifyJson({ answer }), receipt);

export const dropReceipt = (receipt: string) => execute("DELETE FROM receipts WHERE id = ?", receipt);

/**
 * Drops some of those that were already old when the ledger's clock read `earlier`, and says what it reads now. A clock
 * that jumps makes every receipt look old at once, and a late copy of a reset would then undo the stop that followed it.
 */
export function* dropOldReceipts(tx: Transaction, earlier: number): Work<{ now: number; more: boolean }> {
  yield* lock(tx, ["receipts"]);
  const before = Math.min(tx.now, earlier) - KEPT_FOR;
  const edge = yield* one<{ at: number }>(
    `SELECT at FROM receipts WHERE at <= ? ORDER BY at LIMIT 1 OFFSET ${AT_ONCE}`,
    before,
  );
  yield* execute("DELETE FROM receipts WHERE at <= ?", edge?.at ?? before);
  return { now: tx.now, more: edge !== undefined };
}
