// Loop windows. They live here so that a resume or a rewind does not clear them.
import { advance, cleared } from "../../loops/advance.js";
import { likeness } from "../../loops/detectors.js";
import type { Sketch } from "../../loops/sketch.js";
import type { Finding } from "../../loops/step.js";
import type { LoopWindow } from "../../loops/window.js";
import type { Aim } from "../ledger.js";
import { type Context, observesLoops } from "./context.js";
import { raise, whose } from "./events.js";
import { tripRun } from "./latches.js";
import { aimedAt, when, where } from "./listing.js";
import { execute, one, type Transaction, type Work } from "./transaction.js";

/** What each run last wrote. Most often that is what it reads next, and need not be parsed. */
const written = new WeakMap<Context, { steps: string; window: LoopWindow }>();

/**
 * How often all agents, and one of them, have been reset. A window notes this, and is forgotten once it changes. To
 * mark each thread's window instead would hold up the whole fleet for as long as that takes.
 */
const RESETS = `COALESCE((SELECT n FROM resets WHERE target = 'all'), 0)
  + COALESCE((SELECT n FROM resets WHERE target = ?), 0)`;
const READ = `SELECT forgotten, resets, ${RESETS} AS latest, found, steps FROM windows WHERE place = ?`;
const INSERT = `INSERT INTO windows (place, agent, thread, forgotten, resets, found, steps)
  VALUES (?, ?, ?, 0, ${RESETS}, ?, ?)`;
const UPDATE = "UPDATE windows SET forgotten = 0, resets = ?, found = ?, steps = ? WHERE place = ?";

export const storedWindow = ({ agent, window }: Context) =>
  one<{ forgotten: number; resets: number; latest: number; found: number; steps: string }>(
    READ,
    `agent:${agent}`,
    window,
  );

/** Adds a step to the run's window, and latches the run if that makes a loop. */
export function* watchStep(
  tx: Transaction,
  context: Context,
  sketch: Sketch,
): Work<{ step: number; finding?: Finding; similarity?: number } | undefined> {
  const { loops } = context.terms;
  if (!loops) return undefined;
  const observe = observesLoops(context);
  const row = yield* storedWindow(context);
  const forgotten = row !== undefined && (row.forgotten === 1 || row.resets !== row.latest);
  const last = written.get(context);
  const before = row && (row.steps === last?.steps ? last.window : (JSON.parse(row.steps) as LoopWindow));
  const { window, step, finding } = advance(before && forgotten ? cleared(before) : before, sketch, loops);
  const found = finding?.level === "stop" ? 1 : 0;
  const steps = JSON.stringify(window);
  written.set(context, { steps, window });
  const { agent, thread, window: place } = context;
  yield* row
    ? execute(UPDATE, row.latest, found, steps, place)
    : execute(INSERT, place, agent, thread, `agent:${agent}`, found, steps);
  if (finding && found) {
    const grounds = { cause: "loop", rule: finding.detector, reason: finding.reason } as const;
    // An observed loop goes on and on, and is worth one event.
    if (!observe || forgotten || !row?.found) yield* raise(tx, { type: "loop", ...grounds, ...whose(context) });
    if (!observe) yield* tripRun(tx, context, loops.then, grounds);
  }
  const similarity = context.terms.measures && !forgotten ? likeness(sketch, before?.[sketch[0]]) : undefined;
  return { step, finding, similarity };
}

export function* forgetWindow(context: Context): Work<void> {
  yield* execute("UPDATE windows SET forgotten = 1 WHERE place = ?", context.window);
}

/** For any target but a run. */
export function* forgetWindows(aim: Aim): Work<void> {
  if (aim.target.startsWith("thread:")) {
    const { sql, values } = where(...aimedAt(aim, "place"), when("forgotten = ?", 0));
    yield* execute(`UPDATE windows SET forgotten = 1 ${sql}`, ...values);
  } else {
    yield* execute(
      "INSERT INTO resets (target, n) VALUES (?, 1) ON CONFLICT (target) DO UPDATE SET n = resets.n + 1",
      aim.target,
    );
  }
}
