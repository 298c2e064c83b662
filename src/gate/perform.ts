// The path of one action. `perform` is the whole of it: admit, run, settle, and judge the result. A door that is told
// of an action's start and its end separately calls `begin` and `finish`, and `release` if the result is withheld.
import { setImmediate as nextTurn } from "node:timers/promises";
import { Denied, messageOf } from "../errors.js";
import { withFields } from "../text/record.js";
import type { Action, Admission, Caller, Outcome, Release, Ticket, WaitOptions } from "./action.js";
import { eventBefore } from "./call-events.js";
import { outcomeIfNotRun } from "./not-run.js";
import { refundableIfCharged } from "./refundable.js";
import type { Run } from "./run.js";

type Work<T> = (signal: AbortSignal, ticket: Ticket) => T | PromiseLike<T>;

/** What an action's work returned or threw. */
export type Ended<T> = { readonly result: T } | { readonly error: unknown };

/** An answer that leaves nothing to wait for. */
export type Decided<Answer> = Exclude<Answer, { kind: "review" }>;

/** A caller that may ask to be given a pending review as the answer. */
export type ReviewingCaller = Caller & Pick<WaitOptions, "durable"> & Required<Pick<WaitOptions, "reviews">>;

/** Where a framework's ways differ from those of a plain function call. */
export interface Translation<T> {
  /** Answers a refused call. The default is to throw. */
  refused?(error: Denied): T;
  /** Answers a repeat of an effect. The default is the recorded result, with the note kept for the model. */
  repeated?(result: unknown, note: string): T;
  /** Amends the outcome that is recorded for a result. */
  returned?(result: T): Partial<Outcome> | Promise<Partial<Outcome>>;
  /** Amends the outcome that is recorded for an error. */
  threw?(error: unknown, cutOff: boolean): Partial<Outcome> | undefined;
  /** Puts what the action gave to the rules on results, and returns or throws what may be passed on. */
  release?(ended: Ended<T>): T | Promise<T>;
  /** It is harmless to run again, so a review of its result may go to `onReview`. Any other is waited for. */
  readonly rerunnable?: true;
}

/** Runs `work` if the gate admits the action. Resolves with what may be passed on of its result. */
export async function perform<T>(
  run: Run,
  action: Action,
  work: Work<T>,
  caller: Caller = {},
  door: Translation<T> = {},
): Promise<T> {
  const asked = refundableIfCharged(run, action.withholds ? action : withFields(action, { withholds: true }));
  const admission = await begin(run, asked, caller);
  switch (admission.kind) {
    case "allow":
      return execute(run, admission.ticket, work, caller, door);
    case "repeat":
      if (door.repeated) return door.repeated(admission.result, admission.note);
      run.unread.add(admission.note);
      return admission.result as T;
    case "deny":
      if (door.refused) return door.refused(admission.error);
      throw admission.error;
  }
}

/**
 * Asks the gate, and waits out a pause or a review. It throws once the run is over or the caller has given up, and then
 * gives back whatever was admitted meanwhile.
 */
export function begin(run: Run, action: Action, caller: ReviewingCaller): Promise<Admission>;
export function begin(run: Run, action: Action, caller?: Caller): Promise<Decided<Admission>>;
export async function begin(run: Run, action: Action, caller: Caller & WaitOptions = {}): Promise<Admission> {
  const { node = action.node, path = action.path, actor = action.actor, reply = action.reply } = caller;
  const { checkpoint = action.checkpoint, parent = action.parent ?? run.step } = caller;
  const placed = withFields(action, { node, path, actor, reply, checkpoint, parent });
  const asked = caller.signal ? refundableIfCharged(run, placed) : placed;
  try {
    for (;;) {
      throwIfOver(run, caller);
      const admission = await run.admit(asked, waitOptionsOf(caller));
      const event = run.onCall && admission.kind === "allow" && eventBefore(run.id, admission.ticket);
      // A stop does not wait for the snapshot, and one that comes meanwhile still keeps the call from starting.
      if (event) await run.race(() => run.onCall?.(event)).catch(() => {});
      if (admission.kind === "allow" && !isOver(run, caller)) {
        run.inFlight.add(admission.ticket);
        return admission;
      }
      if (admission.kind === "allow") await run.settle(admission.ticket, { status: "not-run" });
      throwIfOver(run, caller);
      // Without a turn of the event loop, code that catches a refusal and tries again would freeze the process.
      if (admission.kind === "deny") await nextTurn();
      if (admission.kind !== "review" || !caller.onReview) return admission;
      caller.onReview(admission.review);
    }
  } catch (error) {
    await nextTurn();
    throw error;
  }
}

/** `begin`, for an action that has no message in which to tell the model of a refusal. */
export async function beginOrThrow(run: Run, action: Action, caller?: Caller): Promise<Ticket> {
  const admission = await begin(run, action, caller);
  if (admission.kind === "allow") return admission.ticket;
  throw admission.kind === "deny" ? admission.error : new Denied({ cause: "effect", reason: admission.note });
}

/** Runs an action that has begun, and finishes it. A stop does not wait for `work`, whose outcome is then unknown. */
export async function execute<T>(
  run: Run,
  ticket: Ticket,
  work: Work<T>,
  caller: Caller = {},
  door: Translation<T> = {},
): Promise<T> {
  if (run.signal.aborted) {
    await run.settle(ticket, { status: "not-run" });
    throw run.signal.reason;
  }
  let ended: Ended<T>;
  try {
    ended = { result: await run.race(() => work(caller.signal ?? run.signal, ticket), ticket) };
  } catch (error) {
    ended = { error };
  }
  return finishOrThrow(run, ticket, ended, caller, door);
}

/** Records an action's outcome, once. Resolves with whether its result is withheld until `release` has answered. */
export async function finish(run: Run, ticket: Ticket, outcome: Outcome): Promise<boolean> {
  await run.settle(ticket, outcome);
  const { scope, name, asTool } = ticket.action;
  return run.withholds(scope, name, asTool);
}

/** `finish` and `release`, for a function call. It returns what may be passed on of a result, and throws all else. */
export async function finishOrThrow<T>(
  run: Run,
  ticket: Ticket,
  ended: Ended<T>,
  caller: Caller = {},
  door: Translation<T> = {},
): Promise<T> {
  const judged = <Value>(value: Value) =>
    released(run, ticket.action, value, door.rerunnable ? caller : { ...caller, onReview: undefined });
  if ("result" in ended) {
    const { result } = ended;
    const outcome: Outcome = { status: "ok", result, ...(door.returned && (await door.returned(result))) };
    const withheld = await finish(run, ticket, outcome);
    return door.release ? door.release(ended) : withheld ? judged(result) : result;
  }
  const { error } = ended;
  const message = messageOf(error);
  const cutOff = run.signal.aborted || caller.signal?.aborted === true;
  const notRun = outcomeIfNotRun(ticket, error);
  const outcome = notRun ?? { status: cutOff ? "unknown" : "error", result: message, ...door.threw?.(error, cutOff) };
  await finish(run, ticket, outcome);
  if (run.halted) throw run.halted;
  // A tool's error reaches the model as its result does. A provider's error is no answer, and no rule judges it.
  if ((outcome.status !== "error" && !notRun) || ticket.action.estimate) throw error;
  if (door.release) return door.release(ended);
  const cleared = await judged(message);
  throw cleared === message ? error : new Error(cleared);
}

/** What may be passed on of a settled action's result. It throws a refusal. */
export async function released<T>(run: Run, action: Action, result: T, caller: Caller = {}): Promise<T> {
  if (!run.withholds(action.scope, action.name, action.asTool)) return result;
  const answer = await release(run, action, result, caller);
  if (answer.kind === "deny") throw answer.error;
  return answer.result as T;
}

/** Judges a withheld result. Give `caller` an `onReview` only if the result outlives what that throws. */
export function release(run: Run, action: Action, result: unknown, caller: ReviewingCaller): Promise<Release>;
export function release(run: Run, action: Action, result: unknown, caller: Caller): Promise<Decided<Release>>;
export async function release(run: Run, action: Action, result: unknown, caller: Caller): Promise<Release> {
  const { node = action.node, path = action.path } = caller;
  for (;;) {
    throwIfOver(run, caller);
    const answer = await run.release(withFields(action, { node, path }), result, waitOptionsOf(caller));
    if (answer.kind !== "allow") throwIfOver(run, caller);
    if (answer.kind !== "review" || !caller.onReview) return answer;
    caller.onReview(answer.review);
  }
}

function waitOptionsOf({ signal, deadline = signal, onReview, reviews, durable }: Caller & WaitOptions): WaitOptions {
  return onReview ? { reviews: "return", durable: true, signal: deadline } : { reviews, durable, signal: deadline };
}

function isOver(run: Run, { signal }: Caller): boolean {
  return run.closed || run.signal.aborted || signal?.aborted === true;
}

function throwIfOver(run: Run, { signal }: Caller): void {
  run.signal.throwIfAborted();
  signal?.throwIfAborted();
  if (run.closed) throw runIsOver();
}

export function runIsOver(): Denied {
  return new Denied({
    cause: "unavailable",
    reason: "The run that this action belongs to has ended. Await it inside its node.",
  });
}
