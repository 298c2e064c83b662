// A tool's own word that its call did nothing.
import { NotRun } from "../errors.js";
import { shared } from "../host/shared-state.js";
import type { Outcome, Ticket } from "./action.js";
import { isCall } from "./claim-builder.js";
import type { Run } from "./run.js";

/** When each error last ended a call. */
const ended = shared("notRunEnded", () => new WeakMap<NotRun, number>());

/**
 * The outcome of a call that threw `NotRun`, which loop detection sees as a failure. An error that comes up from a call
 * inside this one speaks only for that call: this one may have done something before it.
 */
export function outcomeIfNotRun({ action, began }: Ticket, error: unknown): Outcome | undefined {
  if (!(error instanceof NotRun) || !isCall(action)) return undefined;
  const inner = ended.get(error);
  ended.set(error, performance.now());
  if (inner !== undefined && !(inner < began)) return undefined;
  const { actor, name, args } = action;
  const result = error.message;
  return { status: "not-run", result, step: { kind: "call", actor, name, args, result, failed: true } };
}

/** Takes in what a tool threw after its call was cut off. Nothing waits for that tool any more. */
export function settleIfNotRun(run: Run, ticket: Ticket, error: unknown): void {
  const outcome = run.signal.aborted && outcomeIfNotRun(ticket, error);
  if (outcome) void run.settle(ticket, outcome);
}
