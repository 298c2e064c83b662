import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";

const NAME = /^killcord-[0-9a-f]{16}$/;

function unescapeMount(field: string): string {
  return field.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
}

/** The folder of a process's version 2 cgroup, if one is mounted. */
export function cgroupFolderOf(pid: number): string | undefined {
  try {
    const path = /^0::(\/.*)$/m.exec(readFileSync(`/proc/${pid}/cgroup`, "utf8"))?.[1];
    if (path === undefined || path.startsWith("/..")) return undefined;
    for (const line of readFileSync("/proc/self/mountinfo", "utf8").split("\n")) {
      if (!line.includes(" - cgroup2 ")) continue;
      const [, , , root = "", mount = ""] = line.split(" ").map(unescapeMount);
      const below = relative(root, path);
      if (!below.startsWith("..")) return join(mount, below);
    }
  } catch {
    // Not Linux, or the process has gone.
  }
  return undefined;
}

function write(folder: string, file: string, value: number): boolean {
  try {
    writeFileSync(join(folder, file), String(value), { flag: "r+" });
    return true;
  } catch {
    return false;
  }
}

function read(folder: string, file: string): string {
  try {
    return readFileSync(join(folder, file), "latin1");
  } catch {
    return "";
  }
}

/** Deepest first. A supervisor inside a supervised command makes a cgroup inside ours. */
function foldersFrom(folder: string): string[] {
  try {
    const inner = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isDirectory());
    return [...inner.flatMap((entry) => foldersFrom(join(folder, entry.name))), folder];
  } catch {
    return [];
  }
}

/** A cgroup of killcord's own. The kernel keeps every descendant in it, and freezes or kills them all in one step. */
export class Cgroup {
  private constructor(readonly folder: string) {}

  /** A new one below the one that we are in, if we may make it and move processes into it and back. */
  static create(): Cgroup | undefined {
    const own = cgroupFolderOf(process.pid);
    if (own === undefined) return undefined;
    const cgroup = new Cgroup(join(own, `killcord-${randomBytes(8).toString("hex")}`));
    try {
      mkdirSync(cgroup.folder);
    } catch {
      return undefined;
    }
    // Before Linux 5.2 there is no freezer. A move to where we already are tests the right to come back.
    if (read(cgroup.folder, "cgroup.freeze") !== "" && write(own, "cgroup.procs", process.pid)) return cgroup;
    cgroup.remove();
    return undefined;
  }

  /** The folder comes from a file, so any that killcord would not have made is refused. */
  static at(folder: string): Cgroup | undefined {
    return NAME.test(basename(folder)) ? new Cgroup(folder) : undefined;
  }

  take(pid: number): boolean {
    return write(this.folder, "cgroup.procs", pid);
  }

  /** Moves a process out, to the cgroup above. */
  release(pid: number): boolean {
    return write(dirname(this.folder), "cgroup.procs", pid);
  }

  pids(): number[] {
    return foldersFrom(this.folder).flatMap((folder) =>
      read(folder, "cgroup.procs").split("\n").filter(Boolean).map(Number),
    );
  }

  get populated(): boolean {
    return read(this.folder, "cgroup.events").includes("populated 1");
  }

  get frozen(): boolean {
    return read(this.folder, "cgroup.events").includes("frozen 1");
  }

  freeze(frozen: boolean): boolean {
    return write(this.folder, "cgroup.freeze", Number(frozen));
  }

  /** False before Linux 5.14. */
  kill(): boolean {
    return write(this.folder, "cgroup.kill", 1);
  }

  /** Whatever still runs in it is moved out, and left running. */
  remove(): void {
    this.freeze(false);
    for (let round = 0; round < 10 && this.populated; round++) for (const pid of this.pids()) this.release(pid);
    for (const folder of foldersFrom(this.folder)) {
      try {
        rmdirSync(folder);
      } catch {
        // Another process removed it first, or one that cannot die holds it.
      }
    }
  }
}
