// Span events on disk until the ledger has them. A file belongs to one process, whose identity is its first line.

import {
  closeSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { messageOf } from "../errors.js";
import { identify, isAlive, type ProcessIdentity } from "../host/process-identity.js";
import { isServerless } from "../host/serverless.js";
import { parseFields } from "../text/fields.js";
import { newId } from "../text/new-id.js";
import { printable } from "../text/printable.js";

/** A file whose process cannot be looked for is taken over after this long untouched. Sending twice does no harm. */
const ABANDONED_AFTER = 60_000;

/** Those of this process's files that are in use. */
const held = new Set<string>();

/** A crash can leave half a line. One that the ledger could not store would be tried for ever, ahead of all the rest. */
function isEvent(line: string): boolean {
  const { run, source, n, at } = parseFields(line) ?? {};
  const isName = (name: unknown) => typeof name === "string" && !name.includes("\0");
  return isName(run) && isName(source) && Number.isSafeInteger(n) && typeof at === "number" && at >= 0 && at <= 1e15;
}

export class Spool {
  /** Of the events in the file, delivered ones too. */
  bytes = 0;
  readonly #path: string;
  #file: number | undefined;
  /** Files that were taken over and are still there, as on a full disk. Taken again, they would be sent for ever. */
  readonly #taken = new Set<string>();
  #broken = false;
  #warned = false;

  constructor(private readonly folder: string) {
    this.#path = join(folder, `${newId()}.jsonl`);
  }

  append(line: string): void {
    if (this.#file === undefined) {
      if (!this.#broken) this.rewrite([line]);
      return;
    }
    try {
      writeFileSync(this.#file, `${line}\n`);
      this.bytes += Buffer.byteLength(line);
    } catch (error) {
      this.#fail(error);
    }
  }

  /** Makes the file hold just these, in one step. With none, there is no file. */
  rewrite(lines: readonly string[]): void {
    this.release();
    this.#broken = false;
    this.bytes = lines.reduce((sum, line) => sum + Buffer.byteLength(line), 0);
    const draft = `${this.#path}.new`;
    try {
      if (lines.length === 0) {
        rmSync(this.#path, { force: true });
        return;
      }
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      writeFileSync(draft, `${[JSON.stringify(identify(process.pid)), ...lines].join("\n")}\n`, { mode: 0o600 });
      renameSync(draft, this.#path);
      this.#file = openSync(this.#path, "a");
      held.add(this.#path);
    } catch (error) {
      this.#fail(error);
    }
  }

  /** Leaves the file for another to take over. */
  release(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
    held.delete(this.#path);
  }

  /** Offers `take` the events of each file that no process will send, and removes the file if it accepts them. */
  adopt(take: (lines: string[]) => boolean): void {
    let names: string[];
    try {
      names = readdirSync(this.folder);
    } catch {
      return;
    }
    for (const path of names.map((name) => join(this.folder, name))) {
      if (held.has(path) || this.#taken.has(path) || path === this.#path) continue;
      try {
        const stale = Date.now() - statSync(path).mtimeMs > ABANDONED_AFTER;
        const [first = "", ...lines] = readFileSync(path, "utf8").split("\n");
        const owner = parseFields(first) as ProcessIdentity | undefined;
        const alive = typeof owner?.pid === "number" ? isAlive(owner) : undefined;
        if (!(alive === undefined ? stale : !alive || owner?.pid === process.pid)) continue;
        if (!take(lines.filter(isEvent))) continue;
        this.#taken.add(path);
        if (this.#broken) continue;
        rmSync(path, { force: true });
        this.#taken.delete(path);
      } catch {
        // Another process took it first.
      }
    }
  }

  #fail(error: unknown): void {
    this.release();
    this.#broken = true;
    // A serverless function has no home, and nobody can mend that.
    if (this.#warned || isServerless()) return;
    this.#warned = true;
    const text = `Spans cannot be spooled in ${this.folder} (${messageOf(error)}), so a crash would lose those not yet sent.`;
    process.emitWarning(printable(text), "KillcordWarning");
  }
}
