import { setTimeout as sleep } from "node:timers/promises";
import { InputError, messageOf } from "../errors.js";
import type { Act } from "../ledger/entities.js";
import type { Ledger } from "../ledger/ledger.js";
import type { PruneCursor, Pruned, Retention } from "../ledger/retention.js";
import { durationOf } from "./durations.js";

const HOUR = 3_600_000;
/** Longer than another process sleeps between its tries for SQLite's lock. */
const STEP_INTERVAL = 12;

/** The ages as they were typed. `prefix` makes the flag's or the option's name, for an error. */
export function retentionOf(typed: { content?: string; runs?: string }, prefix: string): Retention {
  return { content: ageOf(`${prefix}content`, typed.content), runs: ageOf(`${prefix}runs`, typed.runs) };
}

/** Elsewhere `90` is seconds and `6m` minutes. Here they may well be meant as days and months, and nothing comes back. */
function ageOf(what: string, typed: string | undefined): number | undefined {
  if (/^\s*[\d.]+\s*m?\s*$/i.test(String(typed))) {
    throw new InputError(`${what} needs an age in days, hours or seconds, such as 90d, 12h or 30s.`);
  }
  return durationOf(what, typed);
}

/** Prunes all that is due. It can be cut off at any moment, and the next one finishes the job. */
export async function prune(
  ledger: Ledger,
  request: Retention & Act,
  { signal, onStep }: { signal?: AbortSignal; onStep?: (sofar: Pruned) => void } = {},
): Promise<Pruned> {
  if (request.content === undefined && request.runs === undefined) {
    throw new InputError("Give an age for content, for runs or for both: killcord prune --content 30d --runs 90d");
  }
  const sum = { runs: 0, records: 0, contents: 0 };
  let from: PruneCursor | undefined;
  do {
    const { next, runs, records, contents } = await ledger.prune({ ...request, from });
    sum.runs += runs;
    sum.records += records;
    sum.contents += contents;
    onStep?.(sum);
    if (next?.stage === from?.stage) await sleep(STEP_INTERVAL);
    from = next;
  } while (from && !signal?.aborted);
  return sum;
}

/** Prunes now and every hour, until `signal` aborts. It never rejects. */
export async function keepPruning(
  ledger: Ledger,
  retention: Retention,
  { signal, warn }: { signal: AbortSignal; warn(text: string): void },
): Promise<void> {
  while (!signal.aborted && (retention.content ?? retention.runs) !== undefined) {
    await prune(ledger, { ...retention, by: "retention" }, { signal }).catch((error: unknown) => {
      warn(`Pruning stopped, and will be tried again in an hour. ${messageOf(error)}`);
    });
    await sleep(HOUR, undefined, { signal }).catch(() => {});
  }
}
