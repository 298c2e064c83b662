import { InputError } from "../errors.js";
import type { Act, RunEntry, Selector, Total } from "../ledger/entities.js";
import type { Ledger } from "../ledger/ledger.js";
import { topUpAmount } from "../text/amount.js";
import { nearest } from "../text/nearest.js";
import { printable } from "../text/printable.js";
import { shellWord } from "../text/shell-word.js";
import { liveRuns } from "./live-runs.js";
import { type Restrictions, restrictionsOn } from "./restrictions.js";
import { targetWords } from "./target.js";

export interface Topup extends Act {
  readonly budget: string;
  /** As a policy states a limit: `500`, `$5`, `90 min`. */
  readonly amount: string;
  readonly selector?: Selector;
  /** The value of the budget's `by`. */
  readonly group?: string;
}

export interface ToppedUp {
  readonly ledger: string;
  readonly amount: number;
  readonly total: Total;
  readonly reached: readonly RunEntry[];
  readonly holds: Restrictions;
}

/** The flags that pick this total out of its budget's. */
export function totalWords(total: Total): string {
  return `--for ${targetWords(total)}${total.group ? ` --by ${shellWord(total.group)}` : ""}`;
}

async function noTotal(ledger: Ledger, { budget }: Topup): Promise<InputError> {
  const totals = await ledger.totals({});
  const own = totals.filter((total) => total.budget === budget);
  if (own.length > 0) return whichOf(own, `${printable(budget)} has no such total. It has:`);
  const near = nearest(budget, new Set(totals.map((total) => total.budget)));
  const advice = near
    ? `Did you mean ${shellWord(near)}?`
    : "A total exists from its first charge. See: killcord status";
  return new InputError(`The budget "${printable(budget)}" has no total in ${ledger.where}. ${advice}`);
}

function whichOf(totals: readonly Total[], problem: string): InputError {
  const spentFirst = totals.toSorted((a, b) => Number(b.exhausted) - Number(a.exhausted));
  const lines = spentFirst.slice(0, 10).map((total) => `\n  ${totalWords(total)}${total.exhausted ? "  (spent)" : ""}`);
  return new InputError(`${problem}${lines.join("")}${totals.length > 10 ? `\n  and ${totals.length - 10} more` : ""}`);
}

/** Raises the limit of exactly one total. */
export async function topup(ledger: Ledger, request: Topup): Promise<ToppedUp> {
  const { budget, selector, group, by, reason } = request;
  const totalsOf = (id: string) => ledger.totals({ ...selector, budget: id, group });
  const named = await totalsOf(budget);
  // The budgets of the flags have the ids "--usd" and "--tokens".
  const [total, ...others] = named.length > 0 ? named : await totalsOf(`--${budget}`);
  if (!total) throw await noTotal(ledger, request);
  if (others.length > 0) throw whichOf([total, ...others], `${printable(budget)} has more than one total. Say which:`);
  const amount = topUpAmount(total, request.amount);
  const [raised = total] = await ledger.topup({ total: total.id, amount, by, reason });
  const scope = { target: total.target, agent: total.agent };
  const reached = await liveRuns(ledger, scope);
  return { ledger: ledger.where, amount, total: raised, reached, holds: await restrictionsOn(ledger, scope) };
}
