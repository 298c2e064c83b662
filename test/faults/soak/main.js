// Runs the soak on real processes. See docs/internals/fault-runs.md.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { scrubbedEnv } from "../../support/environment.js";
import { printed } from "../checker/tally.js";
import { diceOf } from "../dice.js";

const MOST_SHOWN = 20;

const { values: flags } = parseArgs({
  options: {
    seconds: { type: "string", default: "1200" },
    seed: { type: "string", default: "1" },
    keep: { type: "boolean" },
    inside: { type: "string" },
    mounts: { type: "boolean" },
  },
});

/** Starts this file again with a scrubbed environment and, where the system allows it, mounts that only it can see. */
async function enter() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "killcord-soak-")));
  const unshare = ["unshare", "--mount", ...(process.getuid() === 0 ? [] : ["--map-current-user", "--keep-caps"])];
  const mounts = spawnSync(unshare[0], [...unshare.slice(1), "mount", "-t", "tmpfs", "probe", folder]).status === 0;
  const again = [process.execPath, ...process.argv.slice(1), "--inside", folder];
  const [program, ...args] = mounts ? [...unshare, ...again, "--mounts"] : again;
  const child = spawn(program, args, { env: scrubbedEnv(folder), stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.kill(signal));
  const [code] = await once(child, "exit");
  if (code === 0 && !flags.keep) rmSync(folder, { recursive: true, force: true });
  else console.log(`The journals, the ledgers' books and the agents' output are in ${folder}.`);
  return code ?? 1;
}

function report({ sites, missing }) {
  for (const { name, tally, records, breaches } of sites) {
    console.log(`== ${name}: ${records} records, ${breaches.length} breaches\n${printed(tally)}`);
    for (const { law, fault } of breaches.slice(0, MOST_SHOWN)) console.log(`BROKEN ${law}: ${fault}`);
  }
  for (const what of missing) console.log(`NEVER HAPPENED ${what}`);
  return missing.length === 0 && sites.every(({ breaches }) => breaches.length === 0);
}

async function soak() {
  const { hasPostgres: postgres } = await import("../../support/postgres.js");
  const { needsPython } = await import("../../support/python.js");
  const { DOORS, runSoak } = await import("./soak.js");
  const doors = DOORS.filter((door) => door !== "python" || !needsPython().skip);
  if (!postgres) console.log("LEFT OUT the fleet: Postgres is not installed.");
  if (!doors.includes("python")) console.log("LEFT OUT the Python door: Python 3.11 is not installed.");
  if (!flags.mounts) console.log("LEFT OUT the full disk: this user may not make a mount namespace.");

  const closers = [];
  const { inside: folder, mounts } = flags;
  const [seconds, dice] = [Number(flags.seconds), diceOf(Number(flags.seed))];
  const broken = new Promise((_, reject) => {
    for (const event of ["SIGINT", "SIGTERM", "uncaughtException"]) process.on(event, reject);
  });
  try {
    const after = (close) => closers.unshift(close);
    return report(await Promise.race([runSoak({ folder, dice, seconds, doors, postgres, mounts, after }), broken]))
      ? 0
      : 1;
  } catch (error) {
    console.error("The soak was cut short:", error);
    return 1;
  } finally {
    for (const close of closers) await close();
  }
}

if (process.platform !== "linux") throw new Error("The soak looks for processes in /proc, so it needs Linux.");
process.exit(await (flags.inside ? soak() : enter()));
