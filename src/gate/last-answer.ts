// What an app tells its user in the place of a thrown `Halted`.
import { Halted, InputError } from "../errors.js";
import type { Run } from "./run.js";

/** The last answer of a stopped run, or a function that makes it. If that returns nothing, `Halted` is thrown. */
export type OnHalt = string | ((halted: Halted) => string | undefined | PromiseLike<string | undefined>);

/** What the model reads as the result of a call that its run's end left open. */
export const NOT_STARTED = "killcord: not run. The run ended before this call began.";
export const OUTCOME_UNKNOWN =
  "killcord: outcome unknown. The run ended during this call, which may or may not have taken effect.";

/** The last answer for a run that `error` ended, if it gets one. */
export async function lastAnswer(run: Run, onHalt: OnHalt | undefined, error: unknown): Promise<string | undefined> {
  const halted = run.stoppedBy ?? error;
  if (onHalt === undefined || !(halted instanceof Halted) || (await isInStoppedRun(run))) return undefined;
  const answer: unknown = typeof onHalt === "function" ? await onHalt(halted) : onHalt;
  if (answer === undefined || (typeof answer === "string" && answer.trim() !== "")) return answer;
  throw new InputError("onHalt must return a text that is not empty, or undefined to throw Halted.");
}

/** A stopped parent would take its sub-agent's answer for a result, and its own code would go on. */
async function isInStoppedRun(run: Run): Promise<boolean> {
  for (let above = run.parent; above; above = above.parent) {
    // The child may have heard of the stop first.
    if (!above.stoppedBy) await above.watcher.refresh();
    if (above.stoppedBy) return true;
  }
  return false;
}
