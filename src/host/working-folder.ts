import { existsSync, realpathSync } from "node:fs";
import { printable } from "../text/printable.js";
import { repositoryAround } from "./repository.js";
import { isWithin } from "./within.js";

/** Undefined if the folder is gone: an agent may remove the one that it works in. */
export function workingFolder(cwd = "."): string | undefined {
  try {
    return realpathSync.native(cwd);
  } catch {
    return undefined;
  }
}

/** Gives a test of whether a folder is the working folder, or above or below it. */
export function nearHere(cwd?: string): (folder: unknown) => boolean {
  const here = workingFolder(cwd);
  return (folder) =>
    here !== undefined && typeof folder === "string" && (isWithin(here, folder) || isWithin(folder, here));
}

/** Whoever says "last" in the wrong folder must not lose the work of a run in another. This says so, if it is so. */
export function lastIsElsewhere(folder: string | undefined, cwd?: string): string | undefined {
  if (folder === undefined || nearHere(cwd)(folder)) return undefined;
  return `No run has worked in this folder. The last was in ${printable(folder)}.`;
}

/**
 * The first of `items` whose folder is closest to the working folder. Closest is in, above or below it within one
 * repository. Next is above or below it across repositories, as a nested worktree is, and last is elsewhere in this one.
 */
export function closestByFolder<T>(items: readonly T[], folderOf: (item: T) => unknown, cwd?: string): T | undefined {
  const here = workingFolder(cwd);
  if (here === undefined) return undefined;
  const [isNear, repository] = [nearHere(cwd), repositoryAround(here)];
  // A folder that is gone may have been a worktree.
  const isOurs = (folder: string) =>
    folder === here || (repository !== undefined && existsSync(folder) && repositoryAround(folder) === repository);
  const folders = [...new Set(items.map(folderOf))].filter((folder) => typeof folder === "string");
  const near = folders.filter(isNear);
  const closest = near.find(isOurs) ?? near[0] ?? folders.find(isOurs);
  return closest === undefined ? undefined : items.find((item) => folderOf(item) === closest);
}
