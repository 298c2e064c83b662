import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { InputError } from "../../errors.js";
import { homeFolder } from "../../host/home.js";
import { isWithin } from "../../host/within.js";
import { Contents } from "./contents.js";
import { namesIn, writeWhole } from "./disk.js";
import { type Limits, limitsOf } from "./limits.js";
import { withLock } from "./lock.js";
import type { Entry, Manifest } from "./manifest.js";
import { type RawPath, rawOf } from "./raw-path.js";
import { type Mark, type RunRecord, storeFolder } from "./records.js";
import { type ScanOptions, scan } from "./scan.js";

type Changes = [RawPath, Entry | null][];

const nameOf = (content: string | Buffer) => createHash("sha1").update(content).digest("hex");

const isIdentical = (a: Entry, b: Entry | undefined) => a === b || JSON.stringify(a) === JSON.stringify(b);

/** One folder's part of the store: the contents of its files, and documents named by their own hash. */
export class Shelf {
  readonly folder: string;
  readonly env: NodeJS.ProcessEnv;
  readonly limits: Limits;
  readonly path: string;
  readonly contents: Contents;
  readonly #key: string;
  readonly #bases = new Map<string, Manifest>();

  constructor(folder: string, env: NodeJS.ProcessEnv, limits = limitsOf(env)) {
    this.folder = folder;
    this.env = env;
    this.limits = limits;
    this.#key = nameOf(folder).slice(0, 20);
    this.path = join(storeFolder(env), "folders", this.#key);
    this.contents = new Contents(join(this.path, "git"), env);
  }

  /** Whatever writes to the shelf, or to the record of one of its runs, does so in here. */
  locked<T>(work: () => Promise<T>, waitMs = 5 * 60_000): Promise<T> {
    return withLock(join(storeFolder(this.env), "locks"), this.#key, waitMs, work);
  }

  create(): void {
    mkdirSync(this.pathOf(""), { recursive: true, mode: 0o700 });
    this.contents.create();
  }

  /** The folder as it is now. With `save`, every content in the result is on the shelf if those in `cache` are. */
  look(
    record: RunRecord,
    options: Pick<ScanOptions, "cache" | "earlier" | "onProgress"> & { readonly save: boolean },
  ): Promise<Manifest> {
    const { folder, limits, contents } = this;
    const home = realpathSync(homeFolder(this.env));
    const ownFolder = home === folder ? join(home, "snapshots") : home;
    const path = isWithin(ownFolder, folder) ? rawOf(relative(folder, ownFolder).replaceAll(sep, "/")) : undefined;
    const all = { ...options, folder, limits, git: contents.git, own: { path, inodes: record.outputs } };
    return options.save ? contents.write((keep) => scan({ ...all, keep })) : scan(all);
  }

  pathOf(document: string): string {
    return join(this.path, "documents", document);
  }

  put(content: string | Buffer): string {
    const name = nameOf(content);
    if (!existsSync(this.pathOf(name))) writeWhole(this.pathOf(name), content);
    return name;
  }

  get<T>(document: string): T {
    const bytes = existsSync(this.pathOf(document)) ? readFileSync(this.pathOf(document)) : undefined;
    if (bytes && nameOf(bytes) === document) return JSON.parse(bytes.toString());
    throw this.damaged();
  }

  damaged(): InputError {
    return new InputError(
      `The snapshots of ${this.folder} are damaged or missing, so nothing was changed. ` +
        `Remove ${this.path} so that later runs start afresh.`,
    );
  }

  keepDocuments(wanted: ReadonlySet<string>): void {
    for (const name of namesIn(this.pathOf(""))) if (!wanted.has(name)) rmSync(this.pathOf(name), { force: true });
  }

  manifestAt(mark: Mark): Manifest {
    const base = this.#base(mark.base);
    const changes = this.get<Changes>(mark.changes);
    if (changes.length === 0) return base;
    const manifest = new Map(base);
    for (const [path, entry] of changes) {
      if (entry) manifest.set(path, entry);
      else manifest.delete(path);
    }
    return manifest;
  }

  /** Stores only what differs from the base of `previous`, while that is little. */
  putManifest(manifest: Manifest, previous: Mark | undefined): Pick<Mark, "base" | "changes"> {
    if (previous) {
      const base = this.#base(previous.base);
      const changes: Changes = [];
      let kept = 0;
      for (const [path, entry] of manifest) {
        const old = base.get(path);
        if (old) kept++;
        if (!isIdentical(entry, old)) changes.push([path, entry]);
      }
      if (kept < base.size) for (const path of base.keys()) if (!manifest.has(path)) changes.push([path, null]);
      if (changes.length <= base.size / 10) return { base: previous.base, changes: this.put(JSON.stringify(changes)) };
    }
    return { base: this.put(JSON.stringify([...manifest])), changes: this.put("[]") };
  }

  #base(document: string): Manifest {
    const base = this.#bases.get(document) ?? new Map(this.get<[RawPath, Entry][]>(document));
    this.#bases.set(document, base);
    return base;
  }
}
