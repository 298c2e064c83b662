import { existsSync, lstatSync, readlinkSync, realpathSync } from "node:fs";
import { dirname, join, parse } from "node:path";
import { homeFolder, userHome } from "./home.js";

/** The files as an agent sees them. A rule asks nothing of any other disk. */
export interface Disk {
  /** Where the agent's run started, if in another process. */
  readonly folder?: string;
  /** The user's home folder, and killcord's. */
  readonly home: string;
  readonly state: string;
  readonly env: NodeJS.ProcessEnv;
  /** Where opening an absolute path would lead, also when the file, or a link's target, is yet to be made. */
  walk(path: string): string | undefined;
  exists(path: string): boolean;
}

/** The kernel's own limit. */
const MAX_LINKS = 40;
const SEPARATOR = process.platform === "win32" ? /[\\/]/ : "/";

function linkAt(path: string): string | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(path) : undefined;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOTDIR" || code === "ENAMETOOLONG") return undefined;
    throw error;
  }
}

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
    if (++links > MAX_LINKS) return undefined;
    const { root } = parse(target);
    if (root) at = root;
    ahead.unshift(...target.slice(root.length).split(SEPARATOR));
  }
  return at;
}

export const THIS_DISK: Disk = {
  get home() {
    return userHome();
  },
  get state() {
    return homeFolder();
  },
  env: process.env,
  walk,
  exists: existsSync,
};

/** It knows no path, so a rule that asks about one is broken. */
export const NO_DISK: Disk = { home: "/", state: "/", env: {}, walk: () => undefined, exists: () => false };
