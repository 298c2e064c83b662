// Reads all the records of a run and of the runs below it, however many there are.
import type { LedgerRecord } from "../ledger/entities.js";
import type { Ledger } from "../ledger/ledger.js";
import { MAX_LISTED } from "./target.js";

const MAX_POINTS = 200;

/** The `last` page of a run's records, and then each page before it. */
export async function* pagesBack(ledger: Ledger, run: string, last?: readonly LedgerRecord[]) {
  const listing = { target: `run:${run}`, limit: MAX_LISTED } as const;
  let page = last ?? (await ledger.records(listing));
  yield page;
  while (page.length === MAX_LISTED) {
    page = await ledger.records({ ...listing, before: page[0]?.id });
    yield page;
  }
}

/** At most 200 of a curve's points, evenly picked. The last is always among them. */
export function thinned<Point>(points: readonly Point[]): Point[] {
  const every = Math.ceil(points.length / MAX_POINTS);
  return points.filter((_, index) => (points.length - 1 - index) % every === 0);
}
