// A run's life: it opens, shows signs of life, and ends or is lost.

import type { Grounds, Level } from "../../decision.js";
import { Denied, InputError } from "../../errors.js";
import { isAlive, type ProcessIdentity } from "../../host/process-identity.js";
import { stringifyJson } from "../../text/json.js";
import type {
  BacklogAnswer,
  EndRunRequest,
  OpenedRun,
  OpenRunRequest,
  PolicyUpdate,
  Pulse,
  RunStatus,
} from "../claims.js";
import type { Latch, RunState } from "../entities.js";
import { applyBacklog } from "./backlog.js";
import { exceeded, loadEntries, saveEntries } from "./budgets.js";
import { checkConfined } from "./confined.js";
import { baseOf, type Context, checkChildLimits, contextFor, isLenient, isWrapped, SUPERVISOR } from "./context.js";
import { expireGrants } from "./grants.js";
import { wordsOf } from "./history.js";
import { bindToKey } from "./key-runs.js";
import { indexLabels, labelsIn, withLabels } from "./labels.js";
import { activeLatch, tripRun } from "./latches.js";
import { SUBTREE } from "./listing.js";
import { isDead } from "./liveness.js";
import { enqueueRunEnd } from "./outbox.js";
import { closePending } from "./pending.js";
import { applyPublished } from "./published/apply.js";
import { timeOwed } from "./published/compliance.js";
import { currentGeneration } from "./published/generation.js";
import { record, recordsAfter, seal } from "./records.js";
import { watchRestarts } from "./restarts.js";
import { withRetryHistory } from "./retries.js";
import { voidSuperseded } from "./reviews/closing.js";
import { noteDeploy } from "./reviews/deploys.js";
import { hasReviews } from "./reviews/earlier.js";
import { findContext, findContexts, findRun, loadRun, lockRun, type RunRow, remember, saveRun } from "./run-row.js";
import { ledgerKey } from "./settings.js";
import { closeSource } from "./spans.js";
import { all, execute, lock, one, parsed, type Transaction, type Work } from "./transaction.js";
import { decisionOf, enforce } from "./violations.js";
import { statusesOf } from "./waiting.js";

export function* openRun(tx: Transaction, request: OpenRunRequest): Work<OpenedRun> {
  const { id, agent, door, terms, lease } = request;
  yield* lock(tx, [`opening:${id}`]);
  const existing = yield* findRun(tx, id);
  if (request.confined) checkConfined(request, existing?.context);
  if (request.confined && !(yield* bindToKey(tx, request, existing !== undefined)) && existing) {
    return { ...(yield* describeOpened(tx, existing.context)), labels: {} };
  }
  // A run that is joined keeps its thread, its parent and its labels, so that it escapes nothing that holds them.
  const formerParent = existing?.context.ancestors[0]?.id;
  const opening = existing
    ? {
        ...request,
        thread: existing.context.named ? existing.context.thread : undefined,
        parent: request.parent ?? formerParent,
      }
    : request;
  const parent = opening.parent === undefined ? undefined : yield* findContext(tx, opening.parent);
  if (opening.parent !== undefined && !parent) {
    const reason = `Its parent run ${opening.parent} is not in this ledger, so it cannot share that run's budgets. Use the parent's KILLCORD_HOME or KILLCORD_URL.`;
    throw new Denied({ cause: "children", reason });
  }
  let context = contextFor(opening, parent?.local ?? parent);
  yield* lockRun(tx, context);
  const above = parent && (yield* one<{ labels: string; children: number }>(ABOVE, parent.id));
  const own = existing && (yield* one<{ labels: string }>(ABOVE, id));
  const labels = { ...labelsIn(above), ...labelsIn(own), ...request.labels };
  context = withLabels(context, labels);
  const adopted = parent !== undefined && formerParent !== parent.id;
  if (adopted) {
    if (existing && (yield* one(`${SUBTREE} WHERE id = ?`, id, parent.id))) {
      throw new InputError(`The run ${id} cannot be a child of ${parent.id}, which is itself or a run below it.`);
    }
    const generation = yield* currentGeneration();
    checkChildLimits(
      generation === undefined ? context : yield* applyPublished(context, generation),
      above?.children ?? 0,
    );
    yield* execute("UPDATE runs SET children = children + 1 WHERE id = ?", parent.id);
  }

  if (existing && !adopted) context = { ...context, window: existing.context.window };
  else context = yield* withRetryHistory(tx, context, parent, above?.children ?? 0);

  const unchanged =
    existing?.state === "running" &&
    existing.policy === terms.policy &&
    !adopted &&
    own?.labels === stringifyJson(labels);
  let current = existing?.context ?? context;
  let rejudge: true | undefined;
  if (!unchanged) {
    yield* execute(
      `INSERT INTO runs (revision, id, agent, thread, parent, root, door, policy, state, started, active, alive, clock, lease, process, labels, details, topology)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'running', ?, ?, ?, ?, ?, ?, ?, ?, ?)
       ON CONFLICT (id) DO UPDATE SET agent = excluded.agent, thread = excluded.thread, parent = excluded.parent,
         root = excluded.root, policy = excluded.policy, state = 'running', ended = NULL, grounds = NULL,
         revision = excluded.revision, noted = '', alive = excluded.alive, clock = excluded.clock,
         process = excluded.process, labels = excluded.labels, topology = excluded.topology`,
      ...[context.revision, id, agent, context.thread, parent?.id ?? null, context.root, door, terms.policy],
      ...[tx.now, tx.now, tx.now, tx.now, Math.ceil(lease)],
      request.process ? JSON.stringify(request.process) : null,
      stringifyJson(labels),
      JSON.stringify(request.details),
      terms.topology ?? null,
    );
    yield* execute(
      "INSERT INTO contexts (run, context) VALUES (?, ?) ON CONFLICT (run) DO UPDATE SET context = excluded.context",
      id,
      JSON.stringify(context),
    );
    yield* indexLabels(context);
    remember(tx, context);
    const run = yield* loadRun(tx, id);
    current = run.context;
    yield* record(tx, run, { kind: "start", agent, thread: context.thread, policy: terms.policy });
    yield* saveRun(tx, run);
    if (request.first && !context.subagent && door !== SUPERVISOR) rejudge = yield* noteDeploy(tx, context);
  }

  const reviewed = current.named || existing || current.subagent ? yield* hasReviews(current) : undefined;
  return { ...(yield* describeOpened(tx, current, request)), labels, reviewed, rejudge };
}

function* describeOpened(tx: Transaction, context: Context, request?: OpenRunRequest): Work<Omit<OpenedRun, "labels">> {
  return {
    at: tx.now,
    thread: context.thread,
    key: yield* ledgerKey(),
    subagent: context.subagent,
    wrapped: isWrapped(context) || undefined,
    base: baseOf(context),
    ...(yield* policyUpdateFor(context, request)),
    latch: yield* activeLatch(context),
  };
}

export function* policyUpdateFor(context: Context, request?: OpenRunRequest): Work<PolicyUpdate> {
  const { budgets, published } = context;
  const said = request?.readsUser || published?.inForce.readsUser ? yield* wordsOf(context, request?.newestWords) : [];
  return {
    budgets: budgets.map((budget) => budget.terms),
    said,
    olderWords: said.length === request?.newestWords || undefined,
    lenient: isLenient(context),
    published: published?.inForce,
  };
}

const ABOVE = "SELECT labels, children FROM runs WHERE id = ?";

/** A run that was taken for lost has spoken. What it had reserved stays spent. */
export function* revive(run: RunRow): Work<void> {
  run.state = "running";
  yield* execute("UPDATE runs SET state = 'running', ended = NULL WHERE id = ?", run.context.id);
}

/**
 * Whether an action was recorded after the pulse was built. The pulse then names the wrong nodes, so a run with a
 * node's `time` budget leaves its time to the next pulse or action.
 */
function* isOvertaken({ context, seq }: RunRow, { seen = seq }: Pulse): Work<boolean> {
  if (seen >= seq || !context.budgets.some(({ reach, terms }) => reach && terms.measure === "time")) return false;
  return (yield* recordsAfter(context.id, seen)).some(({ body }) => body.kind === "action");
}

/** Takes in what rode along and charges the run's time. */
function* catchUp(tx: Transaction, run: RunRow, pulse: Pulse, ending: boolean): Work<BacklogAnswer> {
  if (run.state === "lost") yield* revive(run);
  const overtaken = !ending && (yield* isOvertaken(run, pulse));
  const backlog = yield* applyBacklog(tx, run, pulse);
  if (!overtaken) yield* chargeTime(tx, run, pulse, ending);
  return backlog;
}

/** A time budget that is spent latches the run even in mid-action. */
function* chargeTime(tx: Transaction, run: RunRow, { charges, visits }: Pulse, ending: boolean): Work<void> {
  const timed = timeOwed(run.context, charges, visits);
  // A time budget that is published later must not be charged for the time before it.
  if (timed.length === 0) run.clock = Math.max(run.clock, tx.now);
  if (timed.length === 0 || run.state !== "running") return;
  const latch = yield* activeLatch(run.context);
  const entries = yield* loadEntries(tx, run, timed, latch?.level === "pause" ? "still" : "pulse");
  for (const violation of latch || ending ? [] : exceeded(entries.filter(({ charge }) => !charge.left))) {
    if (violation.enforced && decisionOf(violation) === "halt") yield* enforce(tx, run.context, violation);
  }
  yield* saveEntries(tx, run, entries);
}

/** A run that has been pruned is passed over, so that it does not silence the others. */
export function* pulse(tx: Transaction, { pulses }: { pulses: readonly Pulse[] }): Work<RunStatus[]> {
  const contexts: Context[] = [];
  const backlogs = new Map<string, BacklogAnswer>();
  for (const beat of pulses) {
    const run = yield* findRun(tx, beat.run);
    if (!run) continue;
    const backlog = yield* catchUp(tx, run, beat, false);
    if (beat.defers) backlogs.set(beat.run, backlog);
    yield* saveRun(tx, run);
    contexts.push(run.context);
  }
  for (const agent of new Set(contexts.map((context) => context.agent))) yield* expireGrants(tx, `agent:${agent}`);
  const statuses = yield* statusesOf(tx, contexts);
  return statuses.map((status) =>
    backlogs.has(status.run) ? { ...status, backlog: backlogs.get(status.run) } : status,
  );
}

export function* standing(tx: Transaction, { runs }: { runs: readonly string[] }): Work<RunStatus[]> {
  return yield* statusesOf(tx, yield* findContexts(tx, runs));
}

export function* trip(tx: Transaction, request: { run: string; level: Level; grounds: Grounds }): Work<Latch> {
  const { context } = yield* loadRun(tx, request.run);
  return yield* tripRun(tx, context, request.level, request.grounds);
}

export function* note(
  tx: Transaction,
  request: { run: string; name: string; details: Record<string, unknown>; merge?: boolean },
): Work<null> {
  const { name, details } = request;
  const run = yield* loadRun(tx, request.run);
  yield* record(tx, run, { kind: "note", name, details });
  yield* saveRun(tx, run);
  if (run.state !== "running") yield* seal(tx, run);
  if (request.merge) {
    const row = yield* one<{ details: string }>("SELECT details FROM runs WHERE id = ?", request.run);
    const merged = { ...parsed<object>(row?.details ?? null), ...details };
    yield* execute("UPDATE runs SET details = ? WHERE id = ?", JSON.stringify(merged), request.run);
  }
  return null;
}

function* close(tx: Transaction, run: RunRow, state: RunState, grounds?: Grounds): Work<void> {
  const { id } = run.context;
  yield* closePending(tx, run);
  yield* record(tx, run, { kind: "end", state, grounds });
  yield* saveRun(tx, run);
  const why = grounds ? JSON.stringify(grounds) : null;
  yield* execute("UPDATE runs SET state = ?, ended = ?, grounds = ? WHERE id = ?", state, tx.now, why, id);
  // Any other run that ends on an open review may be resumed once a person has answered.
  if (state === "halted" && run.awaits > 0) yield* execute("UPDATE runs SET awaits = 0 WHERE id = ?", id);
  if (state === "halted") yield* watchRestarts(tx, run, grounds);
  yield* enqueueRunEnd(tx, run, state, grounds);
  yield* seal(tx, run);
  // It is seldom asked for again.
  tx.contexts.delete(id);
}

export function* endRun(tx: Transaction, ending: EndRunRequest): Work<null> {
  const run = yield* loadRun(tx, ending.run);
  yield* catchUp(tx, run, ending, true);
  if (ending.lastSpan) yield* closeSource(tx, ending.run, ending.lastSpan);
  // A child in another process can hear of a stop, and throw it, before its parent has heard.
  const latch = ending.state === "blocked" ? yield* activeLatch(run.context) : undefined;
  const stop = latch && latch.level !== "pause" && { cause: latch.cause, rule: latch.rule, reason: latch.reason };
  if (run.state === "running") yield* close(tx, run, stop ? "halted" : ending.state, stop || ending.grounds);
  else yield* saveRun(tx, run);
  // A turn that failed or was stopped may be taken up again.
  if (ending.reviewed && !run.context.subagent && (ending.state === "completed" || ending.state === "paused"))
    yield* voidSuperseded(tx, run.context);
  if (run.context.door !== SUPERVISOR || run.children === 0) return null;
  // Its processes are gone, and from here those in a sandbox cannot be looked for.
  const below = yield* all<{ id: string; process: string | null }>(
    `SELECT id, process FROM runs WHERE state = 'running' AND id IN (${SUBTREE})`,
    ending.run,
  );
  for (const { id, process } of below) {
    if (!process || !isAlive(JSON.parse(process) as ProcessIdentity)) yield* close(tx, yield* loadRun(tx, id), "lost");
  }
  return null;
}

/** The runs in `dead` may have spoken since they were listed, so each is looked at again under its lock. */
export function* markLost(tx: Transaction, dead: readonly string[]): Work<void> {
  for (const id of dead) {
    const run = yield* findRun(tx, id);
    if (run?.state !== "running" || !(yield* isDead(tx, id))) continue;
    // Closing it moves `alive`, which must not look as if it had spoken since its dismissal.
    yield* execute("UPDATE runs SET dismissed = ? WHERE id = ? AND dismissed >= alive", tx.now, id);
    yield* close(tx, run, "lost");
  }
}
