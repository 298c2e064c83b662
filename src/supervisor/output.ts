// Sees whether a command writes anything, for `--stall`, without changing what it writes to.
import { type ChildProcess, execFileSync } from "node:child_process";
import { closeSync, constants, fstatSync, mkdtempSync, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { isatty } from "node:tty";
import { PIPE_SAFE } from "../host/terminal.js";
import { writeAll } from "./notice.js";
import { bytesWritten } from "./tree/linux.js";
import type { Tree } from "./tree/tree.js";

/** Linux moves a terminal's modification time only every 8 s, so that it does not give away keystrokes. */
const TERMINAL_CLOCK_MS = 8000;
/** How long a process that outlives the command may keep a relay open. */
const LINGER_MS = 1000;

/** A real pipe. Node's own are sockets, on which `echo > /dev/stderr` fails. */
function makePipe(): { reader: Readable; writer: number } | undefined {
  let folder: string | undefined;
  try {
    folder = mkdtempSync(join(tmpdir(), "killcord-"));
    const path = join(folder, "pipe");
    execFileSync("mkfifo", [path], { stdio: "ignore", env: { PATH: "/usr/bin:/bin" } });
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    return { writer: openSync(path, constants.O_WRONLY), reader: new Socket({ fd, writable: false }) };
  } catch {
    return undefined;
  } finally {
    if (folder) rmSync(folder, { recursive: true, force: true });
  }
}

/** A terminal or a file shows by itself when it is written to. Anything else is relayed, byte for byte. */
export class OutputMonitor {
  readonly stdio: (number | "pipe")[] = [0, 1, 2];
  private readonly direct: number[] = [];
  private readonly pipes = new Map<number, ReturnType<typeof makePipe>>();
  private readonly relays: Promise<void>[] = [];
  private chunks = 0;
  private writing = 0;
  private last = "";
  private lastWrites = "";

  constructor() {
    const [out, err] = [fstatSync(1, PIPE_SAFE), fstatSync(2, PIPE_SAFE)];
    for (const [descriptor, stat] of [[1, out] as const, [2, err] as const]) {
      if (stat.isFile() || isatty(descriptor)) {
        this.direct.push(descriptor);
      } else if (descriptor === 2 && this.pipes.get(1) && out.dev === err.dev && out.ino === err.ino) {
        // After `2>&1` the two keep their order only in one pipe.
        this.stdio[2] = this.stdio[1] ?? 2;
      } else {
        const pipe = process.platform === "win32" ? undefined : makePipe();
        this.pipes.set(descriptor, pipe);
        this.stdio[descriptor] = pipe?.writer ?? "pipe";
      }
    }
  }

  /** Call it once the command has been started with `stdio`. */
  connect(child: ChildProcess | undefined): void {
    for (const [descriptor, pipe] of this.pipes) {
      if (pipe) closeSync(pipe.writer);
      const reader = pipe?.reader ?? (child?.stdio[descriptor] as Readable | null | undefined);
      if (reader) this.relays.push(this.relay(reader, descriptor));
    }
  }

  /** Whether anything was written since the last call. Waiting for a slow reader is not a stall. */
  hasWritten(tree: Tree): boolean {
    const marks = this.direct.map(markOf);
    const now = [this.chunks, ...marks.map(({ mark }) => mark)].join();
    const writes = marks.some(({ unsure }) => unsure) ? writesOf(tree) : this.lastWrites;
    const hasWritten = now !== this.last || writes !== this.lastWrites || this.writing > 0;
    this.last = now;
    this.lastWrites = writes;
    return hasWritten;
  }

  /** Resolves when all that the command wrote has been passed on. */
  async drained(): Promise<void> {
    const ended = Promise.all(this.relays).then(() => true);
    while (!(await Promise.race([ended, sleep(LINGER_MS, false, { ref: false })]))) if (this.writing === 0) return;
  }

  private async relay(reader: Readable, descriptor: number): Promise<void> {
    try {
      for await (const chunk of reader) {
        this.chunks++;
        this.writing++;
        const taken = await writeAll(descriptor, chunk);
        this.writing--;
        // Leaving the loop closes the pipe, and the command meets SIGPIPE as it would have without us.
        if (!taken) return;
      }
    } catch {
      // A pipe that broke has ended.
    }
  }
}

/** Something that changes when the descriptor is written to, and whether it may be hiding a write just now. */
function markOf(descriptor: number): { mark: string; unsure: boolean } {
  try {
    const stat = fstatSync(descriptor, PIPE_SAFE);
    // A Windows console keeps no time of its last write.
    const hidden = process.platform === "linux" ? Date.now() < Number(stat.mtimeMs) + TERMINAL_CLOCK_MS + 1000 : false;
    return { mark: `${stat.size} ${stat.mtimeNs}`, unsure: !stat.isFile() && (hidden || process.platform === "win32") };
  } catch {
    return { mark: "", unsure: false };
  }
}

/** Changes when the tree writes to anything at all. What cannot be seen is never called a stall. */
function writesOf(tree: Tree): string {
  if (process.platform !== "linux") return String(performance.now());
  return tree
    .members()
    .map((entry) => `${entry.pid}:${bytesWritten(entry) ?? performance.now()}`)
    .join();
}
