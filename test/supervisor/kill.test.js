import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { Unavailable } from "killcord";
import { kill, TreeRegistry, thisSystem, treesNamed } from "../support/internals.js";
import { CLI, startNode } from "../support/processes.js";
import { until } from "../support/until.js";
import { alive, ESCAPEES, escapeesIn, LINUX, POSIX, written } from "./escapees.js";
import { ground, KILLCORD, WAITS } from "./ground.js";

const INTERNALS = import.meta.resolve("../support/internals.js");
/** A supervisor that loses its ledger ends the command by itself after the grace, which must not beat the kill. */
const PATIENT = ["--grace", "10m"];

describe("killcord kill", { ...POSIX, concurrency: 3 }, () => {
  test("a dry run names what would die and be restored, and the kill does just that", LINUX, async (t) => {
    const place = ground(t);
    writeFileSync(join(place.cwd, "mine"), "my work");
    const elsewhere = { env: place.env, cwd: join(place.home, "elsewhere") };
    mkdirSync(elsewhere.cwd);
    const bystander = startNode(t, [CLI, "run", "--no-snapshot", "--", "sh", "-c", WAITS], elsewhere);
    const spared = await written(t, elsewhere.cwd, "root");
    const run = place.run(["--snapshot", "--thread", "job"], `echo ruined > mine; ${ESCAPEES} wait`);
    const processes = await escapeesIn(t, place.cwd);
    const ledger = await place.ledger();
    await until("the ledger has its pid", async () => (await ledger.runs({ target: "thread:job" }))[0].details.pid);
    const pid = String(processes[0].pid);

    const dry = await place.cli("kill", pid, "--rollback", "--dry-run");
    for (const { pid } of processes) assert.ok(dry.stdout.includes(`(${pid})`), dry.stdout + dry.stderr);
    assert.match(dry.stdout, /mine/);
    assert.equal(alive(processes).length, 4);
    assert.deepEqual(await ledger.latches({}), []);

    const { code, stdout } = await place.cli("kill", pid, "--rollback", "--reason", "looks wrong");
    assert.deepEqual(alive(processes), []);
    assert.equal(readFileSync(join(place.cwd, "mine"), "utf8"), "my work");
    assert.equal(code, 0);
    assert.match(stdout, /Stopped run .*looks wrong[\s\S]*none is left[\s\S]*reached 1 live run/);
    assert.equal((await run.done).code, 3);
    assert.equal((await ledger.runs({ target: "thread:job" }))[0].state, "halted");
    assert.ok((await ledger.latches({})).some(({ target }) => target === "thread:job"));
    assert.equal(place.incidents().length, 1);
    assert.equal(alive(spared).length, 1);
    bystander.child.kill("SIGTERM");
    assert.equal((await bystander.done).code, 143);
  });

  test("a run that ended and left a server is rolled back only if it is the one named", LINUX, async (t) => {
    const place = ground(t);
    const ledger = await place.ledger();
    const options = { by: "test", env: place.env, rollback: true };
    const run = place.run(["--snapshot"], "echo good > work; sleep 120 >&- 2>&- & echo $! > server");
    await run.done;
    const server = await written(t, place.cwd, "server");
    const foreseen = async (target) => (await kill(ledger, target, { ...options, dryRun: true })).trees[0].rollback;
    assert.deepEqual((await foreseen(await run.id())).removed, ["server", "work"]);
    assert.equal(await foreseen("all"), undefined);
    await kill(ledger, "all", options);
    assert.deepEqual([alive(server), place.sizeOf("work")], [[], 5]);
  });

  test("without the ledger, a bare thread's name reaches only the agent that was named", async (t) => {
    const place = ground(t);
    const run = place.run(["--agent", "mine", "--thread", "job"], WAITS);
    await run.id();
    const away = () => Promise.reject(new Unavailable("no ledger"));
    const killed = async (agent) => (await kill(away, "job", { by: "test", env: place.env, agent })).trees.length;
    assert.deepEqual([await killed("other"), await killed("mine")], [0, 1]);
  });

  test("an agent hears SIGTERM once, and may clean up, even when it was paused", async (t) => {
    const place = ground(t);
    const run = place.run([], `trap 'echo TERM >> got' TERM; sh -c '${WAITS}' & wait; sleep 0.6; echo done >> got`);
    await written(t, place.cwd, "root");
    const ledger = await place.ledger();
    await ledger.latch({ target: "all", level: "pause", by: "test" });
    await until("it is paused", () => run.output.stderr.includes("Paused."));
    await kill(ledger, "all", { by: "test", grace: 60_000, env: place.env });
    assert.equal(readFileSync(join(place.cwd, "got"), "utf8"), "TERM\ndone\n");
    assert.equal((await run.done).code, 3);
  });

  test("it works on a corrupt ledger, and says what it could not record", async (t) => {
    const place = ground(t);
    const run = place.run(PATIENT, WAITS);
    const processes = await written(t, place.cwd, "root");
    const id = await run.id();
    const home = place.env.KILLCORD_HOME;
    for (const name of readdirSync(home, { withFileTypes: true }).filter((entry) => entry.isFile())) {
      rmSync(join(home, name.name), { force: true });
      writeFileSync(join(home, name.name), "not a database ".repeat(500));
    }
    const { code, stderr } = await place.cli("kill", id.slice(0, 6));
    assert.deepEqual(alive(processes), []);
    assert.equal(code, 0, stderr);
    assert.match(stderr, /The stop was not recorded/);
    assert.equal((await run.done).code, 3);
    assert.equal(place.incidents()[0].cause, "operator");
  });

  test("it reaches an agent after killcord's home was deleted", async (t) => {
    const place = ground(t);
    const run = place.run(PATIENT, WAITS);
    const processes = await written(t, place.cwd, "root");
    const id = await run.id();
    renameSync(place.env.KILLCORD_HOME, join(place.home, "trash"));
    await until("its record is back", () => new TreeRegistry(place.env).read(id));
    assert.equal((await place.cli("kill", "all")).code, 0);
    assert.deepEqual(alive(processes), []);
    assert.equal((await run.done).code, 3);
  });

  test("it ends an agent that hangs while it holds the ledger's write lock", async (t) => {
    const place = ground(t);
    writeFileSync(
      join(place.cwd, "hog.mjs"),
      `import { writeFileSync } from "node:fs";
      import { openLedger } from "${INTERNALS}";
      await (await openLedger()).whileLocked(() => {
        writeFileSync("root", process.pid + "\\n");
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100000);
      });`,
    );
    const run = place.launch(["run", "--no-snapshot", "--", process.execPath, "hog.mjs"]);
    const processes = await written(t, place.cwd, "root");
    assert.equal((await place.cli("kill", "all")).code, 0);
    assert.deepEqual(alive(processes), []);
    assert.equal((await run.done).code, 3);
  });

  test("it works when the latch cannot be written and the supervisor is suspended", async (t) => {
    const place = ground(t);
    const run = place.run([], WAITS);
    const processes = await written(t, place.cwd, "root");
    await run.id();
    const ledger = await place.ledger();
    await ledger.whileLocked(() => run.child.kill("SIGSTOP"));
    const refuse = () => Promise.reject(new Unavailable("database or disk is full"));
    const full = new Proxy(ledger, { get: (_, name) => (name === "latch" ? refuse : ledger[name]?.bind?.(ledger)) });
    const report = await kill(full, "last", { by: "test", env: place.env });
    assert.deepEqual(alive(processes), []);
    assert.match(report.unrecorded.join(), /disk is full/);
    assert.equal((await run.done).code, 3);
  });

  test("an agent that runs it on itself is ended, and the latch is set first", async (t) => {
    const place = ground(t);
    const { code } = await place.run([], `${KILLCORD} kill all; exec sleep 120`).done;
    assert.equal(code, 3);
    assert.equal((await (await place.ledger()).latches({}))[0].target, "all");
  });

  test("a pid that killcord does not know is refused, and not signalled", async (t) => {
    const place = ground(t);
    const stranger = spawn("sleep", ["120"], { stdio: "ignore" });
    t.after(() => stranger.kill("SIGKILL"));
    const ledger = await place.ledger();
    await assert.rejects(kill(ledger, `pid:${stranger.pid}`, { by: "test", env: place.env }), { name: "InputError" });
    assert.ok(thisSystem.find(stranger.pid));
  });

  test("a guarded process with no supervisor is ended only when all its runs are meant", LINUX, async (t) => {
    const place = ground(t);
    const program = `import { writeFileSync } from "node:fs";
      import { openGate } from "${INTERNALS}";
      const gate = await openGate({ policy: { version: 1, agent: "server" } });
      for (const agent of ["server", "other"]) await gate.startRun({ door: "api", agent });
      writeFileSync("root", process.pid + "\\n");
      setTimeout(() => {}, 100000);`;
    startNode(t, ["--input-type=module", "-e", program], place);
    const processes = await written(t, place.cwd, "root");
    const ledger = await place.ledger();
    const options = { by: "test", env: place.env };
    assert.match((await kill(ledger, "agent:server", options)).spared[0].why, /also serves other/);
    assert.equal(alive(processes).length, 1);
    assert.equal((await kill(ledger, "all", options)).trees.length, 1);
    assert.deepEqual(alive(processes), []);
  });

  test("an order that a full disk left empty is obeyed", async (t) => {
    const place = ground(t);
    const run = place.run(["--grace", "0"], WAITS);
    const order = join(place.env.KILLCORD_HOME, "supervised", `${await run.id()}.order`);
    writeFileSync(order, "");
    assert.equal((await run.done).code, 3);
    assert.equal(existsSync(order), false);
    assert.deepEqual(new TreeRegistry(place.env).list(), []);
  });
});

test("without the ledger, a name must still mean exactly one thing", () => {
  const record = (run, agent, pid) => ({ run, agent, thread: run, root: { pid }, supervisor: {} });
  const records = [record("ab1", "coder", 70), record("ab2", "coder", 71), record("cd3", "70", 72)];
  const runs = (typed) => treesNamed(records, typed).map(({ run }) => run);
  assert.deepEqual(["coder", "cd", "pid:70", "last", "", "nobody"].map(runs), [
    ["ab1", "ab2"],
    ["cd3"],
    ["ab1"],
    ["ab1"],
    [],
    [],
  ]);
  for (const typed of ["ab", "70"]) assert.throws(() => runs(typed), /more than one/);
});
