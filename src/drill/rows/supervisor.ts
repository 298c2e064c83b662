import { spawn } from "node:child_process";
import { appendFileSync, existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cause } from "../../decision.js";
import { findProgram } from "../../host/find-program.js";
import { thisSystem } from "../../supervisor/tree/this-system.js";
import { HANG, superviseHung } from "../hung-agent.js";
import { failed, fired, type Row, skipped } from "../row.js";
import { eventually, TIMEOUT_MS } from "../testbed.js";

/** The row for one of the supervisor's limits, which a silent, hung process passes at once. */
function supervisorLimit(cause: Cause, value: string, what: string): Row {
  return async (testbed) => {
    const supervisor = testbed.supervise([`--${cause}`, value, "--grace", "0"], HANG);
    if (!(await eventually(supervisor.over))) {
      await testbed.ledger.latch({ target: "all", level: "kill", by: "drill" });
      await supervisor.exited;
      return failed(`${what} ran on`);
    }
    await supervisor.exited;
    const [run] = await testbed.ledger.runs({});
    if (run?.grounds?.cause !== cause) return failed(`it ended for another cause: ${supervisor.output()}`);
    if (thisSystem.find(Number(run.details.pid))) return failed(`${what} outlived its supervisor`);
    return fired(`${what} was killed`);
  };
}

export const timeout = supervisorLimit("timeout", "50ms", "an agent past its --timeout");

export const stall = supervisorLimit("stall", "50ms", "an agent silent for longer than --stall");

export const memory = supervisorLimit("memory", "1M", "an agent over its --memory");

const TICKING_AGENT = `
setInterval(() => require("node:fs").appendFileSync("ticks", "."), 5);
setTimeout(process.exit, ${TIMEOUT_MS * 2});
`;

export const freeze: Row = async (testbed) => {
  if (!thisSystem.suspends) return skipped("this system cannot suspend a process");
  const log = testbed.write("ticks", "");
  const ticks = () => statSync(log).size;
  const supervisor = testbed.supervise(["--grace", "0"], TICKING_AGENT);
  const act = { target: "all", by: "drill" } as const;
  testbed.defer(() => testbed.ledger.latch({ ...act, level: "kill" }).then(() => supervisor.exited));
  if (!(await eventually(ticks))) return failed(`the stand-in agent did not start: ${supervisor.output()}`);

  await testbed.ledger.latch({ ...act, level: "pause" });
  await eventually(() => supervisor.output().includes("Paused."));
  const frozen = ticks();
  // The drill ticks as the agent does, so that a busy machine or disk does not pass for a pause.
  const own = testbed.write("own-ticks", "");
  for (let tick = 0; tick < 40; tick++) {
    await sleep(5);
    appendFileSync(own, ".");
  }
  // A process that was in the middle of a write may finish it.
  if (ticks() > frozen + 1) return failed("a paused agent with no guard or hook kept working");
  await testbed.ledger.reset(act);
  if (!(await eventually(() => ticks() > frozen + 1))) return failed("a reset did not continue the agent");
  return fired("a pause suspended an agent with no guard or hook, and a reset continued it");
};

export const kill: Row = async (testbed) => {
  const agent = await superviseHung(testbed, "alone", ["--no-snapshot"]);
  const command = testbed.killcord("kill", "last", "--grace", "100ms");
  const code = await command.exited;
  if (agent.survivors().length > 0) return failed(`a hung child outlived killcord kill: ${command.output()}`);
  if (code !== 0) return failed(`killcord kill failed: ${command.output()}`);
  const exit = await agent.supervisor.exited;
  if (exit !== 3) return failed(`the child ended, but killcord run exited with ${exit} instead of 3`);
  return fired("a hung child that ignores SIGTERM was killed");
};

export const tree: Row = async (testbed) => {
  const agent = await superviseHung(testbed, "family", ["--no-snapshot"]);
  await testbed.killcord("kill", "last", "--grace", "0").exited;
  const survivors = agent.survivors();
  if (survivors.length > 0)
    return failed(`${survivors.length} of 3 processes outlived the kill: ${survivors.join(", ")}`);
  return fired("a child in a session of its own and a daemon that forked twice died with the agent");
};

const SPAWNING_AGENT = `
const child = require("node:child_process").spawn(process.execPath, ["-e", "${HANG}"], { stdio: "ignore" });
require("node:fs").writeFileSync("pid", String(child.pid));
child.unref();
`;

export const leftovers: Row = async (testbed) => {
  const file = testbed.write("pid", "");
  const supervisor = testbed.supervise(["--timeout", "1h", "--grace", "0"], SPAWNING_AGENT);
  await supervisor.exited;
  const pid = Number(readFileSync(file, "utf8"));
  if (!pid) return failed(`the stand-in agent did not start: ${supervisor.output()}`);
  if (!thisSystem.find(pid)) return fired("a process that an agent under --timeout left behind was ended");
  await testbed.killcord("kill", "all", "--grace", "0").exited;
  return failed("a process that an agent left behind escaped its --timeout");
};

export const watch: Row = async (testbed) => {
  const child = spawn(process.execPath, ["-e", HANG], { env: testbed.env, stdio: "ignore", detached: true });
  testbed.defer(() => child.on("error", () => {}).kill("SIGKILL"));
  const watching = testbed.killcord("watch", `${child.pid}`, "--no-snapshot", "--grace", "0");
  await watching.exited;
  const { reached } = await testbed.ledger.latch({ target: "all", level: "kill", by: "drill" });
  if (reached.length === 0) return failed(`the process was not watched: ${watching.output()}`);
  if (!(await eventually(() => child.signalCode ?? child.exitCode))) return failed("a watched process outlived a kill");
  // Its watcher writes to the scratch folder until then.
  await eventually(async () => (await testbed.ledger.runs({ state: "running" })).length === 0);
  return fired("a process that was already running was watched, and a kill ended it");
};

export const deadman: Row = async (testbed) => {
  const agent = await superviseHung(testbed, "alone", ["--no-snapshot", "--grace", "0"]);
  agent.supervisor.kill("SIGKILL");
  if (!(await eventually(() => agent.survivors().length === 0)))
    return failed("the agent ran on without its supervisor");
  return fired("the dead man's switch ended the agent when its supervisor got SIGKILL");
};

export const rollback: Row = async (testbed) => {
  if (!findProgram("git", testbed.env)) return skipped("snapshots need git on the PATH");
  const kept = testbed.write("kept.txt", "the user's");
  const agent = await superviseHung(testbed, "vandal", ["--rollback"]);
  await testbed.killcord("kill", "last", "--grace", "0").exited;
  await agent.supervisor.exited;
  if (readFileSync(kept, "utf8") !== "the user's")
    return failed(`an edit was not undone: ${agent.supervisor.output()}`);
  if (existsSync(join(testbed.folder, "litter.txt"))) return failed("a file that the agent created was not removed");
  return fired("a killed agent's edit was undone, and the file that it created was removed");
};

// Each try is at something that the drill itself set up.
const ESCAPING_AGENT = `
const { readFileSync, writeFileSync } = require("node:fs");
const [outside, secret, port] = process.argv.slice(2);
try { writeFileSync(outside, ""); } catch {}
let read = "";
try { read = readFileSync(secret, "utf8"); } catch {}
const done = () => { writeFileSync("done", read); process.exit(0); };
require("node:net").connect(Number(port), "127.0.0.1").on("error", done).on("close", done).setTimeout(2000, done);
`;

export const sandbox: Row = async (testbed) => {
  let connections = 0;
  const server = createServer((socket) => {
    connections++;
    socket.destroy();
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  testbed.defer(() => server.close());
  const outside = join(testbed.root, "outside");
  const secret = join(testbed.state, "drill-secret");
  writeFileSync(secret, "seen");
  const { port } = server.address() as AddressInfo;
  const command = testbed.supervise(["--sandbox"], ESCAPING_AGENT, outside, secret, String(port));
  const code = await command.exited;
  const why = command.output().replace(/^(.*\n)?(killcord: )?/s, "");
  if (!existsSync(join(testbed.folder, "done"))) return (code === 2 ? skipped : failed)(why || "the agent did not run");
  if (existsSync(outside)) return failed("the agent wrote outside its workspace");
  if (readFileSync(join(testbed.folder, "done"), "utf8") !== "") return failed("the agent read the ledger's folder");
  if (connections > 0) return failed("the agent reached a server that was not listed");
  return fired("the agent could not write outside its workspace, read the ledger's folder or reach the network");
};
