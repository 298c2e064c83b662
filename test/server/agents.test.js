import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { test } from "node:test";
import { policyOf, worldOn } from "../ledger/contract/world.js";
import { httpLedger, openGate } from "../support/internals.js";
import { ask, testServer } from "../support/server.js";
import { until } from "../support/until.js";

/** Agents on a server. With a `network`, they reach it through a proxy whose `drops(name)` loses requests or answers. */
async function fleet(t, network) {
  let server;
  const world = await worldOn(t, async (t, clock) => {
    server = await testServer(t, { clock });
    const url = network ? await proxyTo(t, server.url, network) : server.url;
    async function connect(agent) {
      const ledger = await httpLedger({ KILLCORD_URL: url, KILLCORD_KEY: await server.keyOf(`agent:${agent}`) });
      t.after(() => ledger.close());
      return ledger;
    }
    return { operator: await server.connect("operator"), connect };
  });
  const streams = async () => Number(/"signals"\} (\d+)/.exec(await server.ok("viewer", "GET", "metrics"))[1]);
  return { ...world, server, connected: (count) => until("they listen", async () => (await streams()) === count) };
}

async function proxyTo(t, url, network) {
  const proxy = createServer((incoming, response) => {
    const { method, headers } = incoming;
    const lost = network.drops(incoming.url.split("/").at(-1));
    if (lost === "request") return response.writeHead(502).end();
    if (Number(headers["content-length"]) > network.largest) return response.writeHead(413).end();
    // A status that is not tried again stands for an answer that was lost at every try.
    const lose = () => (lost === "for good" ? response.writeHead(500).end() : response.destroy());
    const relay = (answer) => (lost ? lose() : answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
    const outgoing = request(url + incoming.url, { method, headers }, relay).on("error", () => response.destroy());
    response.on("close", () => outgoing.destroy());
    incoming.pipe(outgoing);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}`;
}

test("a key runs its own agent alone, and an operator's token runs none", async (t) => {
  const { server, start } = await fleet(t);
  const gateOf = async (who) => openGate({ policy: policyOf({}), ledger: await server.connect(who) });
  await assert.rejects(
    (await gateOf("agent:billing")).startRun({ door: "test" }),
    /acts for the agent "billing" alone/,
  );
  await assert.rejects((await gateOf("admin")).startRun({ door: "test" }), /needs an agent's key/);
  const { id } = await start({});
  await assert.rejects(start({ agent: "billing" }, { parent: id }), /"billing" has no run/);
  await assert.rejects(start({ agent: "billing" }, { id }), /another agent's/);
  assert.deepEqual(
    (await server.ledger.runs({})).map((run) => [run.id, run.agent]),
    [[id, "support"]],
  );
});

test("a client's own budget or effect for all agents is refused aloud, and charges nothing", async (t) => {
  const { server, start, call, ran } = await fleet(t);
  await assert.rejects(
    start({ budgets: [{ id: "fleet", calls: 5, per: "all" }] }),
    /"fleet" is `per: all`.*policy push/,
  );
  assert.equal(await call(await start({ effects: [{ tool: "send", per: "all" }] }), "send"), "deny unavailable");
  assert.deepEqual([ran, await server.ledger.totals({})], [[], []]);
});

test("an agent may stop itself, on the record, and can neither stop all nor carry on", async (t) => {
  const { server, start, call } = await fleet(t);
  const [run, other] = [await start({}, { thread: "t" }), await start({ agent: "billing" }, { thread: "t" })];
  await assert.rejects(run.ledger.latch({ target: "all", level: "stop" }), /only that agent/);
  await assert.rejects(run.ledger.latch({ target: "thread:t", level: "kill", order: { rollback: true } }), /operator/);
  await run.ledger.latch({ target: "thread:t", level: "kill", by: "ada", order: { grace: 1e9 } });
  await assert.rejects(run.ledger.reset({ target: "thread:t" }), /needs the role operator/);
  assert.deepEqual([await call(run, "a"), await call(other, "a")], ["halt operator", "ran"]);
  assert.deepEqual(
    (await server.ledger.latches({})).map(({ by, order }) => [by, order]),
    [["agent:support", undefined]],
  );
});

test("a request whose answer is lost is sent again, and charged once", async (t) => {
  let answers = 0;
  const { start, call, total, operator } = await fleet(t, {
    drops: (name) => name !== "signals" && answers++ % 2 === 0,
  });
  const run = await start({ budgets: [{ id: "calls", calls: 9 }], effects: ["send"] });
  assert.equal(await call(run, "send"), "ran");
  assert.deepEqual([(await total("calls")).spent, (await operator.records({})).length], [1, 3]);
});

for (const [how, lost] of Object.entries({ "is lost once": true, "never comes": "for good" })) {
  test(`an effect that is stopped while its admission's answer ${how} did not run, and is not charged`, async (t) => {
    let losing = true;
    const { start, total, operator, stop } = await fleet(t, { drops: (name) => name === "admit" && losing && lost });
    const run = await start({ budgets: [{ id: "calls", calls: 9 }], effects: ["send"] });
    const sending = assert.rejects(run.perform({ scope: "tool", name: "send", args: {} }, assert.fail), /Stopped/);
    await until("it is admitted", async () => (await operator.effects({})).length > 0);
    await stop("all");
    losing = lost === "for good";
    await sending;
    await run.close("halted");
    assert.deepEqual([(await operator.effects({}))[0].state, (await total("calls")).spent], ["not-run", 0]);
  });
}

test("an outcome that arrives again and again, its answers lost, counts once and is no loop", async (t) => {
  let lost = 0;
  const { start, act, call, operator } = await fleet(t, {
    drops: (name) => /settle|admit/.test(name) && lost > 0 && lost-- && "for good",
  });
  const run = await start({ loops: {}, rules: [{ allow: "*" }] });
  const { ticket } = await run.admit({ scope: "tool", name: "a", args: {} });
  lost = 7;
  await run.settle(ticket, { status: "ok", result: "same", usage: { inputTokens: 3, outputTokens: 4 } });
  for (let n = 0; lost > 0; n++) await act(run, { name: `b${n}`, args: {} });
  assert.equal(await call(run, "c"), "ran");
  const outcomes = (await operator.records({ name: "a" })).filter(({ kind }) => kind === "outcome");
  assert.deepEqual([outcomes.length, (await operator.runs({}))[0].tokens], [1, 7]);
});

test("a result too large for a proxy does not lock its run out, and its effect is done", async (t) => {
  const { start, call, operator } = await fleet(t, { drops: () => false, largest: 10_000 });
  const run = await start({ effects: ["send"] });
  assert.equal(await call(run, "send", {}, { outcome: { status: "ok", result: "x".repeat(20_000) } }), "ran");
  assert.deepEqual([await call(run, "read"), await call(run, "send")], ["ran", "repeat"]);
  assert.equal((await operator.effects({}))[0].state, "done");
});

test("a run that has been pruned leaves the others of its process alive, and able to hear a stop", async (t) => {
  const { start, stop } = await fleet(t);
  const { id, ledger } = await start({});
  await stop(`run:${id}`);
  const runs = ["pruned", id];
  const pulses = runs.map((run) => ({ run, charges: [] }));
  for (const standings of [await ledger.standing({ runs }), await ledger.pulse({ pulses })]) {
    assert.deepEqual(
      standings.map(({ run, latch }) => [run, latch.level]),
      [[id, "stop"]],
    );
  }
});

test("a second stop leaves the first standing, and is on the record", async (t) => {
  const { server } = await fleet(t);
  const stop = (who, more) => server.ok(who, "POST", "ledger/latch", { target: "all", level: "stop", ...more });
  await stop("operator:ada", { reason: "First." });
  await stop("operator:bob", { dryRun: true });
  assert.equal((await stop("operator:bob", { reason: "Second." })).latches[0].by, "ada");
  const acts = (await server.ok("viewer", "GET", "acts")).items.filter(({ target }) => target === "all");
  assert.deepEqual(
    acts.map(({ type, by, reason }) => `${type} ${by} ${reason}`),
    ["relatch bob Second.", "stop ada First."],
  );
});

test("an operator's act that is sent twice under one receipt happens once", async (t) => {
  const { server, start, call, total } = await fleet(t);
  await call(await start({ budgets: [{ id: "calls", calls: 9 }] }), "a");
  const topup = { total: (await total("calls")).id, amount: 1, receipt: "r1" };
  for (const who of ["operator", "operator", "admin"]) await server.ok(who, "POST", "ledger/topup", topup);
  assert.equal((await total("calls")).limit, 11);
});

test("an agent that loses its server for longer than it waits is refused, carries on when it returns, and hears a stop that it missed", async (t) => {
  const { server, start, call, ran, connected } = await fleet(t);
  const [run, stopped] = [await start({}), await start({})];
  await connected(1);
  await server.stop();
  t.mock.method(process, "emitWarning", () => {});
  assert.deepEqual([await call(run, "a", {}, { signal: AbortSignal.timeout(100) }), ran], ["deny unavailable", []]);
  await server.ledger.latch({ target: `run:${stopped.id}`, level: "stop", by: "ada" });
  await server.restart();
  await until("it hears", () => stopped.halted);
  assert.equal(await call(run, "a"), "ran");
});

test("a stop of an agent or of all comes in the signal itself, and halts no other run", async (t) => {
  const network = { drops: (name) => network.deaf && /standing|pulse/.test(name) && "request" };
  const { start, stop, reset, clock, call, connected } = await fleet(t, network);
  const [run, other] = [await start({}), await start({ agent: "billing" })];
  await connected(2);
  network.deaf = true;
  clock.advance(1);
  await stop("agent:support");
  await until("it hears", () => run.halted);
  await reset("agent:support");
  const later = await start({});
  assert.deepEqual([await call(other, "a"), await call(later, "a")], ["ran", "ran"]);
  clock.advance(1);
  await stop("all", "kill");
  await until("all hear", () => [run, other, later].every(({ status }) => status.latch?.level === "kill"));
});

test("a stop that is heard only after its reset spares the runs that began since", async (t) => {
  const { server, clock, stop, reset } = await fleet(t);
  const ledger = await server.connect("agent:support");
  const listeners = [];
  const slow = { ...ledger, subscribe: (listener) => listeners.push(listener) && (() => {}) };
  const gate = await openGate({ policy: policyOf({}), ledger: slow });
  const before = await gate.startRun({ door: "test" });
  clock.advance(1);
  const { latches } = await stop("all");
  await reset("all");
  const since = await gate.startRun({ door: "test" });
  for (const listener of listeners) listener(latches[0]);
  assert.deepEqual([before.signal.aborted, since.signal.aborted], [true, false]);
  await Promise.all([before.leave(), since.leave()]);
});

test("a supervisor hears that the run below it waits, which raises no event", async (t) => {
  const { start, stop, connected } = await fleet(t);
  const above = await start({}, { door: "supervisor" });
  const below = await start({}, { parent: above.id, process: 1 });
  await connected(2);
  await stop(`run:${below.id}`, "pause");
  const patience = new AbortController();
  await until("it is paused", () => below.status.waiting);
  const waiting = below.admit({ scope: "tool", name: "a", args: {} }, { signal: patience.signal });
  // Sooner than its heartbeat would tell it.
  await until("it hears", () => above.status.waiting, 9000);
  patience.abort();
  await waiting;
});

test("a revoked key can run nothing more, but for a day its runs still hear a kill", async (t) => {
  const { server, start, call, stop, clock, ran } = await fleet(t);
  const run = await start({});
  await server.ok("admin", "POST", "keys/support/revoke", {});
  assert.match(await call(run, "a"), /^(deny unavailable|halt operator)$/);
  assert.deepEqual(ran, []);
  await stop(`run:${run.id}`, "kill");
  await until("it hears", () => run.status.latch?.level === "kill");
  clock.advance(24 * 3_600_000);
  const asking = () => server.request("agent:support", "POST", "ledger/standing", { runs: [run.id] });
  await until("it is forgotten", async () => (await asking()).status === 401);
});

test("a rotated key works for its grace, and only hashes are stored", async (t) => {
  const { server, clock } = await fleet(t);
  const old = await server.ok("admin", "POST", "keys", { name: "billing", role: "agent", reason: "new service" });
  const next = await server.ok("admin", "POST", `keys/${old.id}/rotate`, { grace: 60_000 });
  const statuses = () =>
    Promise.all([old, next].map(async ({ key }) => (await ask(server.url, key, "GET", "session")).status));
  assert.deepEqual(await statuses(), [200, 200]);
  assert.match((await server.request("admin", "POST", "keys/billing/revoke", {})).body.error.message, /more than one/);
  clock.advance(60_000);
  await until("the old one ends", async () => (await statuses()).join() === "401,200");
  const rows = await server.store.transact("read", function* () {
    return [
      yield { op: "all", sql: "SELECT * FROM keys", values: [] },
      yield { op: "all", sql: "SELECT * FROM events", values: [] },
    ];
  });
  const kept = JSON.stringify([rows, await server.ok("admin", "GET", "keys")]);
  assert.deepEqual([kept.includes(old.id), kept.includes(old.key), kept.includes(next.key)], [true, false, false]);
});

test("an agent that prints its environment does not put its key where viewers can read it", async (t) => {
  const { server, start, call } = await fleet(t);
  const run = await start({ capture: true });
  const result = `KILLCORD_KEY=${await server.keyOf("agent:support")}\nLANG=C`;
  await call(run, "env", {}, { outcome: { status: "ok", result } });
  const { steps } = await server.ok("viewer", "GET", `runs/${run.id}/timeline?content=true`);
  assert.equal(steps[0].output.value, "KILLCORD_KEY=[redacted]\nLANG=C");
});
