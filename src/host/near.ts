import { realpathSync } from "node:fs";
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
