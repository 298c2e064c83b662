// Loop windows. They live here so that a resume or a rewind does not clear them.
import { advance, cleared, type Readings } from "../../loops/advance.js";
import { likeness } from "../../loops/detectors.js";
import { hasHeadroom } from "../../loops/headroom.js";
import { afterRequest, type RequestSketch } from "../../loops/requests.js";
import type { Sketch } from "../../loops/sketch.js";
import type { Finding } from "../../loops/step.js";
import { isExact, type LoopStop, stopOf } from "../../loops/stops.js";
import type { LoopWindow } from "../../loops/window.js";
import type { RunState, Selector } from "../entities.js";
import { type Context, isWrapped, onlyObservesLoops, SUPERVISOR } from "./context.js";
import { raise, runFields } from "./events.js";
import { tripRun } from "./latches.js";
import { targetClauses, when, where } from "./listing.js";
import { execute, one, parsed, type Transaction, type Work } from "./transaction.js";

/** Past this, a thread forgets the oldest loop that it was stopped for. */
const MAX_STOPS = 8;
/** A run that begins after this long a silence on its thread is a schedule's. Cron's shortest period is a minute. */
const IDLE_AFTER_SUCCESS = 30_000;
/** After a failure the silence must be longer, since a queue waits before it retries. */
const IDLE_AFTER_FAILURE = 600_000;

export interface WindowRow {
  readonly forgotten: number;
  readonly resets: number;
  readonly latest: number;
  readonly found: number;
  readonly steps: string;
  /** The run that took the last step, and whether its last call failed. */
  readonly run: string | null;
  readonly failed: number;
  readonly stops: string | null;
  readonly inputs: string | null;
}

/** What each run last wrote. Most often that is what it reads next, and need not be parsed. */
const written = new WeakMap<Context, { steps: string; window: LoopWindow }>();

/**
 * How often all agents, and one of them, have been reset. A window notes this, and is forgotten once it changes. To
 * mark each thread's window instead would hold up the whole fleet for as long as that takes.
 */
const RESETS = `COALESCE((SELECT n FROM resets WHERE target = 'all'), 0)
  + COALESCE((SELECT n FROM resets WHERE target = ?), 0)`;
const READ = `SELECT forgotten, resets, ${RESETS} AS latest, found, steps, run, failed, stops, inputs
  FROM windows WHERE place = ?`;
const INSERT = `INSERT INTO windows (found, steps, run, failed, stops, place, agent, thread, forgotten, resets)
  VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, ${RESETS})`;
const UPDATE = `UPDATE windows SET forgotten = 0, resets = ?, found = ?, steps = ?, run = ?, failed = ?, stops = ?
  WHERE place = ?`;
const FORGET = "UPDATE windows SET forgotten = 1, stops = NULL";

export const storedWindow = ({ agent, window }: Context) => one<WindowRow>(READ, `agent:${agent}`, window);

/** Keeps what the thread's latest run was given, in a window that may have no step yet. */
export const saveInputs = ({ window, agent, thread }: Context, inputs: string) =>
  execute(
    `INSERT INTO windows (place, agent, thread, forgotten, resets, found, steps, inputs)
     VALUES (?, ?, ?, 1, 0, 0, '{"count":0,"start":0}', ?) ON CONFLICT (place) DO UPDATE SET inputs = excluded.inputs`,
    window,
    agent,
    thread,
    inputs,
  );

const isForgotten = (row: WindowRow): boolean => row.forgotten === 1 || row.resets !== row.latest;

/** The loops that the window's thread was stopped for, since the user's last new message or a reset. */
export const stopsIn = (row: WindowRow | undefined): LoopStop[] =>
  (row && !isForgotten(row) && parsed<LoopStop[]>(row.stops)) || [];

/** Whether the thread has been idle for so long since that run, that the next one is a new job and no retry. */
function* hasIdledSince(tx: Transaction, id: string): Work<boolean> {
  const run = yield* one<{ state: RunState; active: number }>("SELECT state, active FROM runs WHERE id = ?", id);
  if (!run) return true;
  const idle = run.state === "completed" ? IDLE_AFTER_SUCCESS : IDLE_AFTER_FAILURE;
  // An interrupted run is resumed, however late.
  return run.state !== "paused" && tx.now - run.active >= idle;
}

/** A sub-agent hears no user, so its window is cleared along with that of the outermost agent above it. */
const placeAbove = (context: Context): string | undefined =>
  context.window === context.place || isWrapped(context)
    ? context.ancestors.findLast(({ door }) => door !== SUPERVISOR)?.place
    : undefined;

export interface WatchedStep {
  readonly step: number;
  readonly finding?: Finding;
  readonly similarity?: number;
  readonly doubt?: number;
  /** The step after it can bring neither a nudge nor a stop. */
  readonly headroom: boolean;
}

/** Adds a step to the run's window, and latches the run if that makes a loop. */
export function* watchStep(
  tx: Transaction,
  context: Context,
  sketch: Sketch,
  admitted: boolean,
  readings: Readings = { now: tx.now },
): Work<WatchedStep | undefined> {
  const { loops } = context.terms;
  if (!loops) return undefined;
  const observe = onlyObservesLoops(context);
  const row = yield* storedWindow(context);
  const first = row?.run !== context.id;
  const kept = row && !isForgotten(row) ? row : undefined;
  const forgotten = !kept || (first && kept.run !== null && (yield* hasIdledSince(tx, kept.run)));
  const last = written.get(context);
  const before = row && (row.steps === last?.steps ? last.window : (JSON.parse(row.steps) as LoopWindow));
  let { window, step, finding, doubt } = advance(
    before && forgotten ? cleared(before) : before,
    sketch,
    loops,
    readings,
  );
  let stops = kept?.stops ?? null;
  if (finding?.level === "stop") {
    const grounds = { cause: "loop", rule: finding.detector, reason: finding.reason } as const;
    // An observed loop goes on and on, and is worth one event.
    if (!observe || forgotten || !kept.found) yield* raise(tx, { type: "loop", ...grounds, ...runFields(context) });
    if (!observe) {
      yield* tripRun(tx, context, loops.then, grounds);
      const stop = stopOf({ window, finding }, sketch, loops, admitted);
      stops = JSON.stringify([...stopsIn(row), stop].slice(-MAX_STOPS));
      // Its calls are refused from now on, and must not count against other work on the thread.
      if (window.calls && stop.calls.length > 0 && isExact(stop))
        window = { ...window, calls: { ...window.calls, stretch: undefined } };
    }
  }
  const steps = JSON.stringify(window);
  written.set(context, { steps, window });
  const found = finding?.level === "stop" ? 1 : 0;
  const failed = sketch[0] === "calls" ? Number(sketch[4] === "error") : first ? 0 : (row?.failed ?? 0);
  const values = [found, steps, context.id, failed, stops, context.window];
  const { agent, thread } = context;
  yield* row ? execute(UPDATE, row.latest, ...values) : execute(INSERT, ...values, agent, thread, `agent:${agent}`);
  const above = first ? placeAbove(context) : undefined;
  if (above) yield* execute("UPDATE windows SET above = ? WHERE place = ?", above, context.window);
  const similarity = context.terms.measures && !forgotten ? likeness(sketch, before?.[sketch[0]]) : undefined;
  return { step, finding, similarity, doubt, headroom: hasHeadroom(window, loops) };
}

const RESTART = `INSERT INTO windows (place, agent, thread, forgotten, resets, found, steps, stops, inputs)
  VALUES (?, ?, ?, 0, ${RESETS}, 0, ?, ?, ?) ON CONFLICT (place) DO UPDATE SET forgotten = 0, resets = excluded.resets,
  found = 0, steps = excluded.steps, stops = excluded.stops, inputs = excluded.inputs, run = ?`;

/** Takes in a message in the user's role, and latches the run if that makes a loop. `inputs` are stored along with it. */
export function* watchRequest(
  tx: Transaction,
  context: Context,
  row: WindowRow | undefined,
  request: RequestSketch,
  { starts, inputs = row?.inputs ?? null }: { readonly starts: boolean; readonly inputs?: string | null },
): Work<Finding | undefined> {
  const { loops } = context.terms;
  if (!loops) return undefined;
  const own = row?.run === context.id;
  const stale = !row || isForgotten(row) || (!own && row.run !== null && (yield* hasIdledSince(tx, row.run)));
  const before = parsed<LoopWindow>(row?.steps ?? null) ?? { count: 0, start: 0 };
  const { window, finding } = afterRequest(stale ? cleared(before) : before, request, loops, {
    now: request.at ?? tx.now,
    starts,
  });
  const stops = starts ? [] : stopsIn(row);
  if (finding?.level === "stop") {
    const { detector, reason } = finding;
    const grounds = { cause: "loop", rule: detector, reason } as const;
    yield* raise(tx, { type: "loop", ...grounds, ...runFields(context) });
    if (!onlyObservesLoops(context)) {
      yield* tripRun(tx, context, loops.then, grounds);
      stops.push({ detector, reason, calls: [] });
    }
  }
  const { agent, thread, window: place } = context;
  if (starts) yield* execute(`${FORGET} WHERE above = ?`, place);
  const kept = [JSON.stringify(window), stops.length > 0 ? JSON.stringify(stops.slice(-MAX_STOPS)) : null, inputs];
  yield* execute(RESTART, place, agent, thread, `agent:${agent}`, ...kept, own ? context.id : null);
  return finding;
}

export function* forgetWindow(context: Context): Work<void> {
  yield* execute(`${FORGET} WHERE place = ? OR above = ?`, context.window, context.window);
}

/** For any target but a run. */
export function* forgetWindows(selector: Selector): Work<void> {
  if (selector.target.startsWith("thread:")) {
    const { sql, values } = where(...targetClauses(selector, "place"), when("forgotten = ?", 0));
    yield* execute(`${FORGET} ${sql}`, ...values);
  } else if (selector.target.startsWith("label:")) {
    const { sql, values } = where(...targetClauses(selector, "id"));
    yield* execute(`${FORGET} WHERE (thread, agent) IN (SELECT thread, agent FROM runs ${sql})`, ...values);
  } else {
    yield* execute(
      "INSERT INTO resets (target, n) VALUES (?, 1) ON CONFLICT (target) DO UPDATE SET n = resets.n + 1",
      selector.target,
    );
  }
}
