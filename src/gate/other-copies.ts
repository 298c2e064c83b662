// The runs of other copies of killcord in this process. Only their ids are used, as a supervisor's is.
import { shared } from "../host/shared-state.js";
import type { Ledger } from "../ledger/ledger.js";
import { currentRun } from "./run.js";

type RunFinder = () => { readonly id: string; readonly ledger: { readonly where: string } } | undefined;

const finders = shared("currentRun", () => new Set<RunFinder>()).add(currentRun);

/** The run on the same ledger whose work this is, if another copy started it. */
export function runOfOtherCopy({ where }: Ledger): string | undefined {
  if (finders.size === 1 || where === "memory") return undefined;
  return [...finders].map((find) => find()).find((run) => run?.ledger.where === where)?.id;
}
