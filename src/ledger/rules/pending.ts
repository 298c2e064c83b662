// What an admitted action leaves open until it settles: its reservations, its effect, and the door's id for it.
import type { Measure } from "../../policy/policy.js";
import { budgetTokens } from "../../prices/price.js";
import type { Claim, Settlement } from "../claims.js";
import type { Context } from "./context.js";
import { closeEffect } from "./effects.js";
import { findContext, type RunRow } from "./run-row.js";
import { lockOfTotal } from "./total-slots.js";
import { add, findTotal, saveTotal, type TotalRow, takeBack } from "./totals.js";
import { all, execute, lock, one, type Transaction, type Work } from "./transaction.js";

export interface Reservation {
  readonly total: string;
  readonly budget: string;
  readonly measure: Measure;
  readonly amount: number;
  /** Reserved, where any other amount is spent. */
  readonly estimate: boolean;
  /** The end of the mark that it was spent under. */
  readonly marked: number;
}

export interface Pending {
  readonly holds: readonly Reservation[];
  readonly effect?: string;
  readonly model?: true;
  /** The gateway above its run meters this call. */
  readonly taken?: true;
  /** The run below from which a gateway has taken this call over. */
  readonly madeBy?: string;
  /** Its run ended first, and its reservations were spent. */
  readonly closed?: true;
  /** It was settled by an outcome that was sent again. The row stays, to turn the first copy away. */
  readonly settled?: true;
  /** It was settled as unknown, and only `not-run` can change that. The row keeps what that would give back. */
  readonly provisional?: true;
}

export const SETTLED: Pending = { holds: [], closed: true, settled: true };

export function* openPending(run: RunRow, seq: number, call: string | undefined, pending: Pending): Work<void> {
  const body = JSON.stringify(pending);
  run.unsettled++;
  yield* execute(
    "INSERT INTO pending (run, seq, call_id, body) VALUES (?, ?, ?, ?)",
    run.context.id,
    seq,
    call ?? null,
    body,
  );
}

function* update(run: string, seq: number, pending: Pending): Work<void> {
  yield* execute("UPDATE pending SET body = ? WHERE run = ? AND seq = ?", JSON.stringify(pending), run, seq);
}

function* withTotals(
  tx: Transaction,
  holds: readonly Reservation[],
  change: (total: TotalRow, reservation: Reservation) => Work<void>,
) {
  yield* lock(
    tx,
    holds.map((reservation) => lockOfTotal(reservation.total)),
  );
  for (const reservation of holds) {
    const total = yield* findTotal(reservation.total);
    if (!total) continue;
    yield* change(total, reservation);
    yield* saveTotal(tx, total);
  }
}

function* release(tx: Transaction, total: TotalRow, reservation: Reservation, spent: number): Work<void> {
  total.reserved = Math.max(0, total.reserved - reservation.amount);
  yield* add(tx, total, "spent", spent);
}

/** What a call really cost. When that is not known, it cost its estimate, unless it failed before it used anything. */
function actual({ measure, amount }: Reservation, { status, usage, usd }: Settlement): number {
  if (usage) return measure === "usd" ? (usd ?? amount) : budgetTokens(usage);
  return status === "error" || status === "not-run" ? 0 : amount;
}

/** Settles what the action left open, if anything, and returns it with the action's number. */
export function* settlePending(
  tx: Transaction,
  run: RunRow,
  settlement: Settlement,
): Work<(Pending & { seq: number }) | undefined> {
  const { action, status } = settlement;
  if (run.unsettled === 0) return undefined;
  const row = yield* one<{ seq: number; body: string }>(
    `SELECT seq, body FROM pending WHERE run = ? AND ${typeof action === "number" ? "seq" : "call_id"} = ? ORDER BY seq DESC LIMIT 1`,
    run.context.id,
    action,
  );
  if (!row) return undefined;
  const pending = JSON.parse(row.body) as Pending;
  if (pending.settled || (pending.provisional && status !== "not-run"))
    return { ...pending, seq: row.seq, settled: true };
  const refunds = (reservation: Reservation): boolean =>
    status === "not-run" && reservation.measure !== "steps" && (!pending.closed || !!pending.provisional);
  const open = pending.holds.filter((reservation) => reservation.estimate || refunds(reservation));
  yield* withTotals(tx, open, (total, reservation) => {
    if (!reservation.estimate) return takeBack(total, reservation.amount, reservation.marked);
    if (settlement.inexact && reservation.measure === "usd") total.estimated = tx.now;
    if (pending.closed)
      return add(tx, total, "spent", Math.max(0, actual(reservation, settlement) - reservation.amount));
    return release(tx, total, reservation, actual(reservation, settlement));
  });
  if (pending.effect) yield* closeEffect(tx, pending.effect, settlement);
  if (settlement.provisional && status === "unknown") {
    const holds = pending.holds.filter((reservation) => !reservation.estimate);
    const kept: Pending = { holds, effect: pending.effect, closed: true, provisional: true };
    yield* update(run.context.id, row.seq, kept);
    return { seq: row.seq, ...kept };
  }
  yield* execute("DELETE FROM pending WHERE run = ? AND seq = ?", run.context.id, row.seq);
  run.unsettled--;
  return { seq: row.seq, ...pending, provisional: undefined };
}

/** For a run that has ended or is lost: what it had reserved stays spent, and its open effects are unknown. */
export function* closePending(tx: Transaction, { context: { id: run }, unsettled }: RunRow): Work<void> {
  if (unsettled === 0) return;
  for (const row of yield* all<{ seq: number; body: string }>("SELECT seq, body FROM pending WHERE run = ?", run)) {
    const pending = JSON.parse(row.body) as Pending;
    if (pending.closed) continue;
    const reserved = pending.holds.filter((reservation) => reservation.estimate);
    yield* withTotals(tx, reserved, (total, reservation) => release(tx, total, reservation, reservation.amount));
    if (pending.effect) yield* closeEffect(tx, pending.effect, { status: "unknown" });
    yield* update(run, row.seq, { ...pending, closed: true });
  }
}

/**
 * Takes over a model call that a run below had admitted: its reservations on the totals that the claim also draws on
 * are given back. Returns the totals on which the call has already been counted as a step, or nothing if there
 * is no such call.
 */
export function* takeOver(tx: Transaction, context: Context, { takes, charges }: Claim): Work<Set<string> | undefined> {
  const below = takes && (yield* findContext(tx, takes.run))?.ancestors.some((member) => member.id === context.id);
  if (!takes || !below) return undefined;
  const row = yield* one<{ body: string }>(
    "SELECT body FROM pending WHERE run = ? AND seq = ?",
    takes.run,
    takes.action,
  );
  const pending = row && (JSON.parse(row.body) as Pending);
  if (!pending?.model || pending.closed) return undefined;
  const ours = new Set(charges.map(({ budget, group }) => `${context.budgets[budget]?.total}${group}`));
  const shared = pending.holds.filter((reservation) => reservation.estimate && ours.has(reservation.total));
  yield* withTotals(tx, shared, (total, reservation) => release(tx, total, reservation, 0));
  const holds = pending.holds.filter((reservation) => !shared.includes(reservation));
  yield* update(takes.run, takes.action, { ...pending, holds, taken: true });
  return new Set(
    holds.filter((reservation) => reservation.measure === "steps").map((reservation) => reservation.total),
  );
}
