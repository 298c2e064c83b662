// Lineage loses a process that detaches between two scans. An open file goes with it, unless it closes that itself.
import { randomBytes } from "node:crypto";
import { closeSync, constants, fstatSync, openSync, unlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PIPE_SAFE } from "../../host/terminal.js";

/** Above the descriptors that shells hand out, and below the 256 that macOS allows by default. */
const LOWEST_DESCRIPTOR = 100;

/** An empty file that a command inherits. It has been deleted, so no other process can open it. */
export interface Marker {
  readonly descriptor: number;
  /** The name that it had, which no other file has. */
  readonly name: string;
  /** No process that started earlier holds it. */
  readonly since: number;
}

type Stdio = readonly (number | "pipe" | "ignore")[];

function isOpen(descriptor: number): boolean {
  try {
    return Boolean(fstatSync(descriptor, PIPE_SAFE));
  } catch {
    return false;
  }
}

/** Calls `start` with `stdio` and a new marker in it, or without one if no temporary file can be made. */
export function withMarker<T>(stdio: Stdio, start: (stdio: Stdio, marker?: Omit<Marker, "since">) => T): T {
  const name = `killcord-${randomBytes(8).toString("hex")}`;
  const path = join(tmpdir(), name);
  let file: number;
  try {
    file = openSync(path, constants.O_RDONLY | constants.O_CREAT | constants.O_EXCL, 0o400);
    unlinkSync(path);
  } catch {
    return start(stdio);
  }
  // The marker of a supervisor above this one is passed on beside it.
  let descriptor = LOWEST_DESCRIPTOR;
  while (isOpen(descriptor)) descriptor++;
  try {
    return start([...stdio, ...Array(descriptor - stdio.length).fill("ignore"), file], { descriptor, name });
  } finally {
    closeSync(file);
  }
}
