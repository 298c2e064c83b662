import { lstatSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, parse, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";

/** The kernel's own limits. */
const MOST_LINKS = 40;
const LONGEST_PATH = 4096;

const SEPARATOR = process.platform === "win32" ? /[\\/]/ : "/";

/** `path` from the root, with its `..` still in it. */
function anchored(path: string, cwd: string): string {
  if (/^file:\/\//i.test(path)) return fileURLToPath(path);
  if (path === "~" || path.startsWith("~/") || path.startsWith(`~${sep}`)) return homedir() + path.slice(1);
  return isAbsolute(path) ? path : resolve(cwd) + sep + path;
}

function linkAt(path: string): string | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(path) : undefined;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOTDIR" || code === "ENAMETOOLONG") return undefined;
    throw error;
  }
}

/** Where opening `path` would lead, also when the file, or a link's target, is yet to be made. */
function walk(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    // Some part of it does not exist, so follow it a part at a time.
  }
  let at = parse(path).root;
  const ahead = path.slice(at.length).split(SEPARATOR);
  let links = 0;
  for (let part = ahead.shift(); part !== undefined; part = ahead.shift()) {
    const next = part === ".." ? dirname(at) : join(at, part);
    const target = linkAt(next);
    if (target === undefined) {
      at = next;
      continue;
    }
    if (++links > MOST_LINKS) return undefined;
    const { root } = parse(target);
    if (root) at = root;
    ahead.unshift(...target.slice(root.length).split(SEPARATOR));
  }
  return at;
}

/**
 * The places that a tool may take `path` to mean, with symlinks resolved. There are two when `..` follows a symlink:
 * the kernel follows the link first, and a tool that tidies the path does not. There is none for what is not a path.
 */
export function placesOf(path: string, cwd: string): string[] {
  if (path === "" || path.length > LONGEST_PATH || path.includes("\0")) return [];
  if (/^file:\/\//i.test(path) && !/^file:\/\/(localhost)?\//i.test(path)) return [];
  const whole = anchored(path, cwd);
  const places = whole.includes("..") ? [walk(whole), walk(resolve(whole))] : [walk(whole)];
  return places.every((place) => place !== undefined) ? places : [];
}

const IGNORES_CASE = process.platform === "win32" || process.platform === "darwin";

/** Whether one resolved path is the other, or below it. */
export function isWithin(place: string, folder: string): boolean {
  const [inner, outer] = IGNORES_CASE ? [place.toLowerCase(), folder.toLowerCase()] : [place, folder];
  return inner === outer || inner.startsWith(outer.endsWith(sep) ? outer : outer + sep);
}

/** Undefined when there is no one answer. */
export function isInside(path: string, cwd: string, folder: string, base: string): boolean | undefined {
  const [outer] = placesOf(folder, base);
  if (outer === undefined) return undefined;
  const [first, second = first] = placesOf(path, cwd).map((place) => isWithin(place, outer));
  return first === second ? first : undefined;
}
