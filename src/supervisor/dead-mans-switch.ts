import { type ChildProcess, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import { homeFolder } from "../host/home.js";
import { packageFile } from "../host/package-files.js";
import type { TreeRecord } from "./registry.js";

const ORPHANED = "dist/supervisor/orphaned.js";
/** A waiting shell costs a thirtieth of the memory of a waiting Node, and outlives `killall node`. */
const WAIT = 'while IFS= read -r line; do last=$line; done; [ -z "$last" ] || exec "$0" "$1" "$last"';
/** One argument holds 128 KB. The registry has the whole list. */
const MAX_KNOWN = 1000;
const MAX_REPLACEMENTS = 100;

/**
 * A process in a session of its own that reads a pipe from this one. The kernel closes the pipe however this process
 * dies, and the tree last sent down it is then ended.
 */
export class DeadMansSwitch {
  private waiter: ChildProcess | undefined;
  private line = "";
  private replacements = 0;

  constructor(
    private readonly env: NodeJS.ProcessEnv,
    private readonly stderr: "inherit" | "ignore",
  ) {
    this.startWaiter();
  }

  get started(): boolean {
    return this.waiter?.pid !== undefined;
  }

  arm(record: TreeRecord): void {
    this.line = JSON.stringify({
      ...record,
      handle: { ...record.handle, known: record.handle.known.slice(0, MAX_KNOWN) },
    });
    this.waiter?.stdin?.write(`${this.line}\n`);
  }

  disarm(): void {
    this.waiter?.stdin?.end("\n");
    this.waiter = undefined;
  }

  private startWaiter(): void {
    const node = [process.execPath, packageFile(ORPHANED)];
    const [program = "", ...args] =
      process.platform !== "win32" && existsSync("/bin/sh") ? ["/bin/sh", "-c", WAIT, ...node] : node;
    const waiter = spawn(program, args, {
      // A module that NODE_OPTIONS preloads may not resolve from another folder.
      env: { ...this.env, NODE_OPTIONS: undefined, KILLCORD_HOME: homeFolder(this.env) },
      cwd: "/",
      stdio: ["pipe", "ignore", this.stderr],
      detached: true,
      windowsHide: true,
    });
    this.waiter = waiter;
    waiter.on("error", () => {}).unref();
    (waiter.stdin as Socket | null)?.on("error", () => {}).unref();
    waiter.on("exit", () => {
      if (this.waiter === waiter && this.replacements++ < MAX_REPLACEMENTS) this.startWaiter();
    });
    if (this.line !== "") waiter.stdin?.write(`${this.line}\n`);
  }
}
