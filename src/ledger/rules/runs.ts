// A run's life: it opens, shows signs of life, and ends or is lost.
import type { Grounds, Level } from "../../decision.js";
import { Denied } from "../../errors.js";
import { isAlive, type ProcessIdentity } from "../../host/process-identity.js";
import type { Labels } from "../../policy/policy.js";
import type { Ending, Opened, Opening, Pulse, Standing } from "../claims.js";
import type { Latch, RunState } from "../entities.js";
import type { AgentRequests } from "../ledger.js";
import { closeLines, exceeded, openLines } from "./budgets.js";
import { checkChildLimits, contextFor, lineageOf, SUPERVISOR } from "./context.js";
import { expireGrants } from "./grants.js";
import { saidTo } from "./history.js";
import { holding, tripRun } from "./latches.js";
import { SUBTREE } from "./listing.js";
import { decisionOf, enforce } from "./obstacles.js";
import { closePending } from "./pending.js";
import { record, seal } from "./records.js";
import { voidReviews } from "./reviews.js";
import { contextOf, findContext, loadRun, lockRun, type RunRow, saveRun } from "./run-row.js";
import { ledgerKey } from "./settings.js";
import { applySettlement } from "./settle.js";
import { all, execute, lock, one, parsed, type Transaction, type Work } from "./transaction.js";
import { standingOf } from "./waiting.js";

interface Joined {
  readonly agent: string;
  readonly thread: string;
  readonly parent: string | null;
  readonly policy: string;
  readonly state: RunState;
}

export function* openRun(tx: Transaction, request: Opening): Work<Opened> {
  const { id, agent, door, terms, lease } = request;
  yield* lock(tx, [`opening:${id}`]);
  const existing = yield* one<Joined>("SELECT agent, thread, parent, policy, state FROM runs WHERE id = ?", id);
  // A run that is joined keeps its thread and its parent, so that it escapes nothing that holds them.
  const named = existing && (yield* contextOf(tx, id)).named;
  const opening = existing
    ? {
        ...request,
        thread: named ? existing.thread : undefined,
        parent: request.parent ?? existing.parent ?? undefined,
      }
    : request;
  const parent = opening.parent === undefined ? undefined : yield* findContext(tx, opening.parent);
  if (opening.parent !== undefined && !parent) {
    const reason = `Its parent run ${opening.parent} is not in this ledger, so it cannot share that run's budgets. Use the parent's KILLCORD_HOME or KILLCORD_URL.`;
    throw new Denied({ cause: "children", reason });
  }
  const context = contextFor(opening, parent);
  yield* lockRun(tx, context);
  const above = parent && (yield* one<{ labels: string; children: number }>(ABOVE, parent.id));
  const labels = { ...parsed<Labels>(above?.labels ?? null), ...request.labels };
  const adopted = parent !== undefined && existing?.parent !== parent.id;
  if (adopted) {
    checkChildLimits(context, above?.children ?? 0);
    yield* execute("UPDATE runs SET children = children + 1 WHERE id = ?", parent.id);
  }

  if (!existing || adopted || existing.policy !== terms.policy || existing.state !== "running") {
    yield* execute(
      `INSERT INTO runs (id, agent, thread, parent, root, door, policy, state, started, active, alive, clock, lease, process, labels, details)
       VALUES (?, ?, ?, ?, ?, ?, ?, 'running', ?, ?, ?, ?, ?, ?, ?, ?)
       ON CONFLICT (id) DO UPDATE SET agent = excluded.agent, thread = excluded.thread, parent = excluded.parent,
         root = excluded.root, policy = excluded.policy, state = 'running', ended = NULL, grounds = NULL,
         clock = excluded.clock, process = excluded.process, labels = excluded.labels`,
      ...[id, agent, context.thread, parent?.id ?? null, context.root, door, terms.policy],
      ...[tx.now, tx.now, tx.now, tx.now, Math.ceil(lease)],
      request.process ? JSON.stringify(request.process) : null,
      JSON.stringify(labels),
      JSON.stringify(request.details),
    );
    yield* execute(
      "INSERT INTO contexts (run, context) VALUES (?, ?) ON CONFLICT (run) DO UPDATE SET context = excluded.context",
      id,
      JSON.stringify(context),
    );
    tx.contexts.delete(id);
    const run = yield* loadRun(tx, id);
    yield* record(tx, run, { kind: "start", agent, thread: context.thread, policy: terms.policy });
    yield* saveRun(tx, run);
    if ((context.named || existing) && !context.subagent) yield* voidReviews(tx, context);
  }

  const { thread, subagent, budgets } = yield* contextOf(tx, id);
  return {
    thread,
    key: yield* ledgerKey(),
    labels,
    budgets: budgets.map((held) => held.terms),
    subagent,
    said: request.readsUser ? yield* saidTo(context) : [],
    lenient: lineageOf(context).every((member) => member.observe) && !budgets.some((held) => held.enforced),
    latch: yield* holding(context),
  };
}

const ABOVE = "SELECT labels, children FROM runs WHERE id = ?";

/** A run that was taken for lost has spoken. What it had reserved stays spent. */
export function* revive(run: RunRow): Work<void> {
  run.state = "running";
  yield* execute("UPDATE runs SET state = 'running', ended = NULL WHERE id = ?", run.context.id);
}

/** Takes in what rode along and charges the run's time. A time budget that is spent latches it even in mid-action. */
function* catchUp(tx: Transaction, { run: id, charges, settled = [] }: Pulse, ending: boolean): Work<RunRow> {
  const run = yield* loadRun(tx, id);
  if (run.state === "lost") yield* revive(run);
  for (const settlement of settled) yield* applySettlement(tx, run, settlement);
  if (charges.length === 0 || run.state !== "running") return run;
  const latch = yield* holding(run.context);
  const lines = yield* openLines(tx, run, charges, latch?.level === "pause");
  for (const obstacle of latch || ending ? [] : exceeded(lines)) {
    if (obstacle.enforced && decisionOf(obstacle) === "halt") yield* enforce(tx, run.context, obstacle);
  }
  yield* closeLines(tx, run, lines);
  return run;
}

export function* pulse(tx: Transaction, { pulses }: { pulses: readonly Pulse[] }): Work<Standing[]> {
  const standings: Standing[] = [];
  const agents = new Set<string>();
  for (const beat of pulses) {
    const run = yield* catchUp(tx, beat, false);
    yield* saveRun(tx, run);
    standings.push(yield* standingOf(tx, run.context));
    agents.add(run.context.agent);
  }
  for (const agent of agents) yield* expireGrants(tx, agent);
  return standings;
}

export function* standing(tx: Transaction, { runs }: { runs: readonly string[] }): Work<Standing[]> {
  const standings: Standing[] = [];
  for (const id of runs) standings.push(yield* standingOf(tx, yield* contextOf(tx, id)));
  return standings;
}

export function* trip(tx: Transaction, request: { run: string; level: Level; grounds: Grounds }): Work<Latch> {
  const context = yield* contextOf(tx, request.run);
  yield* lockRun(tx, context);
  return yield* tripRun(tx, context, request.level, request.grounds);
}

export function* note(tx: Transaction, request: Parameters<AgentRequests["note"]>[0]): Work<null> {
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
  yield* closePending(tx, id);
  yield* record(tx, run, { kind: "end", state, grounds });
  yield* saveRun(tx, run);
  const why = grounds ? JSON.stringify(grounds) : null;
  yield* execute("UPDATE runs SET state = ?, ended = ?, grounds = ? WHERE id = ?", state, tx.now, why, id);
  yield* seal(tx, run);
}

export function* endRun(tx: Transaction, ending: Ending): Work<null> {
  const run = yield* catchUp(tx, ending, true);
  if (run.state === "running") yield* close(tx, run, ending.state, ending.grounds);
  else yield* saveRun(tx, run);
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

/** The runs whose process is seen to be dead, or cannot be seen and has been silent for longer than its lease. */
export function* deadRuns(tx: Transaction): Work<string[]> {
  const rows = yield* all<{ id: string; process: string | null; alive: number; lease: number }>(
    "SELECT id, process, alive, lease FROM runs WHERE state = 'running'",
  );
  const seen = new Map<string | null, boolean | undefined>([[null, undefined]]);
  return rows.flatMap(({ id, process, alive, lease }) => {
    if (process && !seen.has(process)) seen.set(process, isAlive(JSON.parse(process) as ProcessIdentity));
    return (seen.get(process) ?? alive + lease > tx.now) ? [] : [id];
  });
}

export function* loseDeadRuns(tx: Transaction, except?: string): Work<void> {
  for (const id of yield* deadRuns(tx)) {
    const run = id === except ? undefined : yield* loadRun(tx, id);
    if (run?.state === "running") yield* close(tx, run, "lost");
  }
}
