// In `killcord run … > run.log` and `killcord run … | tee run.log`, the log is not the agent's work.
import { type BigIntStats, fstatSync, lstatSync, readdirSync, statSync } from "node:fs";
import { PIPE_SAFE } from "../../host/terminal.js";
import { linux } from "../tree/linux.js";

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** What a process has open for writing. The mode of each link in `fd` says how it was opened. */
function writtenBy(pid: number): BigIntStats[] {
  return (attempt(() => readdirSync(`/proc/${pid}/fd`)) ?? []).flatMap((fd) => {
    const link = `/proc/${pid}/fd/${fd}`;
    return attempt(() => (lstatSync(link).mode & 0o200 ? statSync(link, PIPE_SAFE) : undefined)) ?? [];
  });
}

/** What the later programs of our pipeline write to. A shell puts a whole pipeline in one group. */
function downstreamOf(own: readonly BigIntStats[]): BigIntStats[] {
  if (process.platform !== "linux" || !own.some((stats) => stats.isFIFO())) return [];
  const group = linux.find(process.pid)?.group;
  const inputs = new Map<number, BigIntStats | undefined>();
  for (const entry of linux.list()) {
    const input = () => statSync(`/proc/${entry.pid}/fd/0`, PIPE_SAFE);
    if (entry.group === group && entry.pid !== process.pid) inputs.set(entry.pid, attempt(input));
  }
  const found = [...own];
  for (const output of found) {
    for (const [pid, input] of output.isFIFO() ? inputs : []) {
      if (input?.ino !== output.ino || input.dev !== output.dev) continue;
      inputs.delete(pid);
      found.push(...writtenBy(pid));
    }
  }
  return found.slice(own.length);
}

/** The inodes of the files, on `folder`'s file system, that this process's output ends up in. */
export function outputsIn(folder: string): number[] {
  const device = attempt(() => statSync(folder, PIPE_SAFE).dev);
  const own = [1, 2].flatMap((fd) => attempt(() => fstatSync(fd, PIPE_SAFE)) ?? []);
  return [...own, ...downstreamOf(own)]
    .filter((stats) => stats.isFile() && stats.dev === device)
    .map(({ ino }) => Number(ino))
    .filter(Number.isSafeInteger);
}
