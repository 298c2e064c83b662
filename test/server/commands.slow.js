// The real `killcord serve`, and commands that share nothing with it or with each other but its address.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { worldOn } from "../ledger/contract/world.js";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { ROUTES } from "../support/heavy-internals.js";
import { identify, isAlive, openGate } from "../support/internals.js";
import { CLI, killcord, startNode } from "../support/processes.js";
import { ask, spawnServer, testServer } from "../support/server.js";
import { until } from "../support/until.js";

async function succeeding(running) {
  const { code, stdout, stderr } = await running;
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}

test("serve prints a link that signs in, and keys are managed at its database or through it", async (t) => {
  const env = scrubbedEnv(scratch(t));
  const { url, link, child, done } = await spawnServer(t, env);
  assert.equal((await ask(url, undefined, "POST", "session", { token: link.split("/#link=")[1] })).body.role, "admin");
  const token = (await succeeding(killcord(t, ["keys", "add", "ada", "--role", "admin"], { env }))).trim();
  const remote = scrubbedEnv(scratch(t), { KILLCORD_URL: url, KILLCORD_KEY: token });
  const keys = async (...args) =>
    JSON.parse(await succeeding(killcord(t, ["keys", ...args, "--json"], { env: remote })));
  const first = await keys("add", "support", "--expires", "90d");
  const rotated = await killcord(t, ["keys", "rotate", "support"], { env: remote });
  assert.match(rotated.stderr, /The old key has stopped working/);
  const key = rotated.stdout.trim();
  const statuses = await Promise.all(
    [first.key, key].map(async (each) => (await ask(url, each, "GET", "session")).status),
  );
  assert.deepEqual(statuses, [401, 200]);
  assert.deepEqual(
    (await keys()).map(({ name, state }) => `${name} ${state}`),
    ["support active", "support expired", "ada active"],
  );

  const taken = await killcord(t, ["serve", "--port", new URL(url).port], { env });
  assert.deepEqual([taken.code, /something else listens there/.test(taken.stderr)], [2, true]);
  child.kill("SIGTERM");
  const { code, stderr } = await done;
  if (process.platform !== "win32") assert.deepEqual([code, stderr], [0, ""]);
});

test("the operator's commands work against a server", async (t) => {
  let server;
  const { start, call, act, ran } = await worldOn(t, async (t, clock) => {
    server = await testServer(t, { clock });
    return { operator: server.ledger, connect: (agent) => server.connect(`agent:${agent}`) };
  });
  const cli = (...args) => succeeding(server.cli("operator:ada", ...args));
  const json = async (...args) => JSON.parse(await cli(...args, "--json"));
  const budgets = [{ id: "mails", tools: "mail", calls: 1, then: "deny" }];
  const policy = { rules: [{ allow: "*" }, { review: "pay" }], budgets, effects: ["send"] };
  const run = await start(policy, { thread: "t1" });
  await act(run, { name: "send", args: {} }, { outcome: { status: "error" } });
  const outcomes = async () => [
    await call(run, "mail"),
    await call(run, "pay"),
    await call(run, "send"),
    await call(run, "read"),
  ];
  await call(run, "mail");
  await cli("revoke", "support", "read");
  assert.deepEqual(await outcomes(), ["deny budget", "review", "deny effect", "deny grant"]);

  const reads = [["reviews"], ["effects", "--unknown"], ["status"], ["report", "last"], ["log", "t1", "--refused"]];
  const [[review], [effect], status, report, log] = await Promise.all(reads.map((args) => json(...args)));
  assert.deepEqual([status[0].id, report.id, log.length], [run.id, run.id, 4]);
  const acts = [
    ["topup", "mails", "1"],
    ["approve", review.id],
    ["resolve", effect.id, "--not-run"],
    ["grant", "support", "read"],
  ];
  await Promise.all(acts.map((args) => cli(...args)));
  assert.deepEqual(await outcomes(), ["ran", "ran", "ran", "ran"]);

  const refused = await server.cli("viewer", "stop", "all");
  assert.deepEqual([refused.code > 0, /needs the role operator/.test(refused.stderr)], [true, true]);
  const before = ran.length;
  assert.match(await cli("stop", "t1", "--reason", "looks wrong"), /1 live run/);
  assert.deepEqual([await call(run, "read"), ran.length], ["halt operator", before]);
  await Promise.all([cli("reset", "t1", "--yes"), cli("log", "--verify")]);
  assert.equal(await call(await start(policy, { thread: "t1" }), "read"), "ran");
});

/** A supervised command that writes a file and then ignores every polite signal, for a minute at most. */
async function stubborn(t, server, env) {
  const cwd = join(scratch(t), "work");
  mkdirSync(cwd);
  writeFileSync(join(cwd, "notes.txt"), "before");
  const script = `for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => {});
    fs.writeFileSync("notes.txt", "after"); console.log(process.pid); setTimeout(() => {}, 60_000);`;
  const args = [CLI, "run", "--agent", "coder", "--grace", "50s", "--", process.execPath, "-e", script];
  const supervisor = startNode(t, args, { env, cwd, input: "" });
  const pid = await until("it has written", () => Number.parseInt(supervisor.output.stdout, 10));
  const [{ id }] = await server.ledger.runs({ state: "running" });
  const identity = identify(pid);
  return {
    id,
    done: supervisor.done,
    alive: () => isAlive(identity),
    notes: () => readFileSync(join(cwd, "notes.txt"), "utf8"),
  };
}

test("a supervised run on another machine is killed with the grace and the rollback that were asked for", async (t) => {
  const server = await testServer(t);
  const { id, done, alive, notes } = await stubborn(t, server, await server.envOf("agent:coder"));
  const said = await succeeding(server.cli("operator:ada", "kill", "coder", "--grace", "100ms", "--rollback"));
  assert.deepEqual([alive(), notes(), (await done).code], [false, "before", 3]);
  assert.match(
    said,
    new RegExp(`Stopped run ${id}. Its supervisor on .* ended \\d process.*\nIts files were rolled back`),
  );
  const { items } = await server.ok("viewer", "GET", `runs/${id}/records?name=incident`);
  assert.deepEqual(items[0].details.files, ["notes.txt"]);
  const { status, body } = await server.request("operator", "POST", `runs/${id}/rollback`, { undo: true });
  assert.deepEqual([status, body.error.message.endsWith(`killcord rollback ${id}`)], [409, true]);
});

test("a rollback on the agent's own machine is on the server's record, and another agent cannot put one there", async (t) => {
  const server = await testServer(t);
  const env = await server.envOf("agent:coder");
  const { id, done, notes } = await stubborn(t, server, env);
  await succeeding(server.cli("operator", "kill", "coder", "--grace", "0"));
  await done;
  await succeeding(killcord(t, ["rollback", id], { env }));
  assert.equal(notes(), "before");
  assert.equal((await server.request("agent:other", "POST", "ledger/recordRollback", { run: id })).status, 403);
  const { items } = await server.ok("viewer", "GET", "acts");
  assert.deepEqual(
    items.filter(({ type }) => type === "rollback").map(({ run, agent, by }) => [run, agent, by]),
    [[id, "coder", "agent:coder"]],
  );
});

test("a stop that comes just after a supervised command has exited leaves it completed, and its work in place", async (t) => {
  const cwd = scratch(t);
  const work = join(cwd, "work.txt");
  // A direct child's pid is there until its supervisor has learned of the exit.
  const hasExited = () =>
    existsSync(work) && isAlive({ ...identify(Number(readFileSync(work))), started: "" }) === false;
  const routes = ROUTES.map((route) => ({
    ...route,
    async handle(input, call) {
      if (route.path.endsWith("/standing") && hasExited())
        await call.ledger.latch({ target: "all", level: "stop", by: "ada" });
      return route.handle(input, call);
    },
  }));
  const server = await testServer(t, { routes, clock: () => Date.now() + 5000 });
  const env = { ...(await server.envOf("agent:coder")), KILLCORD_TREE: "lineage" };
  const args = ["run", "--agent", "coder", "--rollback", "--", "sh", "-c", "echo $$ > new && mv new work.txt"];
  const { code, stderr } = await killcord(t, args, { env, cwd });
  const [{ state }] = await server.ledger.runs({});
  assert.deepEqual([code, state, existsSync(work)], [0, "completed", true], stderr);
  assert.equal((await server.ledger.latches({})).length, 1);
});

test("a kill on another machine is not called verified where only lineage held the tree", async (t) => {
  const server = await testServer(t);
  const env = { ...(await server.envOf("agent:coder")), KILLCORD_TREE: "lineage" };
  const { id, done } = await stubborn(t, server, env);
  const said = await succeeding(server.cli("operator", "kill", "coder", "--grace", "0"));
  assert.match(said, /ended 1 process\. .*may still be running/);
  assert.equal((await done).code, 3);
  assert.equal((await server.ok("viewer", "GET", `runs/${id}/supervision`)).verified, false);
});

test("a kill does not take a supervisor's silence for its end", async (t) => {
  let now = Date.now();
  const server = await testServer(t, { clock: () => now });
  const policy = { version: 1, agent: "coder", rules: [] };
  const gate = await openGate({ policy, ledger: await server.connect("agent:coder") });
  await (await gate.startRun({ door: "supervisor", lease: 1000 })).leave();
  const killing = server.cli("operator", "kill", "coder");
  await until("it is latched", async () => (await server.ledger.latches({})).length > 0);
  now += 2000;
  const { code, stdout } = await killing;
  assert.deepEqual([code, /has fallen silent/.test(stdout)], [1, true], stdout);
});

test("the server kills a run beside it, and rolls it back on the record", async (t) => {
  const server = await testServer(t);
  const { id, done, alive, notes } = await stubborn(t, server, server.env);
  assert.equal((await server.request("operator", "POST", `runs/${id}/rollback`, {})).status, 400);
  await server.ok("operator", "POST", "ledger/latch", { target: `run:${id}`, level: "kill", order: { grace: 0 } });
  assert.deepEqual(
    [(await done).code, alive(), (await server.ok("viewer", "GET", `runs/${id}`)).snapshot],
    [3, false, true],
  );
  const rollback = (options) => server.ok("operator:ada", "POST", `runs/${id}/rollback`, options);
  assert.deepEqual([(await rollback({ dryRun: true })).restored, notes()], [["notes.txt"], "after"]);
  assert.deepEqual([(await rollback({ reason: "Bad edit." })).complete, notes()], [true, "before"]);
  const { items } = await server.ok("viewer", "GET", "acts?by=ada");
  assert.deepEqual(
    items.map(({ type, run, reason }) => [type, run, reason]),
    [["rollback", id, "Rolled back its files. Bad edit."]],
  );
});

test("a revocation that would match no tool is refused over HTTP, as it is at the command line", async (t) => {
  const server = await testServer(t);
  const { status, body } = await server.request("operator", "POST", "ledger/revoke", {
    agent: "a",
    tools: ["pay,mail"],
  });
  const { code, stderr } = await server.cli("operator", "revoke", "a", "pay,mail");
  assert.deepEqual([status, code, await server.ledger.grants({})], [400, 2, []]);
  assert.ok(stderr.includes(body.error.message), stderr);
});

test("a request's body may be a file as Windows saves it", async (t) => {
  const server = await testServer(t);
  const headers = { authorization: `Bearer ${await server.keyOf("operator")}` };
  for (const encoding of ["utf8", "utf16le"]) {
    const body = Buffer.from(`\ufeff{ "target": "agent:${encoding}", "level": "stop" }\r\n`, encoding);
    await (await fetch(`${server.url}/api/v1/ledger/latch`, { method: "POST", headers, body })).text();
    assert.equal((await server.ledger.latches({ target: `agent:${encoding}` })).length, 1, encoding);
  }
});
