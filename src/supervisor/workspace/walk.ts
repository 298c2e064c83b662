import { lstatSync, readdirSync, readlinkSync, type Stats } from "node:fs";
import { setImmediate as breathe } from "node:timers/promises";
import { InputError } from "../../errors.js";
import { isGone, lstatIfThere } from "./disk.js";
import type { Entry, FileEntry, Gap, GapEntry } from "./entry.js";
import type { IgnoredAmong } from "./ignored.js";
import { type Limits, MB } from "./limits.js";
import type { Manifest } from "./manifest.js";
import { childOf, locate, type RawPath } from "./raw-path.js";

/** Rolling these back would drop commits. */
const HISTORY = /^\.(git|hg|jj|svn)$/i;

export interface WalkOptions {
  readonly folder: string;
  readonly limits: Limits;
  /** killcord's own folder, and the inodes of the files that take its output. */
  readonly own: { readonly path: RawPath | undefined; readonly inodes: readonly number[] };
  /** A file whose size and times are as they are here is not read again. */
  readonly cache: Manifest;
  /**
   * This run's earlier manifests. A folder that they cover stays covered and one that they do not stays out, whatever
   * the agent has done to `.gitignore`.
   */
  readonly earlier: readonly Manifest[];
}

export const gapOf = (why: Gap, stats: Stats): GapEntry =>
  stats.isFile() && why !== "own"
    ? { kind: "gap", why, folder: false, stamp: `${stats.size} ${stats.mtimeMs}` }
    : { kind: "gap", why, folder: stats.isDirectory() };

const isUnchanged = (entry: Entry | undefined, stats: Stats): entry is FileEntry =>
  entry?.kind === "file" &&
  entry.ctime !== 0 &&
  entry.ctime === stats.ctimeMs &&
  entry.mtime === stats.mtimeMs &&
  entry.size === stats.size &&
  entry.ino === stats.ino &&
  entry.mode === (stats.mode & 0o7777);

/** What has been found by `lstat` alone. No file is opened. */
export class Walk {
  readonly entries = new Map<RawPath, Entry>();
  readonly unread = new Map<RawPath, Stats>();
  /** The rows of the cache's table that are unchanged. */
  readonly rows: number[] = [];
  bytes = 0;
  readonly #options: WalkOptions;

  constructor(options: WalkOptions) {
    this.#options = options;
  }

  get count(): number {
    return this.entries.size + this.unread.size + this.rows.length;
  }

  /** A level at a time, so that git is asked about ignored folders once for each level. */
  async all(ignoredAmong: IgnoredAmong): Promise<void> {
    const { folder, limits, earlier } = this.#options;
    const known = (path: RawPath) => earlier.some((manifest) => manifest.rest.get(path)?.kind === "folder");
    const root = lstatIfThere(folder);
    let level: RawPath[] = [];
    if (root) this.#add("", "", root, level);
    let ignored: ReadonlySet<RawPath> = new Set();
    let breathed = 0;
    while (level.length > 0) {
      const next: RawPath[] = [];
      for (const path of level) {
        if (ignored.has(path)) this.#addIfSmall(path);
        else if (this.count > 2 * limits.entries && !known(path)) this.#leaveOut(path, "overflow");
        else this.#list(path, next);
        if (earlier.length === 0) this.#refuseIfTooBig();
        if (this.count - breathed > 2000) breathed = await breathe(this.count);
      }
      level = next;
      ignored = await ignoredAmong(level.filter((path) => !known(path)));
    }
  }

  #refuseIfTooBig(): void {
    const { folder, limits } = this.#options;
    if (this.count <= limits.entries && this.bytes <= limits.bytes) return;
    const excess = this.count > limits.entries ? `${limits.entries} files` : `${limits.bytes / MB} MB`;
    const raise = this.count > limits.entries ? "" : ", or raise KILLCORD_SNAPSHOT_MB";
    throw new InputError(
      `${folder} is too big to snapshot: it holds more than ${excess}. ` +
        `Run in a project's own folder, or name the big folders in .gitignore${raise}.`,
    );
  }

  #addIfSmall(path: RawPath): void {
    const { ignoredEntries, ignoredBytes } = this.#options.limits;
    const inner = new Walk(this.#options);
    const pending = [path];
    for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
      inner.#list(next, pending, ignoredEntries);
      if (inner.count > ignoredEntries || inner.bytes > ignoredBytes) {
        this.#leaveOut(path, "ignored");
        return;
      }
    }
    for (const [found, entry] of inner.entries) this.entries.set(found, entry);
    for (const [found, stats] of inner.unread) this.unread.set(found, stats);
    this.rows.push(...inner.rows);
    this.bytes += inner.bytes;
  }

  #leaveOut(path: RawPath, why: Gap): void {
    this.entries.set(path, { kind: "gap", why, folder: true });
  }

  #list(parent: RawPath, folders: RawPath[], most = Number.POSITIVE_INFINITY): void {
    const { folder } = this.#options;
    let names: string[];
    try {
      names = readdirSync(locate(folder, parent), "latin1");
    } catch (error) {
      if (isGone(error)) this.entries.delete(parent);
      else this.#leaveOut(parent, "unreadable");
      return;
    }
    for (const name of names) {
      if (this.count > most) return;
      const path = childOf(parent, name);
      try {
        this.#add(path, name, lstatSync(locate(folder, path)), folders);
      } catch (error) {
        if (!isGone(error)) this.#leaveOut(path, "unreadable");
      }
    }
  }

  #add(path: RawPath, name: string, stats: Stats, folders: RawPath[]): void {
    const { folder, limits, own, cache } = this.#options;
    const { uid, gid } = stats;
    if (name.startsWith(".") && HISTORY.test(name)) {
      this.entries.set(path, { kind: "gap", why: "repository", folder: stats.isDirectory() });
    } else if (path === own.path || own.inodes.includes(stats.ino)) {
      this.entries.set(path, gapOf("own", stats));
    } else if (stats.isFile()) {
      if (stats.size > limits.fileBytes) {
        this.entries.set(path, gapOf("large", stats));
        return;
      }
      const row = cache.table.rowOf(path);
      const cached = cache.rest.get(path);
      if (row !== undefined && !cache.dropped.has(row) && cache.table.matches(row, stats)) this.rows.push(row);
      else if (isUnchanged(cached, stats)) this.entries.set(path, cached);
      else this.unread.set(path, stats);
      this.bytes += stats.size;
    } else if (stats.isDirectory()) {
      const gap = this.#earlierGap(path);
      this.entries.set(path, gap ?? { kind: "folder", mode: stats.mode & 0o7777, uid, gid });
      if (!gap) folders.push(path);
    } else if (stats.isSymbolicLink()) {
      this.entries.set(path, { kind: "link", target: readlinkSync(locate(folder, path), "latin1"), uid, gid });
    } else {
      this.entries.set(path, gapOf("special", stats));
    }
  }

  #earlierGap(path: RawPath): Entry | undefined {
    const entries = this.#options.earlier.map((manifest) => manifest.rest.get(path));
    if (entries.some((entry) => entry?.kind === "folder")) return undefined;
    return entries.find((entry) => entry?.kind === "gap" && entry.folder);
  }
}
