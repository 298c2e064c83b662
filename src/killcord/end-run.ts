import { Denied, Halted } from "../errors.js";
import type { Run } from "../gate/run.js";

/** How the work of a run ended. */
export type Finish = "completed" | "paused" | { readonly error: unknown };

/** Middleware wraps the errors that pass through it, and a graph gathers those of parallel nodes. */
function refusalIn(error: unknown, depth = 8): Denied | Halted | undefined {
  if (error instanceof Denied || error instanceof Halted) return error;
  if (!(error instanceof Error) || depth === 0) return undefined;
  return refusalIn(error instanceof AggregateError ? error.errors[0] : error.cause, depth - 1);
}

/** A run is halted only under a latch that holds it. One that a child's stop ends is blocked, and needs no reset. */
export function endRun(run: Run, finish: Finish): Promise<void> {
  if (run.halted) return run.end("halted", run.halted);
  if (typeof finish === "string") return run.end(finish);
  const refusal = refusalIn(finish.error);
  return run.end(refusal ? "blocked" : "failed", refusal);
}
