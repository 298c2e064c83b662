// Spans reach the ledger late, perhaps twice and perhaps never, so they are kept outside the chain of records.
import { stringifyJson } from "../../text/json.js";
import type { Gap, SpanBody, SpanEvent, SpanSequence } from "../traces.js";
import { keepContent, spanContent } from "./contents.js";
import type { Stored } from "./records.js";
import { all, execute, lock, one, type Transaction, type Work } from "./transaction.js";

/** A sender's clock that is further off than this is set right. Less may be the time that the request took. */
const TOLERATED_SKEW = 5000;
const MAX_GAPS = 100;

/** `last` follows a source's last event, so that a loss at the end leaves a hole too. */
export type StoredSpan = Stored<SpanBody> | { readonly type: "last" };

/** Readers ask for what follows the last place that they saw, so one writer at a time gives out a run's places. */
function* lastPlace(run: string): Work<number> {
  const row = yield* one<{ place: number }>("SELECT place FROM spans WHERE run = ? ORDER BY place DESC LIMIT 1", run);
  return row?.place ?? 0;
}

function* isKnown(run: string, { source, n }: SpanSequence): Work<boolean> {
  return (yield* one("SELECT 1 FROM spans WHERE run = ? AND source = ? AND n = ?", run, source, n)) !== undefined;
}

function insert(run: string, place: number, { source, n }: SpanSequence, at: number, body: StoredSpan): Work<void> {
  return execute(
    "INSERT INTO spans (run, place, source, n, at, body) VALUES (?, ?, ?, ?, ?, ?)",
    ...[run, place, source, n, Math.round(at), stringifyJson(body)],
  );
}

function* addToRun(tx: Transaction, run: string, events: readonly SpanEvent[], skew: number): Work<void> {
  // It has been pruned, or it only observed and never reached the ledger.
  if (!(yield* one("SELECT 1 FROM runs WHERE id = ?", run))) return;
  let place = yield* lastPlace(run);
  for (const event of events) {
    if (yield* isKnown(run, event)) continue;
    const { run: _, source, n, at, ...body } = event;
    place++;
    const content = body.type === "rule" ? undefined : body.captured;
    const captured = content && (yield* keepContent(tx, run, spanContent(place), content));
    yield* insert(run, place, { source, n }, at + skew, { ...body, captured });
  }
}

export function* addSpans(tx: Transaction, request: { events: readonly SpanEvent[]; sent: number }): Work<null> {
  const { events, sent } = request;
  const skew = Math.abs(tx.now - sent) > TOLERATED_SKEW ? tx.now - sent : 0;
  const runs = [...new Set(events.map(({ run }) => run))].sort();
  const locks = runs.map((run) => `spans:${run}`);
  yield* lock(tx, locks);
  for (const run of runs) {
    const own = events.filter((event) => event.run === run);
    yield* addToRun(tx, run, own, skew);
  }
  return null;
}

/** Notes that `last` is the last event that its source will send. */
export function* closeSource(tx: Transaction, run: string, last: SpanSequence): Work<void> {
  yield* lock(tx, [`spans:${run}`]);
  const serial = { source: last.source, n: last.n + 1 };
  if (!(yield* isKnown(run, serial))) yield* insert(run, (yield* lastPlace(run)) + 1, serial, tx.now, { type: "last" });
}

export function* gapsIn(run: string, started: number): Work<Gap[]> {
  const holed = yield* one("SELECT 1 FROM spans WHERE run = ? GROUP BY source HAVING MAX(n) > COUNT(*) LIMIT 1", run);
  if (!holed) return [];
  const rows = yield* all<{ missing: number; since: number | null; at: number }>(
    `SELECT missing, since, at FROM (
       SELECT n - COALESCE(LAG(n) OVER serial, 0) - 1 AS missing, LAG(at) OVER serial AS since, at
       FROM spans WHERE run = ? WINDOW serial AS (PARTITION BY source ORDER BY n)
     ) AS neighbours WHERE missing > 0 ORDER BY at LIMIT ${MAX_GAPS}`,
    run,
  );
  return rows.map(({ missing, since, at }) => ({ missing, from: Math.min(since ?? started, at), to: at }));
}
