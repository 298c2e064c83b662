// Loop windows. They live here so that a resume or a rewind does not clear them.
import { advance, cleared, type LoopWindow } from "../../loops/advance.js";
import { likeness } from "../../loops/detectors.js";
import type { Sketch } from "../../loops/sketch.js";
import type { Finding } from "../../loops/step.js";
import type { Aim } from "../ledger.js";
import { type Context, observesLoops } from "./context.js";
import { raise, whose } from "./events.js";
import { tripRun } from "./latches.js";
import { aimedAt, when, where } from "./listing.js";
import { execute, one, type Transaction, type Work } from "./transaction.js";

/** What each run last wrote. Most often that is what it reads next, and need not be parsed. */
const written = new WeakMap<Context, { steps: string; window: LoopWindow }>();

export const storedWindow = (context: Context) =>
  one<{ forgotten: number; found: number; steps: string }>(
    "SELECT forgotten, found, steps FROM windows WHERE place = ?",
    context.window,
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
  const last = written.get(context);
  const before = row && (row.steps === last?.steps ? last.window : (JSON.parse(row.steps) as LoopWindow));
  const { window, step, finding } = advance(before && row?.forgotten ? cleared(before) : before, sketch, loops);
  const found = finding?.level === "stop" ? 1 : 0;
  const steps = JSON.stringify(window);
  written.set(context, { steps, window });
  yield* row
    ? execute("UPDATE windows SET forgotten = 0, found = ?, steps = ? WHERE place = ?", found, steps, context.window)
    : execute(
        "INSERT INTO windows (place, agent, thread, forgotten, found, steps) VALUES (?, ?, ?, 0, ?, ?)",
        context.window,
        context.agent,
        context.thread,
        found,
        steps,
      );
  if (finding && found) {
    const grounds = { cause: "loop", rule: finding.detector, reason: finding.reason } as const;
    // An observed loop goes on and on, and is worth one event.
    if (!observe || !row?.found) yield* raise(tx, { type: "loop", ...grounds, ...whose(context) });
    if (!observe) yield* tripRun(tx, context, loops.then, grounds);
  }
  const similarity = context.terms.measures && !row?.forgotten ? likeness(sketch, before?.[sketch[0]]) : undefined;
  return { step, finding, similarity };
}

export function* forgetWindow(context: Context): Work<void> {
  yield* execute("UPDATE windows SET forgotten = 1, found = 0 WHERE place = ?", context.window);
}

/** For any target but a run. */
export function* forgetWindows(aim: Aim): Work<void> {
  const { sql, values } = where(...aimedAt(aim, "place"), when("forgotten = ?", 0));
  yield* execute(`UPDATE windows SET forgotten = 1, found = 0 ${sql}`, ...values);
}
