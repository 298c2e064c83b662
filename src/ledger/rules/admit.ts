// The path of one claim: latch, grant, rules, effects, budgets, review, record.
import { type Grounds, groundsOf } from "../../decision.js";
import { withFields } from "../../text/record.js";
import type { AdmitResult, Claim } from "../claims.js";
import type { Latch, RecordBody } from "../entities.js";
import { applyBacklog } from "./backlog.js";
import { type ChargeEntry, charge, exceeded, loadEntries, reservedByOthers, saveEntries, shareOf } from "./budgets.js";
import { type Context, isLenient, SUPERVISOR } from "./context.js";
import { adopt, beginEffect, type EarlierEffect, findEarlierEffect } from "./effects.js";
import { grantsOver, ungranted } from "./grants.js";
import { calledIn, noteCalled } from "./history.js";
import { activeLatch, latchesOver, tripRun } from "./latches.js";
import { closePending, openPending, takeOver } from "./pending.js";
import { chargesOwed, publishedViolations, withinReach } from "./published/compliance.js";
import { record } from "./records.js";
import { countFatalCall, refuseLoop } from "./retries.js";
import { EDITED, earlierReview, editOf, heldBy, voidIfDenied } from "./reviews/earlier.js";
import { requestReview, spendApprovals } from "./reviews/request.js";
import { type FoundReview, isOpen, joined } from "./reviews/row.js";
import { contextOf, loadRun, type RunRow, saveRun } from "./run-row.js";
import { policyUpdateFor, revive } from "./runs.js";
import { prefetch, type Transaction, type Work } from "./transaction.js";
import { decisionOf, enforce, mostSevere, refuses, type Violation } from "./violations.js";
import { beginWait, endWaits } from "./waiting.js";
import { storedWindow } from "./windows.js";

/** A paused action asks again well within this time. */
const PAUSE_NOTICE = 5000;

const ENDED: Grounds = { cause: "unavailable", reason: "Its run has ended. Start a new run for new work." };
const RESTORED_FROM_COPY: Grounds = {
  cause: "unavailable",
  reason: "The ledger was put back from an older copy, which lacks some of what this run has done. Start a new run.",
};

type ActionBody = Extract<RecordBody, { kind: "action" }>;

/** One claim on its way through. */
interface Admission {
  readonly tx: Transaction;
  readonly run: RunRow;
  readonly claim: Claim;
  /** Set once a gateway's claim has taken over the same call of a run below. */
  takes?: Claim["takes"];
  /** The action's newest review, once that has been looked for. */
  reviewed?: FoundReview;
}

/** What rides along is written before the claim is ruled on, and a write voids what was read early. */
function firstReads(context: Context, { settled, deferred }: Claim): Work<unknown>[] {
  if (settled?.[0]?.sketch) return [storedWindow(context)];
  return settled || deferred ? [] : [latchesOver(context), grantsOver(context)];
}

export function* admit(tx: Transaction, claim: Claim): Work<AdmitResult> {
  const run = yield* loadRun(tx, claim.run, (context) => firstReads(context, claim));
  if (run.state === "lost") yield* revive(run);
  if ((claim.seen ?? 0) > run.seq && !isLenient(run.context))
    yield* tripRun(tx, run.context, "stop", RESTORED_FROM_COPY);
  const backlog = yield* applyBacklog(tx, run, claim);
  if (tx.concurrent && (claim.settled || claim.deferred)) yield* prefetch([grantsOver(run.context)]);
  const owed = run.context.published ? withFields(claim, { charges: chargesOwed(run.context, claim) }) : claim;
  const inDeferred = backlog.node !== undefined && claim.parent === claim.deferred?.id;
  const ruling = yield* rule({
    tx,
    run,
    claim: inDeferred ? withFields(owed, { parent: String(backlog.node) }) : owed,
  });
  yield* saveRun(tx, run);
  const answer = claim.defers ? { ...ruling, backlog } : ruling;
  return tx.signalled ? { ...answer, signalled: true } : answer;
}

/** An answer that was lost on its way is asked for again. The action has not begun, so a stop since then holds it. */
export function* readmit(tx: Transaction, claim: Claim, ruling: AdmitResult): Work<AdmitResult> {
  const latch = ruling.kind === "allow" ? yield* activeLatch(yield* contextOf(tx, claim.run)) : undefined;
  return latch && latch.level !== "pause" ? { kind: "halt", latch } : ruling;
}

function* rule(it: Admission): Work<AdmitResult> {
  const { tx, run, claim } = it;
  const latch = yield* activeLatch(run.context);
  if (latch) return yield* refuseLatched(it, latch);
  if (claim.policy !== run.policy) return { kind: "outdated" };
  const ended = run.state !== "running";
  if (ended && !isLenient(run.context)) return yield* deny(it, ENDED);
  if (claim.published?.stamp !== run.context.published?.inForce.stamp) {
    return { kind: "outdated", renewal: yield* policyUpdateFor(run.context) };
  }
  const loop = run.looped ? yield* refuseLoop(tx, run.context, claim) : undefined;
  if (loop) return yield* refuseLatched(it, loop);
  if (claim.called !== undefined) {
    const called = yield* calledIn(run.context);
    if (called.length !== claim.called) return { kind: "stale", called };
  }
  const violations = yield* findViolations(it);
  if (claim.reviewed || claim.wavering) it.reviewed = yield* earlierReview(tx, run.context, claim);
  if (it.reviewed) {
    // The arguments that a person has replaced are not judged again, or charged.
    const edit = isLenient(run.context) ? undefined : editOf(tx, it.reviewed);
    if (edit && claim.editable) return { kind: "edited", ...edit };
    if (edit) violations.splice(0, violations.length, { then: "deny", grounds: EDITED, enforced: true });
    else if (violations.some(({ enforced }) => enforced)) yield* voidIfDenied(tx, it.reviewed, violations);
    else violations.push(...heldBy(tx, run.context, claim, it.reviewed));
  }
  if (ended) violations.push({ then: "deny", grounds: ENDED, enforced: false });
  const { effect } = claim;
  const earlier: EarlierEffect =
    effect && !violations.some(refuses)
      ? yield* findEarlierEffect(tx, run.context, { ...claim, effect })
      : { kind: "none" };
  const counted = claim.takes ? yield* takeOver(tx, run.context, claim) : undefined;
  if (counted) it.takes = claim.takes;
  const entries = yield* loadEntries(tx, run, claim.charges, ended ? "still" : "action");
  const due = entries.filter((entry) => !counted?.has(entry.total.id) && withinReach(entry.budgetTotal, claim));
  const ruling = yield* decide(it, violations, earlier, due);
  const warnings = yield* saveEntries(tx, run, entries);
  // No end is to come that would close what the action leaves open.
  if (ended) yield* closePending(tx, run);
  if (ruling.kind === "deny" && ruling.grounds === EDITED) return { ...ruling, edit: editOf(tx, it.reviewed)?.args };
  return ruling.kind === "allow" ? { ...ruling, warnings } : ruling;
}

/** What the grants and the rules say, and the amounts that could not be worked out. */
function* findViolations({ tx, run: { context }, claim }: Admission): Work<Violation[]> {
  const violations: Violation[] = [];
  const lack = claim.on ? undefined : yield* ungranted(tx, context, claim.scope, claim.name);
  if (lack) violations.push({ then: "deny", ...lack });
  if (claim.verdict.kind !== "allow") {
    const { kind, cause, rule, reason } = claim.verdict;
    violations.push({ then: kind, grounds: { cause, rule, reason }, enforced: !context.terms.observe });
  }
  if (claim.published) violations.push(...publishedViolations(context, claim));
  for (const { budget, invalid } of claim.charges) {
    const { terms, enforced = true } = context.budgets[budget] ?? {};
    if (invalid)
      violations.push({ then: "deny", grounds: { cause: "budget", rule: terms?.id, reason: invalid }, enforced });
  }
  return violations;
}

function* decide(
  it: Admission,
  violations: Violation[],
  earlier: EarlierEffect,
  entries: readonly ChargeEntry[],
): Work<AdmitResult> {
  const { tx, run, claim } = it;
  const { context } = run;
  const enforced = !context.terms.observe || claim.published?.effect === true;
  if (earlier.kind === "running" && enforced && !claim.impatient) return { kind: "wait" };
  if ("grounds" in earlier) {
    violations.push({ then: earlier.kind === "reworded" ? "review" : "deny", grounds: earlier.grounds, enforced });
  }
  const repeat = earlier.kind === "done" && enforced ? earlier : undefined;

  // An action that will not run counts as a step, and costs nothing else.
  const always = entries.filter(({ budgetTotal: { terms } }) => terms.measure === "steps" || terms.measure === "time");
  violations.push(...exceeded(repeat || violations.some(refuses) ? always : entries));
  const countStep = (): Work<unknown> =>
    charge(
      tx,
      always.filter((entry) => entry.spent < entry.limit),
      1,
    );

  const binding = violations.filter((violation) => violation.enforced);
  const worst = mostSevere(binding);
  if (worst && worst.then !== "review") {
    for (const violation of refuses(worst) ? binding.filter(refuses) : [worst]) yield* enforce(tx, context, violation);
    if (worst.then !== "pause") yield* countStep();
    const latch = decisionOf(worst) === "halt" ? yield* activeLatch(context) : undefined;
    return latch ? yield* refuseLatched(it, latch, true) : yield* deny(it, worst.grounds);
  }
  if (repeat && claim.effect) {
    yield* countStep();
    yield* spendApprovals(tx, [claim.edit]);
    yield* adopt(repeat.id, context, { ...claim, effect: claim.effect });
    return {
      kind: "repeat",
      seq: yield* recordAction(it, { decision: "repeat" }),
      effect: repeat.id,
      result: repeat.result,
    };
  }

  // The rules may let a call through that a person has approved, as when an edit has lowered its amount.
  let review = it.reviewed && !editOf(tx, it.reviewed) && isOpen(tx, it.reviewed) ? it.reviewed.id : undefined;
  if (worst) {
    const asked = binding.map((violation) => violation.grounds);
    if (!claim.reviewed && !claim.wavering) it.reviewed = yield* earlierReview(tx, context, claim);
    const answer = yield* requestReview(tx, context, claim, asked, it.reviewed);
    if (answer.kind === "needs-content") return answer;
    review = answer.id;
    if (answer.kind === "refused") {
      yield* countStep();
      yield* endWaits(tx, run);
      return yield* deny(it, answer.grounds, review);
    }
    if (answer.kind === "pending") {
      const grounds = joined(asked);
      const seq = answer.opened
        ? yield* record(tx, run, bodyOf(claim, { decision: "review", ...grounds, review }))
        : undefined;
      yield* beginWait(tx, run, answer.expires);
      return { kind: "review", seq, review: answer.id, expires: answer.expires, grounds };
    }
  }

  const share = shareOf(entries, claim.impatient === true);
  if (typeof share !== "number") {
    if (!claim.impatient) return { kind: "wait" };
    yield* countStep();
    return { ...(yield* deny(it, reservedByOthers(share))), busy: true };
  }
  const loop = context.fatalCall === undefined ? undefined : yield* countFatalCall(tx, run, claim);
  if (loop) return yield* refuseLatched(it, loop);
  if (review || claim.edit) yield* spendApprovals(tx, [review, claim.edit]);
  const observed = mostSevere(violations.filter((violation) => !violation.enforced));
  const decided: Partial<ActionBody> = observed
    ? { decision: decisionOf(observed), observed: true, ...observed.grounds }
    : earlier.kind === "done"
      ? { decision: "repeat", observed: true }
      : { rule: claim.verdict.rule, review };
  return yield* allow(it, entries, share, decided);
}

function* allow(
  it: Admission,
  entries: readonly ChargeEntry[],
  share: number,
  decided: Partial<ActionBody>,
): Work<AdmitResult> {
  const { tx, run, claim, takes } = it;
  const { context } = run;
  const holds = yield* charge(tx, entries, share);
  const amounts = holds.length > 0 ? Object.fromEntries(holds.map((hold) => [hold.budget, hold.amount])) : undefined;
  const seq = yield* recordAction(it, { decision: "allow", ...decided, amounts, takes });
  const effect = claim.effect && (yield* beginEffect(tx, context, { ...claim, effect: claim.effect }));
  const model = (claim.scope === "model" && !claim.on) || undefined;
  const behindGateway = model && context.ancestors.some((member) => member.door === SUPERVISOR);
  if (effect || claim.call !== undefined || behindGateway || takes || holds.some((hold) => hold.estimate)) {
    yield* openPending(run, seq, claim.call, { holds, effect, model, madeBy: takes?.run });
  }
  if (claim.scope === "tool" || claim.scope === "mcp") yield* noteCalled(run, claim.name);
  yield* endWaits(tx, run);
  return { kind: "allow", seq, share, warnings: [] };
}

function* refuseLatched(it: Admission, latch: Latch, setLatch?: true): Work<AdmitResult> {
  if (latch.level === "pause") {
    it.run.clock = it.tx.now;
    yield* beginWait(it.tx, it.run, it.tx.now + PAUSE_NOTICE);
    return { kind: "pause", latch };
  }
  it.run.refused++;
  const seq = yield* recordAction(it, { decision: "halt", ...groundsOf(latch), setLatch });
  return { kind: "halt", seq, latch };
}

function* deny(it: Admission, grounds: Grounds, review?: string): Work<AdmitResult & { kind: "deny" }> {
  it.run.refused++;
  return { kind: "deny", seq: yield* recordAction(it, { decision: "deny", ...grounds, review }), grounds };
}

type Decided = Partial<ActionBody> & Pick<ActionBody, "decision">;

function bodyOf(claim: Claim, decided: Decided): ActionBody {
  const { scope, asTool, name, node, path, fingerprint, on, masked, parent, attempt, provider, captured } = claim;
  return {
    kind: "action",
    scope,
    asTool,
    name,
    node,
    path,
    fingerprint,
    on,
    masked,
    ...decided,
    parent,
    attempt,
    provider,
    programs: claim.programs,
    captured,
  };
}

function* recordAction({ tx, run, claim }: Admission, decided: Decided): Work<number> {
  if (!claim.on && !decided.takes) run.steps++;
  run.active = tx.now;
  return yield* record(tx, run, bodyOf(claim, decided));
}
