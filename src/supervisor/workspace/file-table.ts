import type { Stats } from "node:fs";
import type { FileEntry } from "./entry.js";
import type { RawPath } from "./raw-path.js";

const [CTIME, MTIME, SIZE, INO, MODE, UID, GID, COLUMNS] = [0, 1, 2, 3, 4, 5, 6, 7];
const NUMBER_BYTES = 8 * COLUMNS;
const ID_BYTES = 20;
const HEAD_BYTES = 8;

/**
 * Many files in one buffer: their count, then their numbers, their ids and their paths. Making an object for each of
 * 50,000 files takes longer than asking the kernel about them, so a row becomes one only when it is asked for.
 */
export class FileTable {
  readonly bytes: Buffer;
  readonly paths: readonly RawPath[];
  readonly #numbers: DataView;
  #rows: Map<RawPath, number> | undefined;
  #next = 0;

  static of(files: readonly (readonly [RawPath, FileEntry])[]): FileTable {
    const ids = HEAD_BYTES + files.length * NUMBER_BYTES;
    const bytes = Buffer.alloc(ids + files.length * ID_BYTES);
    bytes.writeUInt32LE(files.length);
    files.forEach(([, { ctime, mtime, size, ino, mode, uid, gid, id }], row) => {
      let at = HEAD_BYTES + row * NUMBER_BYTES;
      for (const number of [ctime, mtime, size, ino, mode, uid, gid]) at = bytes.writeDoubleLE(number, at);
      bytes.write(id, ids + row * ID_BYTES, "hex");
    });
    return new FileTable(Buffer.concat([bytes, Buffer.from(files.map(([path]) => path).join("\0"), "latin1")]));
  }

  constructor(bytes: Buffer) {
    const count = bytes.readUInt32LE();
    this.bytes = bytes;
    this.#numbers = new DataView(bytes.buffer, bytes.byteOffset + HEAD_BYTES, count * NUMBER_BYTES);
    this.paths = bytes.toString("latin1", HEAD_BYTES + count * (NUMBER_BYTES + ID_BYTES)).split("\0", count);
  }

  rowOf(path: RawPath): number | undefined {
    let row: number | undefined = this.#next;
    // A walk asks in the order of the rows, so the index is seldom needed.
    if (this.paths[row] !== path) {
      if (!this.#rows) {
        this.#rows = new Map();
        for (let each = 0; each < this.paths.length; each++) this.#rows.set(this.paths[each] ?? "", each);
      }
      row = this.#rows.get(path);
    }
    if (row !== undefined) this.#next = row + 1;
    return row;
  }

  #number(row: number, column: number): number {
    return this.#numbers.getFloat64(row * NUMBER_BYTES + column * 8, true);
  }

  /** The same test as `isUnchanged`. */
  matches(row: number, stats: Stats): boolean {
    return (
      stats.ctimeMs !== 0 &&
      stats.ctimeMs === this.#number(row, CTIME) &&
      stats.mtimeMs === this.#number(row, MTIME) &&
      stats.size === this.#number(row, SIZE) &&
      stats.ino === this.#number(row, INO) &&
      (stats.mode & 0o7777) === this.#number(row, MODE)
    );
  }

  entryAt(row: number): FileEntry {
    const at = HEAD_BYTES + this.paths.length * NUMBER_BYTES + row * ID_BYTES;
    return {
      kind: "file",
      id: this.bytes.toString("hex", at, at + ID_BYTES),
      ctime: this.#number(row, CTIME),
      mtime: this.#number(row, MTIME),
      size: this.#number(row, SIZE),
      ino: this.#number(row, INO),
      mode: this.#number(row, MODE),
      uid: this.#number(row, UID),
      gid: this.#number(row, GID),
    };
  }
}
