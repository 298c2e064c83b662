import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { codeOf } from "../errors.js";

/** A pid alone is reused, and means nothing on another machine, after a reboot or in another container. */
export interface ProcessIdentity {
  readonly host: string;
  /** The set of processes in which `pid` has its meaning. */
  readonly space: string;
  readonly pid: number;
  /** When it started, in the system's own terms. Empty where that is not cheap to learn. */
  readonly started: string;
}

let ownSpace: string | undefined;

function space(): string {
  if (ownSpace === undefined) {
    try {
      ownSpace = `${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()} ${readlinkSync("/proc/self/ns/pid")}`;
    } catch {
      ownSpace = hostname();
    }
  }
  return ownSpace;
}

/** The start time of a living process on Linux. A zombie has none. */
function startOf(pid: number): string {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    // The command's name comes in brackets and may hold spaces and brackets itself.
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return fields[0] === "Z" ? "" : (fields[19] ?? "");
  } catch {
    return "";
  }
}

export function identify(pid: number): ProcessIdentity {
  return { host: hostname(), space: space(), pid, started: startOf(pid) };
}

/** Whether that very process still runs, or `undefined` if this process cannot tell. */
export function isAlive(identity: ProcessIdentity): boolean | undefined {
  if (identity.space !== space()) return undefined;
  const started = identity.started === "" ? undefined : startOf(identity.pid);
  if (started) return started === identity.started;
  try {
    process.kill(identity.pid, 0);
    return started === undefined ? undefined : false;
  } catch (error) {
    // Another user's process may be hidden in /proc, and alive.
    return codeOf(error) === "ESRCH" ? false : undefined;
  }
}
