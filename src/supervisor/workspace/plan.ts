import { type Entry, type Step, same } from "./entry.js";
import type { Manifest } from "./manifest.js";
import { parentOf, type RawPath } from "./raw-path.js";

/** Why a path is left as it is. */
export type Hold =
  /** It changed after the run ended, or for an undo, after the rollback. */
  | "changed-later"
  /** Another run may have made the change. */
  | "other-run"
  /** It is older than the run and came from where no snapshot reaches, so this may be its only copy. */
  | "moved-in"
  | "not-covered"
  /** A folder that holds something that stays. */
  | "not-empty"
  /** Its folder is gone, or is now a file or a link. */
  | "no-folder";

export interface Plan {
  /** Each folder before what it holds. */
  readonly steps: Step[];
  readonly left: Map<RawPath, Hold>;
}

export interface PlanOptions {
  /** Each path as it should be found, and as it should become. */
  readonly wanted: readonly Step[];
  readonly now: Manifest;
  /** Steps that a crash may have cut short. */
  readonly interrupted: ReadonlyMap<RawPath, Step>;
  readonly overwrite: boolean;
  readonly doubt?: (step: Step) => Hold | undefined;
}

/** Replacing one kind of thing by another takes two acts, and so does making a folder and setting its mode. */
export function isHalfway(step: Step | undefined, found: Entry | undefined): boolean {
  if (!step || step.from?.kind === step.to?.kind) return false;
  return found === undefined || (found.kind === "folder" && step.to?.kind === "folder");
}

/** Decides what to do with every path. It touches nothing. */
export function plan({ wanted, now, interrupted, overwrite, doubt }: PlanOptions): Plan {
  const steps = new Map<RawPath, Step>();
  const left = new Map<RawPath, Hold>();
  const willBe = (path: RawPath) => (steps.has(path) ? steps.get(path)?.to : now.get(path));

  for (const { path, from, to } of [...wanted].sort((a, b) => (a.path < b.path ? -1 : 1))) {
    const found = now.get(path);
    if (same(found, to)) continue;
    const step = { path, from: found, to };
    let hold: Hold | undefined;
    if (to?.kind === "gap" || found?.kind === "gap" || (from?.kind === "gap" && !overwrite)) hold = "not-covered";
    else if (!overwrite && !same(found, from) && !isHalfway(interrupted.get(path), found)) hold = "changed-later";
    else if (to && path !== "" && willBe(parentOf(path))?.kind !== "folder") hold = "no-folder";
    else hold = doubt?.(step);
    if (hold) left.set(path, hold);
    else steps.set(path, step);
  }

  for (const path of now.paths()) {
    if (steps.has(path)) continue;
    for (let inner = path; inner !== ""; inner = parentOf(inner)) {
      const step = steps.get(parentOf(inner));
      if (!step || step.to?.kind === "folder") break;
      steps.delete(step.path);
      left.set(step.path, "not-empty");
    }
  }
  return { steps: [...steps.values()], left };
}
