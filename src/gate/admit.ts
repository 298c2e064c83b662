// Admits one action: judge it here, put the claim to the ledger, and wait if the ledger says to.

import { setTimeout as delay } from "node:timers/promises";
import type { Grounds } from "../decision.js";
import { BudgetBusy, Denied, Halted, InputError, messageOf, Outage, Rejected, Unavailable } from "../errors.js";
import type { AdmitResult, Claim } from "../ledger/claims.js";
import { resultRuleFor } from "../policy/result-rules.js";
import { parseJson } from "../text/json.js";
import type { Action, Admission, Release, WaitOptions } from "./action.js";
import { allowanceOf, tariffFor } from "./charges.js";
import { CheckRunner } from "./check-runner.js";
import { isCall } from "./claim-builder.js";
import { deferNode } from "./defer.js";
import { EditedCall } from "./edited-call.js";
import { MemoryLookup } from "./memory/lookup.js";
import { signed } from "./notes.js";
import { throughOutage } from "./outage.js";
import { ResultAction } from "./result-action.js";
import type { Run } from "./run.js";
import { send } from "./settle.js";

/** The longest wait for other calls: for their estimates to settle, or for the same effect to end. */
const LONGEST_WAIT = 120_000;
/** A wait ends at the ledger's signal. This is the poll behind that. */
const POLL = 1000;
/** A suspended client's own timeout fires as it is continued. Its call must not be paid for and then thrown away. */
const TIME_TO_HANG_UP = 500;
/** How many times in a row the published policies may change under one action. */
const MOST_RENEWALS = 10;

export async function admit(run: Run, action: Action, wait: WaitOptions): Promise<Admission> {
  try {
    return await negotiate(run, action, wait);
  } catch (error) {
    if (run.halted) throw run.halted;
    const refused = error instanceof Denied ? error : new Unavailable(messageOf(error));
    return run.tolerates(refused) ? unrecorded(action) : { kind: "deny", error: refused };
  }
}

/** Judges what an action gave, before the model or the user sees it. */
export async function admitResult(run: Run, action: Action, result: unknown, wait: WaitOptions): Promise<Release> {
  const onResult = new ResultAction(action, result);
  return onResult.releaseBy(await admit(run, onResult, wait));
}

const unrecorded = (action: Action): Admission => ({
  kind: "allow",
  ticket: { id: 0, action, began: 0, effect: false },
});

/** Whether the ledger could have nothing to add to a result's verdict, and nothing to record. */
function isClear({ verdict, published, wavering, masked, called }: Claim): boolean {
  return verdict.kind === "allow" && !published?.objections.length && !wavering && !masked && called === undefined;
}

async function negotiate(run: Run, action: Action, wait: WaitOptions): Promise<Admission> {
  let claims = run.claims ?? (await run.open(wait.signal));
  let tariff = action.scope === "model" ? await tariffFor(run.policy, action) : undefined;
  const sleep = (ms: number): Promise<void> => run.watcher.sleep(ms, [run.signal, wait.signal]);
  const findWords = (phrase?: string) =>
    throughOutage(run, () => run.ledger.findWords({ run: run.id, phrase }), wait.signal);
  const traced = run.policy.spans.includes("rule");
  const deferrable = action.scope === "node" && run.backlog.defers;
  const checks = new CheckRunner(run.means, traced || deferrable || wait.judged !== undefined);
  let shown = false;
  let memory: MemoryLookup | undefined;
  let awaited: string | undefined;
  /** When the awaited review expires. Until then, a ledger that is away only makes the wait longer. */
  let expires = 0;
  let waited = 0;
  let renewals = 0;
  let paused = false;
  const edited = new EditedCall(action);
  for (;;) {
    if (run.halted) throw run.halted;
    // Judged afresh each time round, so that what is admitted is the arguments as they stand now.
    const claim = claims.claim(action, tariff, shown, checks);
    const fetching = action.remote?.fetchMissing() ?? claims.words.fetchMissing(findWords);
    if (fetching) {
      Object.assign(action, await fetching);
      continue;
    }
    if ((checks.open || checks.asked) && (await checks.needsRejudging(claim, claims, run.signal))) continue;
    wait.judged?.(checks.trail ?? []);
    if (claim.on && isClear(claim)) {
      if (traced) run.trace.rules(action.parent, checks.trail);
      return unrecorded(action);
    }
    const deferred = deferrable ? await deferNode(run, action, claim, checks.trail) : undefined;
    if (deferred) return { kind: "allow", ticket: deferred };
    const recall = memory && (await memory.of(claim, checks.asking));
    const impatient = waited >= LONGEST_WAIT || run.signal.aborted || wait.signal?.aborted === true;
    let ruling: AdmitResult;
    try {
      const more = {
        recall,
        awaited,
        reviewed: isCall(action) ? run.reviewed : undefined,
        durable: wait.durable,
        checkpoint: action.checkpoint,
        editable: edited.acceptsEdit,
        edit: edited.review,
        impatient,
        seen: run.seen,
        visits: claim.published && run.visits.list(),
      };
      ruling = await ask(run, Object.assign(claim, more), wait.signal);
    } catch (error) {
      if (!(error instanceof Unavailable) || impatient || Date.now() >= expires) {
        if (error instanceof Outage && !run.lenient) withdraw(run, action, claim);
        throw error;
      }
      await sleep(POLL);
      continue;
    }
    if (ruling.kind !== "outdated") renewals = 0;
    if (traced && "seq" in ruling && ruling.seq) run.trace.rules(String(ruling.seq), checks.trail);
    switch (ruling.kind) {
      case "allow": {
        run.unread.warn(ruling.warnings);
        if (edited.note) run.unread.add(edited.note);
        if (!claim.on) run.visits.enter(ruling.seq, claim);
        if (run.status.waiting) run.setStatus({ run: run.id, waiting: false });
        if (paused && action.scope === "model" && wait.signal) await delay(TIME_TO_HANG_UP);
        const allowance = allowanceOf(claims.budgets, claim.charges, ruling.share, {
          estimate: action.estimate,
          tariff,
        });
        const effect = claim.effect !== undefined;
        const stamp = claim.published?.stamp;
        return {
          kind: "allow",
          ticket: {
            id: ruling.seq,
            action,
            began: performance.now(),
            effect,
            tariff,
            stamp,
            edited: edited.note,
            ...allowance,
          },
        };
      }
      case "repeat": {
        let result: unknown = ruling.result === undefined ? undefined : parseJson(ruling.result);
        await watchUnrun(run, action, ruling.seq, { result });
        if (resultRuleFor(run.policy, action.scope, action.name, action.asTool)) {
          const released = await admitResult(run, action, result, wait);
          if (released.kind !== "allow") return released;
          result = released.result;
        }
        const told = ruling.result === undefined ? "Its result was not kept." : "This is the result that it had then.";
        return {
          kind: "repeat",
          result,
          note: signed(
            edited.explain(`This is a repeat: ${action.name} has already run, and was not run again. ${told}`),
          ),
        };
      }
      case "deny":
        if (!claim.on) await watchUnrun(run, action, ruling.seq, { result: ruling.grounds.reason, failed: true });
        return { kind: "deny", error: refusal(edited.groundsFor(ruling), ruling.busy) };
      case "edited":
        action = await edited.apply(action, ruling);
        // What was asked or awaited was about the other arguments.
        checks.forget();
        memory &&= new MemoryLookup(run, action);
        awaited = undefined;
        break;
      case "halt":
        withdraw(run, action, claim);
        run.applyLatch(ruling.latch);
        throw run.halted ?? new Halted(ruling.latch);
      case "outdated":
        if (!ruling.renewal || ++renewals > MOST_RENEWALS)
          throw new Unavailable("The policy changed while this call was being judged. Try it again.");
        claims = run.renew(claims, ruling.renewal);
        if (action.scope === "model") tariff = await tariffFor(run.policy, action);
        break;
      case "review":
        run.reviewed = true;
        if (wait.reviews === "return") return { kind: "review", review: ruling.review, reason: ruling.grounds.reason };
        ({ review: awaited, expires } = ruling);
        run.setStatus({ run: run.id, waiting: true });
        await sleep(Math.max(50, Math.min(POLL, ruling.expires - Date.now())));
        // What a predicate looks up, such as whether an account is frozen, may change during a long wait.
        checks.forget("predicate");
        break;
      case "pause":
        run.applyLatch(ruling.latch);
        if (impatient) throw new Denied({ ...ruling.latch, reason: `The run is paused: ${ruling.latch.reason}` });
        await sleep(POLL);
        paused = true;
        checks.forget("predicate");
        break;
      case "wait": {
        const from = performance.now();
        await sleep(Math.min(20 + waited / 10, 250));
        waited += performance.now() - from;
        break;
      }
      case "stale":
        claims.called = ruling.called;
        break;
      case "needs-content":
        if (shown) throw new Unavailable("Its content cannot be shown to a reviewer.");
        shown = true;
        memory = new MemoryLookup(run, action);
        break;
    }
  }
}

/**
 * The ledger may have admitted the action on a request whose answer was lost. Only this process knows that it never ran.
 * It must never be asked for again under the same id, since a late copy of this could then undo that.
 */
function withdraw(run: Run, { refundable }: Action, { call, name, on }: Claim): void {
  if (refundable && call && !on) run.backlog.add({ action: call, name, status: "not-run" });
}

async function ask(run: Run, claim: Claim, signal: AbortSignal | undefined): Promise<AdmitResult> {
  const { backlog } = run;
  if (backlog.flushing) await backlog.flushing;
  Object.assign(claim, backlog.take(), { parent: backlog.parentOf(claim.parent) });
  let ruling: AdmitResult;
  backlog.admitting++;
  try {
    ruling = await throughOutage(run, () => run.ledger.admit(claim), signal);
  } catch (error) {
    backlog.requeue(claim, error);
    run.visits.unanswered = true;
    // The ledger may no longer have the run.
    if (error instanceof InputError || error instanceof Rejected) await run.watcher.refresh();
    throw error;
  } finally {
    backlog.admitting--;
  }
  run.confirm(claim, ruling.backlog);
  if ("seq" in ruling && ruling.seq) {
    run.seen = Math.max(run.seen, ruling.seq);
    run.visits.unanswered = false;
  }
  // The action may have latched the runs above this one too. They learn of it before the door does.
  if (ruling.signalled && ruling.kind !== "allow") await run.watcher.refresh();
  return ruling;
}

function refusal(grounds: Grounds, busy?: true): Denied {
  if (busy) return new BudgetBusy(grounds);
  return grounds.cause === "unavailable" ? new Unavailable(grounds.reason, grounds.rule) : new Denied(grounds);
}

/** A call that did not run still counts towards a loop. */
async function watchUnrun(
  run: Run,
  action: Action,
  seq: number,
  outcome: { result: unknown; failed?: true },
): Promise<void> {
  if (!isCall(action) || action.hosted || !run.claims || !run.policy.loops) return;
  const { name, args, actor } = action;
  const ticket = { id: seq, action, began: Number.NaN, effect: false };
  const step = { kind: "call", actor, name, args, ...outcome } as const;
  await send(run, run.claims.settlement(ticket, { status: "not-run", step }));
  if (run.halted) throw run.halted;
}
