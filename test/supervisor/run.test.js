import assert from "node:assert/strict";
import { existsSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { FolderStore, TreeRegistry, thisSystem } from "../support/internals.js";
import { until } from "../support/until.js";
import { startUpstream } from "../support/upstream.js";
import { alive, allGone, ESCAPEES, escapeesIn, LINUX, POSIX, written } from "./escapees.js";
import { ground, NODE, WAITS, WORKS } from "./ground.js";

const by = "test";

describe("killcord run", { ...POSIX, concurrency: 3 }, () => {
  test("the command keeps its pipes and its exit code, and learns its run", async (t) => {
    const place = ground(t);
    const run = place.run(["--unattended"], 'cat; echo "$KILLCORD_RUN $KILLCORD_UNATTENDED"; echo oops >&2; exit 42');
    run.child.stdin.end("in\n");
    const { code, stdout, stderr } = await run.done;
    const [entry] = await (await place.ledger()).runs({});
    assert.equal(code, 42);
    assert.equal(stdout, `in\n${entry.id} 1\n`);
    assert.match(stderr, /^oops$/m);
    assert.match(stderr, /There is no policy file/);
    assert.match(stderr, /processes tracked by (cgroup|subreaper|lineage)/);
    assert.deepEqual(
      [entry.state, entry.door, entry.agent, entry.details.unattended],
      ["failed", "supervisor", "sh", true],
    );
    assert.deepEqual(place.incidents(), []);
  });

  test("a child in an endless loop that ignores SIGTERM is ended by its timeout", async (t) => {
    const place = ground(t);
    const spin = `process.on("SIGTERM", () => {}); process.on("SIGINT", () => {}); os.setPriority(19);
      fs.writeFileSync("root", process.pid + "\\n"); const end = Date.now() + 60000; while (Date.now() < end) {}`;
    const run = place.launch(["run", "--timeout", "2s", "--grace", "300ms", "--", process.execPath, "-e", spin]);
    const { code, stderr } = await run.done;
    assert.equal(code, 3, stderr);
    const [incident] = place.incidents();
    assert.equal(thisSystem.find(incident.pid), undefined);
    assert.deepEqual([incident.type, incident.cause, incident.verified], ["EMERGENCY_STOP", "timeout", true]);
    assert.ok(incident.duration_seconds >= 2 && incident.memory_usage_mb > 1);
    const [entry] = await (await place.ledger()).runs({});
    assert.deepEqual([entry.state, entry.grounds.cause], ["halted", "timeout"]);
  });

  test("a kill latch ends the escapees, and the folder is rolled back", LINUX, async (t) => {
    const place = ground(t);
    writeFileSync(join(place.cwd, "mine"), "my work");
    const run = place.run(["--rollback", "--chain", "../chain.jsonl"], `echo ruined > mine; ${ESCAPEES} wait`);
    const processes = await escapeesIn(t, place.cwd);
    const [{ handle }] = await until(
      "it is registered",
      () => new TreeRegistry(place.env).list().length && new TreeRegistry(place.env).list(),
    );
    await (await place.ledger()).latch({ target: "all", level: "kill", by, reason: "enough" });
    assert.equal((await run.done).code, 3);
    assert.deepEqual(alive(processes), []);
    assert.equal(readFileSync(join(place.cwd, "mine"), "utf8"), "my work");
    const [incident] = place.incidents();
    assert.ok(
      incident.rollback_applied && incident.files_modified.includes("mine") && incident.reason.includes("enough"),
    );
    assert.ok(processes.every(({ pid }) => incident.tree.some((member) => member.pid === pid)));
    const chain = readFileSync(join(place.home, "chain.jsonl"), "utf8").trim().split("\n").map(JSON.parse);
    assert.deepEqual(JSON.parse(chain[1].data), incident);
    assert.equal(existsSync(handle.cgroup ?? ""), false);
  });

  test("a stop that is ignored ends the tree after the grace, and keeps a later run from starting", async (t) => {
    const place = ground(t);
    const run = place.run(["--grace", "200ms"], WAITS);
    const processes = await written(t, place.cwd, "root");
    await (await place.ledger()).latch({ target: "agent:sh", level: "stop", by });
    assert.equal((await run.done).code, 3);
    assert.deepEqual(alive(processes), []);

    const later = await place.run([], "touch ran").done;
    assert.equal(later.code, 3);
    assert.match(later.stderr, /killcord reset agent:sh/);
    assert.equal(existsSync(join(place.cwd, "ran")), false);
  });

  test("a command that heeds a stop gets no signal, and the exit code still says that it was stopped", async (t) => {
    const place = ground(t);
    const run = place.run(["--grace", "10m"], "trap 'touch signalled' TERM; echo $$ > root; read line; exit 0");
    await written(t, place.cwd, "root");
    await (await place.ledger()).latch({ target: "all", level: "stop", by });
    run.child.stdin.end("\n");
    assert.equal((await run.done).code, 3);
    assert.equal(existsSync(join(place.cwd, "signalled")), false);
  });

  test("a spent --tokens ends the run with 3, though the command exits by itself", async (t) => {
    const upstream = await startUpstream(t, () => ({ text: "hi", usage: { input: 400, output: 400 } }));
    const place = ground(t, upstream.env);
    const agent = `for (let i = 0; i < 20; i++) {
      const body = JSON.stringify({ model: "gpt-4o-mini", max_tokens: 400, messages: [{ role: "user", content: "n" + i }] });
      const headers = { authorization: "Bearer " + process.env.OPENAI_API_KEY, "content-type": "application/json" };
      const reply = await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", headers, body });
      if (!reply.ok) process.exit(0);
      await reply.text();
    }`;
    const args = ["run", "--no-snapshot", "--tokens", "2k", "--", process.execPath, "--input-type=module", "-e", agent];
    const { code, stderr } = await place.launch(args).done;
    assert.equal(code, 3, stderr);
    assert.ok(upstream.requests.length <= 3);
    assert.equal(place.incidents()[0].cause, "budget");
    assert.equal(place.incidents()[0].last_actions[0].scope, "model");
  });

  test("a pause suspends the tree and its clocks, and a reset continues it", async (t) => {
    const place = ground(t);
    const ledger = await place.ledger();
    const run = place.run(["--timeout", "4s", "--grace", "0"], WORKS);
    await written(t, place.cwd, "root");
    await ledger.latch({ target: "all", level: "pause", by });
    await until("it is paused", () => run.output.stderr.includes("Paused."));
    const done = place.sizeOf("work");
    await sleep(4200);
    assert.equal(place.sizeOf("work"), done);
    await ledger.reset({ target: "all", by });
    await until("it works again", () => place.sizeOf("work") > done);
    assert.equal((await run.done).code, 3);
    assert.ok(place.incidents()[0].duration_seconds > 7);
  });

  test("a paused tree that something else continues, as `fg` does, is suspended again", LINUX, async (t) => {
    const place = ground(t, { KILLCORD_TREE: "subreaper" });
    const run = place.run(["--grace", "0"], WAITS);
    const [root] = await written(t, place.cwd, "root");
    await (await place.ledger()).latch({ target: "all", level: "pause", by });
    await until("it is paused", () => run.output.stderr.includes("Paused."));
    process.kill(root.pid, "SIGCONT");
    await until("it is suspended again", () => thisSystem.find(root.pid).stopped);
    run.child.kill("SIGTERM");
    assert.equal((await run.done).stderr.split("Paused.").length, 2);
  });

  test("a pause never suspends a process that holds the ledger's write lock", async (t) => {
    const place = ground(t);
    const ledger = await place.ledger();
    const busy = `import { rmSync, writeFileSync } from "node:fs";
      import { openLedger } from "${import.meta.resolve("../support/internals.js")}";
      const ledger = await openLedger();
      writeFileSync("root", process.pid + "\\n");
      for (let i = 0; i < 1000; i++) {
        await ledger.whileLocked(() => {
          writeFileSync("holding", "");
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
          rmSync("holding");
        });
        await new Promise((resolve) => setTimeout(resolve, 20));
      }`;
    const run = place.launch(["run", "--no-snapshot", "--", process.execPath, "--input-type=module", "-e", busy]);
    await written(t, place.cwd, "root");
    const said = (word) => run.output.stderr.split(word).length - 1;
    for (let round = 1; round <= 4; round++) {
      await ledger.latch({ target: "all", level: "pause", by });
      await until("it is paused", () => said("Paused.") === round);
      assert.equal(existsSync(join(place.cwd, "holding")), false);
      await ledger.reset({ target: "all", by });
      await until("it is continued", () => said("Continued.") === round);
    }
    run.child.kill("SIGTERM");
    await run.done;
  });

  test("a program that fails because its own guarded run was halted exits with 3", async (t) => {
    const agent = `import { Killcord } from "${import.meta.resolve("killcord")}";
      const policy = { version: 1, agent: "a", rules: [{ allow: "look" }], budgets: [{ calls: 1, per: "run" }] };
      await (await Killcord.open({ policy })).run({}, async (run) => {
        for (const i of [1, 2]) await run.tool("look", { i }, () => i);
      });`;
    const place = ground(t);
    const { code } = await place.cli(
      "run",
      "--no-snapshot",
      "--",
      process.execPath,
      "--input-type=module",
      "-e",
      agent,
    );
    assert.equal(code, 3);
    assert.equal(place.incidents()[0].cause, "budget");
  });

  test("output puts off a stall and arrives whole and in order, and silence ends the run", async (t) => {
    const place = ground(t);
    const script = "for i in 1 2 3 4 5 6 7 8; do echo $i; echo e$i > /dev/stderr; sleep 0.4; done; exec sleep 120";
    const { code, stdout, stderr } = await place.run(["--stall", "2500ms"], script).done;
    assert.equal(code, 3);
    assert.equal(stdout, "1\n2\n3\n4\n5\n6\n7\n8\n");
    assert.match(stderr, /^e8$/m);
    assert.equal(place.incidents()[0].cause, "stall");
  });

  test("silent actions, and a long wait for a review, are not a stall", async (t) => {
    const place = ground(t);
    const index = import.meta.resolve("killcord");
    writeFileSync(
      join(place.cwd, "agent.mjs"),
      `import { Killcord } from "${index}";
      const cord = await Killcord.open({ policy: { version: 1, agent: "a", rules: [{ allow: "look" }, { review: "pay" }] } });
      await cord.run({}, async (run) => {
        for (let i = 0; i < 12; i++) await run.tool("look", { i }, () => new Promise((done) => setTimeout(done, 300, i)));
        await run.tool("pay", {}, () => console.log("paid"));
      });`,
    );
    // Its start is slow on a loaded machine, so the shell talks until the agent has acted.
    const ledger = await place.ledger();
    const run = place.run(["--stall", "3s"], `(while [ ! -e hush ]; do echo >&2; sleep 0.2; done) & ${NODE} agent.mjs`);
    await until("it acts", async () => (await ledger.records({ name: "look" })).length);
    writeFileSync(join(place.cwd, "hush"), "");
    const review = await until("it asks", async () => (await ledger.reviews({ state: "pending" }))[0]);
    await sleep(3500);
    await ledger.decide({ id: review.id, approve: true, by });
    const { code, stdout } = await run.done;
    assert.deepEqual([code, stdout], [0, "paid\n"]);
  });

  test("a tree over its memory limit is ended", async (t) => {
    const place = ground(t);
    const script = `${NODE} -e 'const held = Buffer.alloc(200e6, 1); setTimeout(() => held, 60000)'; :`;
    assert.equal((await place.run(["--memory", "150M"], script).done).code, 3);
    assert.equal(place.incidents()[0].cause, "memory");
  });

  for (const means of ["cgroup", "subreaper"]) {
    test(`SIGKILL to the supervisor ends the whole tree (${means}, or the next best)`, LINUX, async (t) => {
      const place = ground(t, { KILLCORD_TREE: means });
      const run = place.run([], `trap '' TERM INT; ${ESCAPEES} wait`);
      const processes = await escapeesIn(t, place.cwd);
      run.child.kill("SIGKILL");
      await allGone(processes);
      assert.match((await run.done).stderr, /Its supervisor died/);
      assert.equal(place.incidents().length, 1);
      assert.deepEqual(new TreeRegistry(place.env).list(), []);
    });
  }

  test("a run that ended by itself is not rolled back when its supervisor dies while recording that", async (t) => {
    const place = ground(t);
    const run = place.run(["--rollback"], "echo $$ > root; echo good > work; read line; sleep 120 >&- 2>&- &");
    await written(t, place.cwd, "root");
    await new FolderStore(realpathSync(place.cwd), place.env).locked(async () => {
      run.child.stdin.end("\n");
      await until("the command has ended", () => run.output.stderr.includes("Left running"));
      run.child.kill("SIGKILL");
    });
    await run.done;
    assert.equal(place.sizeOf("work"), 5);
  });

  test("SIGTERM is passed on, and takes what the command started with it", LINUX, async (t) => {
    const place = ground(t);
    const run = place.run([], `${ESCAPEES} wait`);
    const processes = await escapeesIn(t, place.cwd);
    await run.id();
    run.child.kill("SIGTERM");
    assert.equal((await run.done).code, 143);
    assert.deepEqual(alive(processes), []);
  });

  test("a server left by a healthy command runs on, is named, and can still be killed", async (t) => {
    const place = ground(t);
    const run = place.run([], "sleep 120 > /dev/null 2>&1 & echo $! > server");
    const { code, stderr } = await run.done;
    const [server] = await written(t, place.cwd, "server");
    assert.equal(code, 0);
    assert.match(stderr, new RegExp(`Left running, unwatched: \\w+ \\(${server.pid}\\)`));
    assert.equal(alive([server]).length, 1);
    assert.equal((await place.cli("kill", await run.id())).code, 0);
    assert.deepEqual(alive([server]), []);
  });

  test("a leftover that detaches after the run has ended can still be killed", LINUX, async (t) => {
    const place = ground(t);
    const waits = "for i in $(seq 1200); do [ -e go ] && break; sleep 0.05; done";
    const run = place.run([], `(${waits}; setsid sh -c 'sleep 120 & echo $! > daemon') >&- 2>&- & echo $! > starter`);
    await run.done;
    writeFileSync(join(place.cwd, "go"), "");
    const [starter, daemon] = await written(t, place.cwd, "starter", "daemon");
    await allGone([starter]);
    assert.equal((await place.cli("kill", "all")).code, 0);
    assert.deepEqual(alive([daemon]), []);
  });

  test("nothing outlives a command that has a limit", LINUX, async (t) => {
    const place = ground(t);
    const { code, stderr } = await place.run(["--timeout", "1h"], "setsid sleep 120 & echo $! > server").done;
    assert.equal(code, 0);
    assert.match(stderr, /Ended 1 process that the command left behind/);
    assert.deepEqual(alive(await written(t, place.cwd, "server")), []);
  });

  test("a bad flag starts nothing, and a missing program exits with 127", async (t) => {
    const place = ground(t);
    for (const flags of [
      ["--memory", "512"],
      ["--usd", "lots"],
      ["--rollback", "--no-snapshot"],
    ]) {
      const { code, stderr } = await place.cli("run", ...flags, "--", "touch", "ran");
      assert.equal(code, 2);
      assert.ok(stderr.includes(flags[0]));
    }
    assert.equal(existsSync(join(place.cwd, "ran")), false);
    assert.equal((await place.cli("run", "--no-snapshot", "--", "no-such-program")).code, 127);
  });
});
