// An operator's pause, stop, kill and reset.
import type { Level } from "../../decision.js";
import type { Act, Latch, Listing, RunEntry, Selector, Target } from "../entities.js";
import { isLabelTarget, takesAgent } from "../label-targets.js";
import { insideSilentCommands } from "./confirmations.js";
import { type Context, lineageOf, SUPERVISOR } from "./context.js";
import { raise, runFields } from "./events.js";
import { shareRun } from "./labels.js";
import {
  clearLatches,
  isOn,
  type LatchRow,
  latchesOver,
  latchOf,
  reaches,
  setLatch,
  subjectOf,
  supervisorOf,
} from "./latches.js";
import { limitOf, partsOf } from "./listing.js";
import { deadOf, type LivenessRow } from "./liveness.js";
import { ENTRY_COLUMNS, type EntryRow, entryOf } from "./run-lists.js";
import { contextOf, findContext } from "./run-row.js";
import { all, allIn, execute, one, type Transaction, type Work } from "./transaction.js";
import { restartClocks } from "./waiting.js";
import { forgetWindow, forgetWindows } from "./windows.js";

const VERB: Record<Level, string> = { pause: "paused", stop: "stopped", kill: "killed" };

interface LiveRun {
  readonly id: string;
  context(): Context;
}

/** A stop of all has no need of their contexts, and holds up the whole fleet while it reads. */
function* liveRuns(tx: Transaction, withContexts: boolean): Work<LiveRun[]> {
  const source = withContexts ? "context FROM runs JOIN contexts ON run = id" : "NULL AS context FROM runs";
  const rows = yield* all<LivenessRow & { id: string; context: string }>(
    `SELECT id, process, alive, lease, ${source} WHERE state = 'running' ORDER BY n DESC`,
  );
  const dead = new Set(deadOf(tx, rows));
  return rows.filter((row) => !dead.has(row)).map(({ id, context }) => ({ id, context: () => JSON.parse(context) }));
}

export function* entriesOf(ids: readonly string[]): Work<RunEntry[]> {
  const rows = yield* allIn<EntryRow>((list) => `SELECT ${ENTRY_COLUMNS} FROM runs WHERE id IN (${list})`, ids);
  const byId = new Map(rows.map((row) => [row.id, entryOf(row)]));
  return ids.flatMap((id) => byId.get(id) ?? []);
}

/** The runs that a pause may hold. One that it has frozen is silent, and may have been taken for lost since. */
function* openSince(at: number): Work<Context[]> {
  const contexts = "SELECT context FROM runs JOIN contexts ON run = id";
  const rows = yield* all<{ context: string }>(
    `${contexts} WHERE state = 'running' UNION ALL ${contexts} WHERE ended >= ? AND state = 'lost'`,
    at,
  );
  return rows.map(({ context }) => JSON.parse(context) as Context);
}

function* runAt(tx: Transaction, target: Target): Work<Context | undefined> {
  const { kind, name } = partsOf(target);
  return kind === "run" ? yield* contextOf(tx, name) : undefined;
}

export type LatchRequest = Selector & Act & { level: Level; dryRun?: boolean } & Pick<Latch, "order">;

export interface LatchAnswer {
  readonly latches: Latch[];
  readonly reached: RunEntry[];
  /** Why the ledger could not take them. They hold all the same, and are recorded when it is back. */
  readonly unrecorded?: string;
}

export function* latch(tx: Transaction, request: LatchRequest): Work<LatchAnswer> {
  const { latches, runs } = yield* setLatches(tx, request);
  return { latches, reached: yield* entriesOf(runs) };
}

/** Whether a supervised command has also started a run without the label, as a server for many customers does. */
function* servesOthers(supervisor: string, label: Target): Work<boolean> {
  const other = `SELECT 1 FROM runs WHERE parent = ?
    AND NOT EXISTS (SELECT 1 FROM run_labels WHERE label = ? AND run = runs.id) LIMIT 1`;
  return (yield* one(other, supervisor, label)) !== undefined;
}

/** Returns the latches that stand, and the ids of the live runs that they reach. */
export function* setLatches(tx: Transaction, request: LatchRequest): Work<{ latches: Latch[]; runs: string[] }> {
  const { target, level, by } = request;
  const run = yield* runAt(tx, target);
  const selectors: Selector[] = [{ target, agent: takesAgent(target) ? request.agent : undefined }];
  // A retry must not escape. But a sub-agent's thread may be its parent's, which a latch never reaches.
  // The agent that a supervisor watches is the job itself, not a sub-agent of it.
  const shared = run?.ancestors.some(
    ({ place, door }) => place === run.place && (door !== SUPERVISOR || run.door === SUPERVISOR),
  );
  if (run?.named && level !== "pause" && !shared) {
    selectors.push({ target: `thread:${run.thread}`, agent: run.agent });
  }
  const live = yield* liveRuns(tx, target !== "all" || level === "kill");
  const isReached = (context: Context): boolean => selectors.some((selector) => reaches(selector, context));
  const reached = (): LiveRun[] => (target === "all" ? live : live.filter((one) => isReached(one.context())));
  const silent = level === "kill" && target !== "all" ? (yield* insideSilentCommands(tx)).filter(isReached) : [];
  for (const context of level === "kill" ? [...reached().map((one) => one.context()), ...silent] : []) {
    const supervisor = supervisorOf(context);
    const above = context.ancestors.slice(supervisor ? context.ancestors.indexOf(supervisor) : 0);
    if (!supervisor || above.some((member) => selectors.some((selector) => isOn(selector, member)))) continue;
    if (isLabelTarget(target) && (yield* servesOthers(supervisor.id, target))) continue;
    selectors.push({ target: `run:${supervisor.id}` });
  }
  const reason = request.reason || `An operator ${VERB[level]} it.`;
  const order = level === "kill" && request.order ? { order: request.order } : {};
  const latches: Latch[] = [];
  let stood = false;
  for (const selector of selectors) {
    const wanted: Latch = { ...selector, level, cause: "operator", reason, at: tx.now, by, ...order };
    const standing = request.dryRun ? wanted : yield* setLatch(tx, wanted, run, latches.length > 0);
    if (latches.length === 0) stood = standing !== wanted;
    latches.push(standing);
  }
  // Where the latch that stands is an earlier one, this act has changed nothing, and is on the record all the same.
  if (stood) {
    const subject = run ? runFields(run) : subjectOf(selectors[0] as Selector);
    yield* raise(tx, { type: "relatch", target, level, cause: "operator", reason, by, ...subject });
  }
  return { latches, runs: reached().map(({ id }) => id) };
}

function* restartPaused(tx: Transaction, cleared: readonly Latch[]): Work<void> {
  const pauses = cleared.filter(({ level }) => level === "pause");
  for (const context of pauses.length > 0 ? yield* openSince(Math.min(...pauses.map(({ at }) => at))) : []) {
    if (pauses.some((pause) => reaches(pause, context))) yield* restartClocks(tx, context);
  }
}

/** Lets the runs go on that were paused for lack of what a top-up has now given to `total`. */
export function* resumeAfterTopup(tx: Transaction, total: { id: string; budget: string }, by: Act["by"]): Work<void> {
  const paused = "SELECT * FROM latches WHERE cause = 'budget' AND level = 'pause' AND rule = ?";
  for (const latch of (yield* all<LatchRow>(paused, total.budget)).map(latchOf)) {
    const { target } = latch;
    const run = yield* findContext(tx, partsOf(target).name);
    if (!run?.budgets.some((budget) => total.id.startsWith(budget.total))) continue;
    yield* execute("DELETE FROM latches WHERE target = ? AND cause = 'budget'", target);
    yield* restartPaused(tx, [latch]);
    yield* raise(tx, { type: "reset", target, reason: "Its budget was topped up.", by, ...runFields(run) });
  }
}

export function* reset(tx: Transaction, request: Selector & Act): Work<Latch[]> {
  const { target, by, reason = "An operator reset it." } = request;
  const { kind, name } = partsOf(target);
  const agent = takesAgent(target) ? request.agent : undefined;
  const run = yield* runAt(tx, target);
  // A run that is its own thread goes by both names.
  const twin: Target[] = run?.thread === name ? [`thread:${name}`] : [];
  if (kind === "thread" && (yield* all("SELECT 1 FROM runs WHERE id = ? AND thread = id", name)).length > 0) {
    twin.push(`run:${name}`);
  }
  const cleared = yield* clearLatches([target, ...twin], agent);
  yield* run ? forgetWindow(run) : forgetWindows({ target, agent });
  yield* restartPaused(tx, cleared);
  yield* raise(tx, { type: "reset", target, reason, by, ...(run ? runFields(run) : subjectOf({ target, agent })) });
  return cleared;
}

export function* listLatches(tx: Transaction, request: Listing): Work<Latch[]> {
  const selector: Selector = { target: request.target ?? "all", agent: request.agent };
  const { kind, name } = partsOf(selector.target);
  const found = new Map<string, Latch>();
  const add = (latch: Latch): unknown => found.set(JSON.stringify([latch.target, latch.agent, latch.cause]), latch);

  const run = yield* runAt(tx, selector.target);
  if (run) (yield* latchesOver(run)).forEach(add);
  // A run with no process of its own, such as a hook's session, can be joined again after it has ended.
  const rows = yield* all<LatchRow & { context: string | null }>(
    `SELECT latches.*, context FROM latches
     LEFT JOIN runs ON target LIKE 'run:%' AND runs.id = substr(target, 5) LEFT JOIN contexts ON run = runs.id
     WHERE target NOT LIKE 'run:%' OR runs.state = 'running' OR (runs.id IS NOT NULL AND runs.process IS NULL)
       OR EXISTS (SELECT 1 FROM runs AS child WHERE child.parent = runs.id AND child.state = 'running')`,
  );
  const threads = kind === "thread" ? yield* all<{ agent: string }>(AGENTS_ON_THREAD, name) : [];
  const agents = selector.agent === undefined ? threads.map((row) => row.agent) : [selector.agent];
  const stored = rows.map((row) => ({ latch: latchOf(row), context: row.context }));
  for (const latch of tx.unrecorded ?? []) {
    const held = latch.target.startsWith("run:") ? yield* findContext(tx, partsOf(latch.target).name) : undefined;
    stored.push({ latch, context: held ? JSON.stringify(held) : null });
  }
  for (const { latch, context } of stored) {
    const subject = subjectOf(latch);
    const bears = function* (): Work<boolean> {
      if (context !== null) return lineageOf(JSON.parse(context) as Context).some((one) => isOn(selector, one));
      if (kind === "all" || latch.target === "all") return true;
      if (latch.target === selector.target) return !latch.agent || !selector.agent || latch.agent === selector.agent;
      if (isLabelTarget(latch.target) && latch.agent && selector.target === `agent:${latch.agent}`) return true;
      if (kind === "label" || isLabelTarget(latch.target)) return yield* shareRun(selector, latch);
      if (kind === "thread") return subject.thread === undefined && agents.includes(subject.agent ?? "");
      if (kind === "run" || subject.thread === undefined) return false;
      if (latch.agent) return latch.agent === name;
      return (yield* all<{ agent: string }>(AGENTS_ON_THREAD, subject.thread)).some(({ agent }) => agent === name);
    };
    if (yield* bears()) add(latch);
  }
  return [...found.values()].sort((a, b) => b.at - a.at).slice(0, limitOf(request));
}

const AGENTS_ON_THREAD = "SELECT DISTINCT agent FROM runs WHERE thread = ?";
