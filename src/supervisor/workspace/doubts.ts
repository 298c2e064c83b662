import { isAbsolute, relative, sep } from "node:path";
import { lstatIfThere } from "./disk.js";
import type { Step } from "./entry.js";
import { differences, type Manifest } from "./manifest.js";
import { childOf, locate, type RawPath, rawOf } from "./raw-path.js";
import { listRecords, mayBeLive, type RunRecord } from "./records.js";
import { Shelf } from "./shelf.js";

/** The kernel's clock for files runs up to a tick behind ours. */
const TICK_MS = 20;

/** Runs that were live at the same time in the same files, but for the run's own ancestors and descendants. */
export function runsAlongside(record: RunRecord, env: NodeJS.ProcessEnv): RunRecord[] {
  const { records } = listRecords(env);
  const parents = new Map(records.map(({ run, parent }) => [run, parent]));
  const descends = (run: string, ancestor: string) => {
    let next = parents.get(run);
    for (let depth = 0; next !== undefined && next !== ancestor && depth < 100; depth++) next = parents.get(next);
    return next === ancestor;
  };
  return records.filter(
    ({ run, alongside }) =>
      (record.alongside.includes(run) || alongside.includes(record.run)) &&
      !descends(run, record.run) &&
      !descends(record.run, run),
  );
}

/** The paths that changed while `other` was live, or `undefined` if it could be any. */
async function changedDuring(other: RunRecord, env: NodeJS.ProcessEnv): Promise<Set<RawPath> | undefined> {
  if (!other.start || (!other.end && !mayBeLive(other))) return undefined;
  const shelf = new Shelf(other.folder, env);
  const start = shelf.manifestAt(other.start);
  const end = other.end
    ? shelf.manifestAt(other.end)
    : await shelf.look(other, { cache: start, earlier: [start], save: false });
  return new Set(differences(start, end));
}

/** A test for whether one of `others` may have changed a path of `folder`. */
export async function sharedWith(others: readonly RunRecord[], folder: string, env: NodeJS.ProcessEnv) {
  const tests: ((path: RawPath) => boolean)[] = [];
  for (const other of others) {
    const changed = await changedDuring(other, env).catch(() => undefined);
    const below = relative(folder, other.folder);
    const isAbove = below.split(sep)[0] === ".." || isAbsolute(below);
    const way = rawOf((isAbove ? relative(other.folder, folder) : below).replaceAll(sep, "/"));
    tests.push((path) => {
      if (isAbove) return changed?.has(path === "" ? way : childOf(way, path)) ?? true;
      if (way === "") return changed?.has(path) ?? true;
      return (path === way || path.startsWith(`${way}/`)) && (changed?.has(path.slice(way.length + 1)) ?? true);
    });
  }
  return (path: RawPath) => tests.some((test) => test(path));
}

/**
 * A test for a file that looks new but was born before the run, as after `mv ~/notes.txt .` or `mv data data2` with a
 * `data` that is not covered. Removing it would not put it back where it came from.
 */
export function movedIn(record: RunRecord, start: Manifest): (step: Step) => boolean {
  let saved: Set<number | string> | undefined;
  return ({ path, from }) => {
    if (from?.kind !== "file") return false;
    const before = start.get(path);
    if (before?.kind === "file" && before.ino === from.ino) return false;
    const stats = lstatIfThere(locate(record.folder, path));
    if (stats?.nlink !== 1 || stats.birthtimeMs <= 0 || stats.birthtimeMs >= record.startedAt - TICK_MS) return false;
    saved ??= new Set([...start].flatMap(([, entry]) => (entry.kind === "file" ? [entry.ino, entry.id] : [])));
    return !saved.has(from.ino) && !saved.has(from.id);
  };
}
