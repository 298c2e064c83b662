import { createHash, randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { codeOf } from "../../errors.js";

export const isGone = (error: unknown): boolean => codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR";

export function lstatIfThere(path: fs.PathLike): fs.Stats | undefined {
  try {
    return fs.lstatSync(path);
  } catch (error) {
    if (isGone(error)) return undefined;
    throw error;
  }
}

export function namesIn(folder: string): string[] {
  try {
    return fs.readdirSync(folder);
  } catch (error) {
    if (isGone(error)) return [];
    throw error;
  }
}

/** Reads a plain file. If a link, a pipe or something bigger has taken its place, it throws and does not wait. */
export function readPlain(path: fs.PathLike, maxBytes: number): { stats: fs.Stats; bytes: Buffer } {
  const { O_RDONLY, O_NOFOLLOW = 0, O_NONBLOCK = 0 } = fs.constants;
  const fd = fs.openSync(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  try {
    const stats = fs.fstatSync(fd);
    if (!stats.isFile() || stats.size > maxBytes) throw new Error("it changed while it was being read");
    const bytes = Buffer.allocUnsafe(stats.size);
    let filled = 0;
    while (filled < bytes.length) {
      const count = fs.readSync(fd, bytes, filled, bytes.length - filled, filled);
      if (count === 0) break;
      filled += count;
    }
    return { stats, bytes: bytes.subarray(0, filled) };
  } finally {
    fs.closeSync(fd);
  }
}

/** After a crash the file is whole, or as it was before. */
export function writeWhole(path: string, content: string | Buffer): void {
  const draft = `${path}.${randomUUID()}.draft`;
  try {
    const fd = fs.openSync(draft, "wx", 0o600);
    try {
      fs.writeFileSync(fd, content);
      fs.fsyncSync(fd);
    } finally {
      fs.closeSync(fd);
    }
    fs.renameSync(draft, path);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

/** The id that git gives to this content. */
export const blobId = (bytes: Buffer): string =>
  createHash("sha1").update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
