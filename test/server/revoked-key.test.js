import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { Halted } from "killcord";
import { WebSocket } from "ws";
import { manualClock } from "../ledger/contract/world.js";
import { GATE_PATH } from "../support/heavy-internals.js";
import { httpLedger, identify, isAlive, openGate } from "../support/internals.js";
import { CLI, startNode } from "../support/processes.js";
import { needsPython, startPython } from "../support/python.js";
import { ask, testServer } from "../support/server.js";
import { until } from "../support/until.js";
import { policyOf, workplace } from "../support/workplace.js";

async function fleet(t) {
  const clock = manualClock(Date.now());
  const server = await testServer(t, { clock });
  async function runWith({ key }, options) {
    const ledger = await httpLedger({ KILLCORD_URL: server.url, KILLCORD_KEY: key });
    const gate = await openGate({ policy: policyOf({ effects: ["pay"] }), ledger });
    t.after(() => ledger.close());
    const run = await gate.startRun({ door: "test", ...options });
    t.after(() => run.leave());
    return run;
  }
  return {
    ...{ clock, server, runWith },
    add: () => server.ok("admin", "POST", "keys", { name: "support", role: "agent" }),
    revoke: ({ id }) => server.ok("admin", "POST", `keys/${id}/revoke`, { reason: "It leaked." }),
    stopped: async () => (await server.ledger.latches({})).map(({ target }) => target),
  };
}

test("a revocation aborts the calls in flight under that key, and the agent's other key carries on the thread", async (t) => {
  const { server, add, runWith, revoke, stopped } = await fleet(t);
  const [leaked, kept] = [await add(), await add()];
  const [run, other] = [await runWith(leaked, { thread: "t" }), await runWith(kept, { thread: "t" })];
  let signal;
  const call = run.perform({ scope: "tool", name: "pay" }, (given) => new Promise(() => (signal = given)));
  const halts = assert.rejects(
    call,
    (error) => error instanceof Halted && /was revoked\. It leaked/.test(error.reason),
  );
  await until("the call runs", () => signal);
  await revoke(leaked);
  await until("the call is aborted", () => signal.aborted);
  await halts;
  assert.deepEqual(await stopped(), [`run:${run.id}`]);

  await run.close("halted");
  assert.equal((await server.ledger.runs({ id: run.id }))[0].state, "halted");
  assert.deepEqual(await server.ledger.unconfirmed({}), []);
  assert.equal(await other.perform({ scope: "tool", name: "look" }, () => "ran"), "ran");
});

test("a revoked key can only report the end of its own stopped runs, and only for an hour", async (t) => {
  const { server, clock, add, runWith, revoke } = await fleet(t);
  const [leaked, kept] = [await add(), await add()];
  const [own, ended, other] = [await runWith(leaked), await runWith(leaked), await runWith(kept)];
  await ended.end("completed");
  await revoke(leaked);
  await server.ledger.latch({ target: `run:${other.id}`, level: "stop", by: "ada" });
  const send = async (name, body) => (await ask(server.url, leaked.key, "POST", `ledger/${name}`, body)).status;
  const note = ({ id }) => send("note", { run: id, name: "n", details: {} });
  assert.deepEqual([await note(own), await note(ended), await note(other)], [200, 401, 401]);
  assert.equal(await send("endRun", { run: other.id, state: "completed", charges: [] }), 401);
  assert.equal(await send("pulse", { pulses: [] }), 401);
  clock.advance(3_600_000);
  assert.equal(await note(own), 401);
});

test("a rotation stops no run, and a revocation spares a hook's session and a run that has moved to the new key", async (t) => {
  const { server, clock, add, runWith, revoke, stopped } = await fleet(t);
  const old = await add();
  const [stays, moves] = [await runWith(old), await runWith(old)];
  await runWith(old, { lease: 3_600_000 });
  const next = await server.ok("admin", "POST", `keys/${old.id}/rotate`, { grace: 1000 });
  await runWith(next, { id: moves.id });
  clock.advance(1000);
  assert.deepEqual(await stopped(), []);
  await revoke(old);
  assert.deepEqual(await stopped(), [`run:${stays.id}`]);
});

test("a server that still has a revoked key in its cache begins no run with it", async (t) => {
  const { server, add, runWith } = await fleet(t);
  const key = await add();
  const ended = await runWith(key);
  await ended.end("completed");
  await server.keyring.revoke({ id: key.id, by: "ada" });
  await assert.rejects(runWith(key), /was revoked/);
  await assert.rejects(runWith(key, { id: ended.id }), /was revoked/);
});

test("after a rotation, revoking by name asks which key is meant, and stops nothing", async (t) => {
  const { server, clock, add, runWith, stopped } = await fleet(t);
  const old = await add();
  const next = await server.ok("admin", "POST", `keys/${old.id}/rotate`, {});
  await runWith(next);
  const byName = async () => (await server.request("admin", "POST", "keys/support/revoke", {})).body;
  assert.match((await byName()).error.message, new RegExp(`${old.id} .*replaced by ${next.id}`));
  assert.deepEqual(await stopped(), []);
  clock.advance(24 * 3_600_000);
  assert.equal((await byName()).id, next.id);
});

/** What the Python package does on the gate's WebSocket, for the run "r". It posts no alert, and keeps each in `alerts`. */
async function connect(t, { url }, { key }, document) {
  const socket = new WebSocket(url.replace("http", "ws") + GATE_PATH, { headers: { authorization: `Bearer ${key}` } });
  t.after(() => socket.terminate());
  await once(socket, "open");
  const [waiting, alerts] = [[], []];
  const values = { policy: { folder: "/app", document, predicates: {} }, variables: {}, post: { status: 200 } };
  socket.on("message", (data) => {
    const { id, question, about, body, error } = JSON.parse(data);
    if (about === "post") alerts.push(body);
    if (question) socket.send(JSON.stringify({ op: "answer", question, value: values[about] }));
    else waiting[id - 1]?.(error);
  });
  const send = (op, fields) =>
    new Promise((resolve) => socket.send(JSON.stringify({ op, id: waiting.push(resolve), run: "r", ...fields })));
  const origin = { source: "s", cwd: "/app", home: "/app", separator: "/", env: {} };
  const process = { host: "elsewhere", space: "s", pid: 1, started: "1" };
  return { alerts, send, start: (labels) => send("start", { ...origin, door: "python", process, labels }) };
}

test("a revoked key that joins its stopped run changes nothing, and is given no alert", async (t) => {
  const { server, add, runWith, revoke } = await fleet(t);
  const [leaked, kept] = [await add(), await add()];
  const first = await connect(t, server, leaked, policyOf({ alerts: [`${server.url}/alerts`] }));
  assert.equal(await first.start({ plan: "free" }), undefined);
  void first.send("deliver");
  async function stopOne() {
    const { id } = await runWith(kept);
    await server.ledger.latch({ target: `run:${id}`, level: "stop", by: "ada" });
    return id;
  }
  await stopOne();
  await until("an alert is passed on", () => first.alerts.length > 0);
  const described = async () => (await server.ledger.runs({ id: "r" })).map(({ policy, labels }) => [policy, labels]);
  const before = await described();

  await revoke(leaked);
  const other = await stopOne();
  const second = await connect(t, server, leaked, policyOf({ rules: [{ deny: "*" }] }));
  assert.equal(await second.start({ plan: "paid" }), undefined);
  assert.deepEqual(await described(), before);
  assert.equal(await second.send("end", { state: "blocked" }), undefined);
  assert.equal((await server.ledger.runs({ id: "r" }))[0].state, "halted");
  assert.ok(!first.alerts.some((alert) => alert.includes(other)));
});

test("a revocation cuts a supervised command's model stream, and ends its processes", async (t) => {
  const { server, add, revoke } = await fleet(t);
  let cut = false;
  const provider = createServer((_, response) => {
    response.on("close", () => (cut = true)).writeHead(200, { "content-type": "text/event-stream" });
    response.write('data: {"choices":[{"index":0,"delta":{"content":"Hello"}}]}\n\n');
  });
  await once(provider.listen(0, "127.0.0.1"), "listening");
  t.after(() => provider.close().closeAllConnections());
  const local = `http://127.0.0.1:${provider.address().port}`;
  const [place, key] = [workplace(t), await add()];
  const agent = `
    setTimeout(() => {}, 60_000);
    const body = JSON.stringify({ model: "gpt-4o", stream: true, messages: [{ role: "user", content: "Hi" }] });
    const headers = { authorization: "Bearer " + process.env.OPENAI_API_KEY, "content-type": "application/json" };
    fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", headers, body })
      .then(({ body }) => body.getReader().read())
      .then(() => console.log(process.pid));`;
  const env = { ...place.env, KILLCORD_URL: server.url, KILLCORD_KEY: key.key };
  const { output, done } = startNode(
    t,
    [CLI, "run", "--agent", "support", "--no-snapshot", "--grace", "200ms", "--", process.execPath, "-e", agent],
    {
      cwd: place.folder,
      env: { ...env, OPENAI_BASE_URL: `${local}/v1`, OPENAI_API_KEY: "k", ANTHROPIC_BASE_URL: local },
    },
  );
  await until("the stream has begun", () => output.stdout.includes("\n"));
  const command = identify(Number(output.stdout));
  await revoke(key);
  await until("the stream is cut", () => cut);
  const { stderr } = await done;
  assert.match(stderr, /was revoked/);
  assert.doesNotMatch(stderr, /no record/);
  assert.equal(isAlive(command), false);
  assert.deepEqual(await server.ledger.unconfirmed({}), []);
});

const PYTHON_AGENT = `
import killcord
try:
    with killcord.run() as run:
        run.tool("wait", {}, lambda: print("waiting") or run.stopped.wait(60))
        run.tool("pay", {}, lambda: print("paid"))
except (killcord.Halted, killcord.Denied) as error:
    print(run.stopped.is_set(), error.reason)
`;

for (const how of ["connected", "not connected"]) {
  test(`a revocation stops a Python agent that has no Node and is ${how}`, needsPython(), async (t) => {
    const { server, add } = await fleet(t);
    const [place, { id, key }] = [workplace(t), await add()];
    place.write("killcord.json", policyOf());
    const env = { ...place.env, KILLCORD_URL: server.url, KILLCORD_KEY: key, PATH: "", KILLCORD_BIN: "" };
    const { output, done } = startPython(t, ["-c", PYTHON_AGENT], { env, cwd: place.folder });
    await until("the call runs", () => output.stdout.includes("waiting"));
    if (how !== "connected") await server.stop();
    await server.keyring.revoke({ id, by: "ada" });
    if (how !== "connected") await server.restart();
    assert.match((await done).stdout, /^waiting\nTrue .*was revoked/);
    await until("its end is recorded", async () => (await server.ledger.runs({}))[0].state === "halted");
  });
}
