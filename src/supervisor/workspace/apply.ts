import * as fs from "node:fs";
import { setImmediate as breathe } from "node:timers/promises";
import { codeOf, messageOf } from "../../errors.js";
import type { Contents } from "./contents.js";
import { blobId, lstatIfThere, readPlain } from "./disk.js";
import type { Entry, GapEntry, Step } from "./entry.js";
import { bytesOf, childOf, locate, parentOf, type RawPath } from "./raw-path.js";

/** A file is written under this name and then renamed, so that a crash never leaves half of one. */
const DRAFT = ".killcord-restoring";

type Covered = Exclude<Entry, GapEntry>;

/** Whether every folder on the way to `path` is a real one: through a link, a write would land somewhere else. */
function isReachable(folder: string, path: RawPath): boolean {
  for (let inner = path; inner !== ""; inner = parentOf(inner)) {
    if (!lstatIfThere(locate(folder, parentOf(inner)))?.isDirectory()) return false;
  }
  return true;
}

/** The last look before a path is changed: the user's editor may have saved it since the plan was made. */
function expect(folder: string, path: RawPath, entry: Entry | undefined): void {
  if (!isReachable(folder, path)) throw new Error("its folder is gone");
  const place = locate(folder, path);
  const stats = lstatIfThere(place);
  let asPlanned: boolean | undefined;
  if (entry?.kind === "file") {
    asPlanned = stats?.isFile() && stats.size === entry.size && blobId(readPlain(place, entry.size).bytes) === entry.id;
  } else if (entry?.kind === "link") {
    asPlanned = stats?.isSymbolicLink() && fs.readlinkSync(place, "latin1") === entry.target;
  } else {
    asPlanned = entry ? stats?.isDirectory() : stats === undefined;
  }
  if (!asPlanned) throw new Error("it changed just now");
}

/** Does `act` in a folder of the user's that may be read-only, and leaves it so. */
function inParent(folder: string, path: RawPath, act: () => void): void {
  try {
    act();
  } catch (error) {
    if (codeOf(error) !== "EACCES" || path === "") throw error;
    const parent = locate(folder, parentOf(path));
    const mode = fs.lstatSync(parent).mode & 0o7777;
    fs.chmodSync(parent, mode | 0o300);
    try {
      act();
    } finally {
      fs.chmodSync(parent, mode);
    }
  }
}

function setOwnerAndMode(place: fs.PathLike, entry: Covered): void {
  let mask = 0o7777;
  const { uid, gid } = fs.lstatSync(place);
  try {
    if (uid !== entry.uid || gid !== entry.gid) fs.lchownSync(place, entry.uid, entry.gid);
  } catch {
    // Only root may give a file away, and it must not run as its new owner instead.
    if (entry.kind === "file") mask = 0o1777;
  }
  if (entry.kind !== "link") fs.chmodSync(place, entry.mode & mask);
}

function put(folder: string, { path, from }: Step, to: Covered, bytes: Buffer | undefined): void {
  const place = locate(folder, path);
  const standing = from?.kind === to.kind ? from : undefined;
  if (to.kind === "folder" || (to.kind === "file" && !bytes)) {
    expect(folder, path, standing);
    if (!standing) fs.mkdirSync(place, 0o700);
    setOwnerAndMode(place, to);
    return;
  }
  if (!isReachable(folder, path)) throw new Error("its folder is gone");
  const draft = locate(folder, childOf(parentOf(path), DRAFT));
  if (to.kind === "link") fs.symlinkSync(bytesOf(to.target), draft);
  const fd = to.kind === "file" ? fs.openSync(draft, "wx", 0o600) : undefined;
  try {
    if (fd !== undefined && bytes) {
      try {
        fs.writeFileSync(fd, bytes);
      } finally {
        fs.closeSync(fd);
      }
    }
    setOwnerAndMode(draft, to);
    expect(folder, path, standing);
    fs.renameSync(draft, place);
  } catch (error) {
    fs.unlinkSync(draft);
    throw error;
  }
}

/** The content that a step must write, if any. */
function contentOf({ from, to }: Step): string | undefined {
  return to?.kind === "file" && !(from?.kind === "file" && from.id === to.id) ? to.id : undefined;
}

/** Clears away what a crash in the middle of `steps` left. */
export function removeDrafts(folder: string, steps: Iterable<Step>): void {
  for (const draft of new Set([...steps].map(({ path }) => childOf(parentOf(path), DRAFT)))) {
    if (!isReachable(folder, draft) || !lstatIfThere(locate(folder, draft))) continue;
    inParent(folder, draft, () => fs.unlinkSync(locate(folder, draft)));
  }
}

/** Carries out the steps, one path at a time and never recursively. Returns why each of those that failed did. */
export async function apply(folder: string, steps: readonly Step[], contents: Contents): Promise<Map<RawPath, string>> {
  const failed = new Map<RawPath, string>();
  let count = 0;
  const attempt = async (path: RawPath, act: () => void) => {
    try {
      inParent(folder, path, act);
    } catch (error) {
      failed.set(path, messageOf(error));
    }
    if (++count % 200 === 0) await breathe();
  };

  // Removals go first: where names ignore case, "readme" must be gone before "README" comes back.
  for (const { path, from, to } of steps.toReversed()) {
    if (!from || from.kind === to?.kind) continue;
    await attempt(path, () => {
      expect(folder, path, from);
      (from.kind === "folder" ? fs.rmdirSync : fs.unlinkSync)(locate(folder, path));
    });
  }

  const source = contents.read(steps.flatMap((step) => contentOf(step) ?? []));
  try {
    for (const step of steps) {
      const { path, to } = step;
      const bytes = contentOf(step) ? (await source.next().catch(() => undefined))?.value : undefined;
      if (contentOf(step) && !bytes) failed.set(path, "the snapshot store is damaged");
      if (to && to.kind !== "gap" && !failed.has(path))
        await attempt(path, () => put(folder, step, to, bytes ?? undefined));
    }
  } finally {
    await source.return();
  }
  return failed;
}
