import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isRunning, thisSystem } from "../support/internals.js";
import { until } from "../support/until.js";

export const LINUX = { skip: process.platform !== "linux" && "needs Linux" };
export const POSIX = { skip: process.platform === "win32" && "needs a POSIX shell" };

/** Starts a plain child, a server in a session of its own, and a daemon that forks twice with no environment. */
export const ESCAPEES = `
sleep 120 & echo $! > plain
setsid sleep 120 & echo $! > server
(setsid env -i /bin/sh -c '(sleep 120 & echo $! > daemon) &' &)
echo $$ > root
`;

/** Waits for the pid that a script writes to each file, and kills those very processes when the test ends. */
export async function written(t, folder, ...names) {
  const found = [];
  for (const name of names) {
    const file = join(folder, name);
    const text = await until(
      `${name} has a pid`,
      () => existsSync(file) && /^\d+\n/.exec(readFileSync(file, "utf8"))?.[0],
    );
    const entry = thisSystem.find(Number(text)) ?? { pid: Number(text), started: -1 };
    t.after(() => isRunning(entry) && thisSystem.signal([entry], "SIGKILL"));
    found.push(entry);
  }
  return found;
}

export const escapeesIn = (t, folder) => written(t, folder, "root", "plain", "server", "daemon");

export const alive = (processes) => processes.filter((entry) => isRunning(entry)).map(({ pid }) => pid);

export const allGone = (processes) => until("they are gone", () => alive(processes).length === 0);
