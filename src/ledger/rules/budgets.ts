// Weighs an action's charges against its budgets, and makes them.
import type { Grounds } from "../../decision.js";
import { awakeWithin } from "../../host/sleep.js";
import type { BudgetTerms } from "../../policy/policy.js";
import { formatAmount } from "../../text/amount.js";
import { formatDuration } from "../../text/duration.js";
import type { Charge, Warning } from "../claims.js";
import { type BudgetTotal, SUPERVISOR } from "./context.js";
import { raise, runFields } from "./events.js";
import { isInherited, ownTime } from "./own-time.js";
import type { Reservation } from "./pending.js";
import type { RunRow } from "./run-row.js";
import { lockOfTotal, totalFor } from "./total-slots.js";
import { add, read, rounded, saveTotal, type TotalRow, viewOf } from "./totals.js";
import { execute, lock, type Transaction, type Work } from "./transaction.js";
import type { Violation } from "./violations.js";
import { awaitsPerson } from "./waiting.js";

/**
 * The longest silence that counts as time spent by a run with no process of its own, such as a hook's session, or by a
 * supervisor, which is silent only while its machine sleeps. Any other run may be busy, with its event loop blocked.
 */
const MAX_SILENCE = 60_000;

/** A run with a `time` budget sends a pulse this often, unless its process is busy. */
const PULSE_INTERVAL = 250;

/** One charge, with its budget's reading of its total. */
export interface ChargeEntry {
  readonly charge: Charge;
  readonly budgetTotal: BudgetTotal;
  readonly total: TotalRow;
  spent: number;
  readonly limit: number;
}

/** When `still`, the run's time does not count. */
type Moment = "action" | "pulse" | "still";

/** Reads the totals that the charges draw on, and brings the run's time up to date. Invalid charges have no entry. */
export function* loadEntries(
  tx: Transaction,
  run: RunRow,
  charges: readonly Charge[],
  moment: Moment,
): Work<ChargeEntry[]> {
  const { budgets } = run.context;
  const valid: { charge: Charge; budgetTotal: BudgetTotal; id: string }[] = [];
  for (const charge of charges) {
    const budgetTotal = budgets[charge.budget];
    if (budgetTotal && charge.invalid === undefined)
      valid.push({ charge, budgetTotal, id: budgetTotal.total + charge.group });
  }
  if (tx.concurrent)
    yield* lock(
      tx,
      valid.map(({ id }) => lockOfTotal(id)),
    );
  const entries: ChargeEntry[] = [];
  for (const { charge, budgetTotal, id } of valid) {
    const loaded = entries.map((entry) => entry.total);
    const total = yield* totalFor(tx, budgetTotal, charge.group, { budgets, loaded });
    const sharing = valid.filter((other) => other.id === id && other.budgetTotal.terms.id === total.budget);
    total.views = `[${sharing.map((other) => viewOf(other.budgetTotal.terms))}]`;
    const { spent, limit } = yield* read(tx, total, budgetTotal.terms);
    entries.push({ charge, budgetTotal, total, spent, limit });
  }
  const allClocks = entries.filter(({ budgetTotal }) => budgetTotal.terms.measure === "time");
  const clocks = allClocks.filter(({ budgetTotal }) => !budgetTotal.reach);
  // A node's budget is charged by the run that is in the node, unless its total has all of the run's time anyway.
  const inNodes = allClocks.filter(({ total }) => !clocks.some((entry) => entry.total === total));
  // Whose time it is takes a read of the runs above, which an action leaves to the next pulse.
  const recent = moment === "action" && tx.now - run.clock < PULSE_INTERVAL && inNodes.length === 0;
  if (recent && clocks.some(({ budgetTotal }) => isInherited(run.context, budgetTotal))) return entries;
  const own = clocks.length > 0 ? yield* ownTime(run.context, clocks) : { timed: clocks, lost: [] };
  const { lost } = own;
  const timed = [...own.timed, ...inNodes];
  if (timed.length > 0 && moment !== "still" && !(yield* awaitsPerson(tx, run.context))) {
    const longest = run.context.leased || run.context.door === SUPERVISOR ? MAX_SILENCE : Infinity;
    const { sleeps } = charges.find((charge) => charge.sleeps) ?? {};
    const elapsed = Math.min(awakeWithin(tx.now - run.clock, sleeps), longest);
    for (const total of new Set(timed.map((entry) => entry.total))) {
      const sharing = timed.filter((entry) => entry.total === total);
      const spent = Math.max(0, elapsed - Math.min(...sharing.map(({ charge }) => charge.left ?? 0)));
      yield* add(tx, total, "spent", spent);
      for (const entry of sharing) entry.spent += spent;
    }
    // Should one of them be revived, it is not charged for this time again.
    for (const id of lost) yield* execute("UPDATE runs SET clock = clock + ? WHERE id = ?", elapsed, id);
  }
  run.clock = Math.max(run.clock, tx.now);
  return entries;
}

const amountOf = ({ charge, budgetTotal }: ChargeEntry): number =>
  budgetTotal.terms.measure === "time" ? 0 : charge.amount;

const leastOf = (entry: ChargeEntry): number => entry.charge.floor ?? amountOf(entry);

function fits(entry: ChargeEntry, amount: number, others: number): boolean {
  const used = entry.spent + others;
  // What is measured afterwards needs something to be left.
  const open = amount === 0 && (entry.charge.floor !== undefined || entry.budgetTotal.terms.measure === "time");
  return open ? used < entry.limit : rounded(used + amount) <= entry.limit;
}

function describe({ id, measure, per, by, window }: BudgetTerms, limit: number): string {
  const whom = per === "all" ? "all agents" : `this ${per}`;
  const span =
    window === undefined ? "" : typeof window === "number" ? ` in ${formatDuration(window)}` : ` a ${window}`;
  const group = by ? ` and this ${by.replace(/^labels\.(\w+)$/, "$1")}` : "";
  return `The budget "${id}" allows ${formatAmount(measure, limit)}${span} for ${whom}${group}`;
}

const leftOf = (entry: ChargeEntry): string =>
  formatAmount(entry.budgetTotal.terms.measure, Math.max(0, rounded(entry.limit - entry.spent)));

function overspent(entry: ChargeEntry): Grounds {
  const { terms } = entry.budgetTotal;
  const state =
    entry.spent >= entry.limit ? "it is spent" : `only ${leftOf(entry)} is left, which is too little for this`;
  const advice = {
    deny: " Stay within it, or tell the user that the limit is reached.",
    revoke: " The grant is now revoked. Tell the user that the limit is reached.",
    review: " A person must approve going over it.",
  }[terms.then as string];
  return { cause: "budget", rule: terms.id, reason: `${describe(terms, entry.limit)}, and ${state}.${advice ?? ""}` };
}

/** The budgets that have too little left for these entries, whatever becomes of other calls' estimates. */
export function exceeded(entries: readonly ChargeEntry[]): Violation[] {
  const over = entries.filter((entry) => !fits(entry, leastOf(entry), 0));
  for (const entry of entries) entry.total.exhausted = over.some(({ total }) => total === entry.total) ? 1 : 0;
  return over.map((entry) => {
    const { budgetTotal } = entry;
    return { then: budgetTotal.terms.then, grounds: overspent(entry), enforced: budgetTotal.enforced, budgetTotal };
  });
}

const scaled = (entry: ChargeEntry, share: number): number =>
  entry.charge.floor === undefined
    ? amountOf(entry)
    : Math.ceil(entry.charge.floor + share * (entry.charge.amount - entry.charge.floor) - 1e-6);

/**
 * The part of what is `left` for a call that is likely to need much less than its most. The first of several takes a
 * third and each other an eighteenth, so that a dozen can run together.
 */
function portionOf(left: number, { enough }: Charge, besideOthers: boolean): number {
  if (enough === undefined) return left;
  return besideOthers ? Math.max(enough, left / 18) : Math.max(4 * enough, left / 3);
}

/**
 * How much of the way from floor to amount the estimates can be given, or the entry for which other calls' estimates
 * leave no room. A caller that can wait is offered what will be left once they have settled, so that a busy moment
 * does not cut its answer short.
 */
export function shareOf(entries: readonly ChargeEntry[], impatient: boolean): number | ChargeEntry {
  const binding = entries.filter((entry) => entry.budgetTotal.enforced && fits(entry, leastOf(entry), 0));
  let share = 1;
  for (const { charge, limit, spent, total } of binding) {
    if (charge.floor === undefined || charge.amount <= charge.floor) continue;
    const all = limit - spent - (impatient ? total.reserved : 0);
    const left = Math.floor(Math.min(all, portionOf(all, charge, total.reserved > 0)));
    share = Math.max(0, Math.min(share, (left - charge.floor) / (charge.amount - charge.floor)));
  }
  return binding.find((entry) => !fits(entry, scaled(entry, share), entry.total.reserved)) ?? share;
}

export function reservedByOthers(entry: ChargeEntry): Grounds {
  const { terms } = entry.budgetTotal;
  const reason = `${describe(terms, entry.limit)}, and calls that are still running have reserved what is left. Try again when they have ended.`;
  return { cause: "budget", rule: terms.id, reason };
}

/** Charges the known amounts and reserves the estimates, each total once. */
export function* charge(tx: Transaction, entries: readonly ChargeEntry[], share: number): Work<Reservation[]> {
  const holds: Reservation[] = [];
  for (const entry of entries) {
    const { total, budgetTotal } = entry;
    if (budgetTotal.terms.measure === "time" || holds.some((hold) => hold.total === total.id)) continue;
    const sharing = entries.filter((other) => other.total === total);
    const amount = Math.max(...sharing.map((other) => scaled(other, share)));
    const estimate = entry.charge.floor !== undefined;
    if (estimate) total.reserved += amount;
    else {
      yield* add(tx, total, "spent", amount);
      for (const other of sharing) other.spent = rounded(other.spent + amount);
    }
    const { id: budget, measure } = budgetTotal.terms;
    holds.push({ total: total.id, budget, measure, amount, estimate, marked: total.marked });
  }
  return holds;
}

/** Writes the totals back. Returns what the model should be told, and raises `warn` as a total crosses its share. */
export function* saveEntries(tx: Transaction, run: RunRow, entries: readonly ChargeEntry[]): Work<Warning[]> {
  const warnings: Warning[] = [];
  for (const total of new Set(entries.map((entry) => entry.total))) {
    const entry = entries.find(
      ({ total: its, budgetTotal: { terms }, spent, limit }) =>
        its === total && terms.warn !== undefined && spent >= rounded(terms.warn * limit),
    );
    if (entry) {
      const { terms, target, enforced } = entry.budgetTotal;
      const reason = `${describe(terms, entry.limit)}, and ${leftOf(entry)} is left.`;
      const left = Math.max(0, entry.limit - entry.spent);
      if (enforced) warnings.push({ budget: terms.id, left, text: `${reason} Plan to finish within it.` });
      if (!total.warned) {
        yield* raise(tx, { type: "warn", cause: "budget", rule: terms.id, reason, target, ...runFields(run.context) });
      }
    }
    total.warned = entry ? 1 : 0;
    yield* saveTotal(tx, total);
  }
  return warnings;
}
