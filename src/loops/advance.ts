import type { LoopSettings } from "./settings.js";
import type { Sketch } from "./sketch.js";
import type { Finding } from "./step.js";

/** The latest steps, as fingerprints. Plain JSON of a bounded size. */
export interface LoopWindow {
  readonly count: number;
  readonly last?: string | number;
  readonly times: number;
}

export interface Advanced {
  readonly window: LoopWindow;
  readonly step: number;
  readonly finding?: Finding;
}

export function advance(window: LoopWindow | undefined, sketch: Sketch, settings: LoopSettings): Advanced {
  const step = (window?.count ?? 0) + 1;
  const times = window && window.last === sketch[0] ? window.times + 1 : 1;
  const next = { count: step, last: sketch[0], times };
  const level = settings.repeats && times >= settings.repeats ? "stop" : times === settings.nudge ? "nudge" : undefined;
  if (!level) return { window: next, step };
  const steps = Array.from({ length: Math.min(times, 32) }, (_, back) => step - back).reverse();
  const reason = `The same step had the same result ${times} times running. Try something else.`;
  return { window: next, step, finding: { level, detector: "repeat", reason, steps, similarity: 1 } };
}

/** Forgets the steps and keeps the numbering. */
export function cleared(window: LoopWindow): LoopWindow {
  return { count: window.count, times: 0 };
}
