import { setImmediate as breathe } from "node:timers/promises";
import { blobId, isGone, readPlain } from "./disk.js";
import type { GitPlace } from "./git.js";
import { ignoreRules } from "./ignored.js";
import { Manifest } from "./manifest.js";
import { locate, type RawPath } from "./raw-path.js";
import { gapOf, Walk, type WalkOptions } from "./walk.js";

/** A file system's clock ticks: every few ms, or every 2 s on one that keeps whole seconds. */
const tickOf = (ctime: number) => (ctime % 10 === 0 ? 2500 : 100);

export interface ScanOptions extends WalkOptions {
  readonly git: GitPlace;
  /** Takes each content that the cache does not have. Without it nothing is stored. */
  readonly keep?: (bytes: Buffer) => Promise<void>;
  readonly onProgress?: (text: string) => void;
}

/** The folder as it is now. */
export async function scan(options: ScanOptions): Promise<Manifest> {
  const { folder, limits, cache, earlier, keep } = options;
  const walk = new Walk(options);
  await walk.all(await ignoreRules(options.git, folder));
  const { entries, unread } = walk;
  if (unread.size > 5000) options.onProgress?.(`Taking a snapshot of ${unread.size} files…`);

  // However much the agent wrote, the files that were covered before are read first.
  const wasCovered = (path: RawPath) => Number(earlier.some((manifest) => manifest.get(path)?.kind === "file"));
  const queue = [...unread];
  if (walk.bytes > limits.bytes) queue.sort(([a], [b]) => wasCovered(b) - wasCovered(a));

  let room = limits.bytes;
  let breathed = performance.now();
  for (const [path, seen] of queue) {
    if (seen.size > room) {
      entries.set(path, gapOf("overflow", seen));
      continue;
    }
    const readAt = Date.now();
    let file: ReturnType<typeof readPlain>;
    try {
      file = readPlain(locate(folder, path), limits.fileBytes);
    } catch (error) {
      if (!isGone(error)) entries.set(path, gapOf("unreadable", seen));
      continue;
    }
    const { mode, uid, gid, ino, mtimeMs: mtime, ctimeMs } = file.stats;
    const id = blobId(file.bytes);
    const ctime = readAt - ctimeMs > tickOf(ctimeMs) ? ctimeMs : 0;
    entries.set(path, { kind: "file", mode: mode & 0o7777, id, size: file.bytes.length, uid, gid, ino, mtime, ctime });
    const cached = cache.get(path);
    if (cached?.kind !== "file" || cached.id !== id) {
      room -= file.bytes.length;
      await keep?.(file.bytes);
    }
    if (performance.now() - breathed > 20) breathed = await breathe(performance.now());
  }
  const kept = new Uint8Array(cache.table.paths.length);
  for (const row of walk.rows) kept[row] = 1;
  const dropped = new Set<number>();
  for (let row = kept.indexOf(0); row >= 0; row = kept.indexOf(0, row + 1)) dropped.add(row);
  return new Manifest(cache.table, dropped, entries);
}
