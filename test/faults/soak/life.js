// One life of an agent. It has a folder of its own, by which its processes are known however they detach.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { CLI } from "../../support/processes.js";
import { PYTHON, pythonEnv } from "../../support/python.js";
import { AGENTS } from "../terms.js";
import { threadNow } from "./agents/job.js";

const beside = (name) => fileURLToPath(new URL(`agents/${name}`, import.meta.url));

export const MOVING_CLOCK = { NODE_OPTIONS: `--require ${JSON.stringify(beside("clock.cjs"))}` };
/** How long what is left gets to end, when it must first notice that its parent has died. */
const TO_NOTICE = 30_000;
/** An agent that is still at work this long after its time has hung. It is longer than the gate's longest wait. */
const OVERTIME = 240_000;

/** A zombie has no folder. */
function worksIn(folder, pid) {
  try {
    return readlinkSync(`/proc/${pid}/cwd`) === folder;
  } catch {
    return false;
  }
}

function named(pid) {
  try {
    return `${pid} (${readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ").slice(0, 120)})`;
  } catch {
    return pid;
  }
}

export class Life {
  /** `supervisor` stands in for `killcord run`'s command line. */
  constructor(site, { door, supervised, lasts, dies, supervisor }) {
    const { dice } = site;
    const agent = dice.pick(AGENTS);
    const folder = join(site.folder, `${site.serial()}-${door}`);
    mkdirSync(folder);
    const policy = site.policyFile(agent, door === "gateway");
    const thread = door === "gateway" ? threadNow(agent, dice) : undefined;
    const seed = dice.between(0, 2 ** 30);
    const life = { door, agent, policy, thread, seed, supervised, lasts, dies, longest: lasts + OVERTIME };
    const flags = ["--agent", agent, "--grace", "0.5s", "--no-snapshot", "--leftovers", "end"];
    if (thread) flags.push("--policy", policy, "--thread", thread);
    const above = supervised ? (supervisor ?? [process.execPath, CLI, "run", ...flags, "--"]) : [];
    const [program, ...args] = [...above, process.execPath, beside("main.js"), JSON.stringify(life)];
    const env = pythonEnv({ ...site.envOf(agent), ...(dice.chance(0.3) && MOVING_CLOCK), TEST_PYTHON: PYTHON });
    const output = openSync(`${folder}.log`, "a");
    const child = spawn(program, args, { env, cwd: folder, stdio: ["ignore", output, output], detached: true });
    closeSync(output);
    Object.assign(this, { site, door, agent, folder, supervised, child, exit: once(child, "exit") });
    site.lives.add(this);
  }

  /** The pid of its daemon, while that lives. */
  get daemon() {
    try {
      const pid = readFileSync(join(this.folder, "daemon.pid"), "utf8").trim();
      return pid && worksIn(this.folder, pid) ? pid : undefined;
    } catch {
      return undefined;
    }
  }

  #processes() {
    return readdirSync("/proc").filter((pid) => /^\d+$/.test(pid) && worksIn(this.folder, pid));
  }

  /** Waits for its end, notes what it left, and ends that. */
  async ended(patience = TO_NOTICE) {
    const { site, folder } = this;
    const [code, signal] = await this.exit;
    site.count("endings", `${this.supervised ? "supervisor" : "agent"} ${signal ?? code}`);
    if (code === 9) site.note({ is: "crash", text: `${folder} hung.` });
    // A supervisor that exits by itself has checked that its tree is gone.
    const deadline = performance.now() + (this.supervised && !signal ? 0 : patience);
    while (this.#processes().length > 0 && performance.now() < deadline) await sleep(200);
    const left = this.#processes();
    site.note({ is: "looked", at: `the end of ${folder} (${signal ?? code})`, left: left.map(named) });
    this.abort();
    site.lives.delete(this);
  }

  abort() {
    for (const pid of this.#processes()) {
      try {
        process.kill(Number(pid), "SIGKILL");
      } catch {
        // It has just ended.
      }
    }
  }
}
