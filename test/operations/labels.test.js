import assert from "node:assert/strict";
import { once } from "node:events";
import { join } from "node:path";
import { test } from "node:test";
import { policyOf, worldOn } from "../ledger/contract/world.js";
import { openDatabase } from "../support/internals.js";
import { testServer } from "../support/server.js";
import { until } from "../support/until.js";
import { memoryCord, tryTool, workplace } from "../support/workplace.js";

const CUSTOMER = "Åsa & Co: a=b";
const TARGET = `label:customer=${CUSTOMER}`;
const pay = async (cord, customer, more) => {
  const outcome = await tryTool(cord, { labels: { customer, ...more } }, "pay");
  return outcome.cause ?? outcome;
};

test("a label's stop on a locked ledger aborts a call in flight, and holds once the lock is freed", async (t) => {
  const place = workplace(t);
  const cord = await place.open();
  let signal;
  const flying = cord
    .run({ labels: { customer: CUSTOMER } }, (run) =>
      run.tool("wait", {}, () => {
        signal = run.signal;
        return once(signal, "abort");
      }),
    )
    .catch((error) => error);
  await until("the call has begun", () => signal);
  const database = openDatabase(join(place.env.KILLCORD_HOME, "ledger.db"));
  t.after(() => database.close());
  database.exec("PRAGMA busy_timeout = 30000; BEGIN IMMEDIATE");
  const { reached, unrecorded } = await place.ok("stop", TARGET, "--json");
  assert.deepEqual([reached.length, /locked/.test(unrecorded)], [1, true]);
  // The poll that hears of the stop keeps no process alive, so awaiting the signal alone could end this one.
  await until("the call is aborted", () => signal.aborted);
  database.exec("ROLLBACK");
  assert.equal((await flying).target, TARGET);
  assert.deepEqual([await pay(cord, CUSTOMER), await pay(cord, "other")], ["operator", "ran"]);

  const status = await place.cli("status", TARGET);
  assert.ok(status.stderr.includes(`killcord reset '${TARGET}'`), status.stderr);
  assert.doesNotMatch(status.stdout, /completed/);
  await place.ok("reset", TARGET, "--yes");
  const revoked = await place.cli("revoke", TARGET, "pay", "--agent", "support");
  assert.ok(revoked.stderr.includes(`killcord grant '${TARGET}' --agent support pay`), revoked.stderr);
  assert.deepEqual([await pay(cord, CUSTOMER), await pay(cord, "other")], ["grant", "ran"]);
  await place.ok("grant", TARGET, "pay");
  assert.equal(await pay(cord, CUSTOMER), "ran");
});

test("the API takes a label wherever it takes a target, and a log has its own customer's acts alone", async (t) => {
  const cord = await memoryCord(t);
  await tryTool(cord, { thread: "t", labels: { customer: CUSTOMER } }, "pay");
  await pay(cord, "other");
  for (const target of [TARGET, "label:customer=other"]) {
    await cord.stop(target);
    await cord.revoke(target, "pay");
  }
  const acts = async (target) =>
    (await cord.log(target)).filter(({ kind }) => kind === "event").map((event) => `${event.type} ${event.target}`);
  assert.deepEqual(await acts(TARGET), [`stop ${TARGET}`, `revoke ${TARGET}`]);
  await tryTool(cord, { thread: "t", labels: { customer: CUSTOMER } }, "pay");
  assert.deepEqual(await acts("thread:t"), [`stop ${TARGET}`, `revoke ${TARGET}`]);
  const { holds } = await cord.reset(TARGET);
  assert.deepEqual([holds.latches, holds.grants.map(({ target }) => target)], [[], [TARGET]]);
  assert.equal((await cord.stop("label:customer=nobody")).known, false);
  for (const typed of ["label:", "label:customer", "label:customer=", "label:=acme"]) {
    await assert.rejects(cord.stop(typed), /needs a key and a value/);
    await assert.rejects(cord.revoke(typed), /needs a key and a value/);
  }
});

test("an agent's key stops and revokes a label for that agent alone, and hears only of its own labels", async (t) => {
  const server = await testServer(t);
  const connect = (agent) => server.connect(`agent:${agent}`);
  const { start, call, stop } = await worldOn(t, () => ({ operator: server.ledger, connect }));
  const runOf = (agent) => start(policyOf({ agent }), { labels: { customer: CUSTOMER } });
  const asSupport = async (name, body) =>
    (await server.request("agent:support", "POST", `ledger/${name}`, body)).status;
  const both = async () => [await call(await runOf("support"), "pay"), await call(await runOf("billing"), "pay")];

  assert.equal(await asSupport("revoke", { target: TARGET, tools: [] }), 200);
  assert.deepEqual(await both(), ["deny grant", "ran"]);
  assert.equal(await asSupport("latch", { target: TARGET, level: "stop" }), 200);
  for (const name of ["latch", "revoke"]) {
    assert.equal(await asSupport(name, { target: TARGET, agent: "billing", level: "stop", tools: [] }), 403);
  }
  assert.equal(await asSupport("reset", { target: TARGET }), 403);
  assert.deepEqual(await both(), ["halt operator", "ran"]);
  const listed = await server.ok("agent:billing", "POST", "ledger/runs", { target: TARGET });
  assert.deepEqual([...new Set(listed.map(({ agent }) => agent))], ["billing"]);

  await stop("label:customer=secret");
  await server.ledger.revoke({ target: "label:customer=secret", tools: [], by: "ada" });
  for (const [name, body] of [
    ["events", { after: 0 }],
    ["latches", {}],
    ["grants", {}],
  ]) {
    assert.doesNotMatch(JSON.stringify(await server.ok("agent:billing", "POST", `ledger/${name}`, body)), /secret/);
  }
  const query = new URLSearchParams({ target: TARGET.normalize("NFD") });
  assert.equal((await server.ok("viewer", "GET", `runs?${query}`)).items.length, 4);
});

test("each plan's budget has a total of its own, which a new limit keeps and a top-up raises", async (t) => {
  const place = workplace(t);
  const budget = (calls, when) => ({ calls, when, per: "agent", by: "labels.customer" });
  const plans = (free, when) => ({ budgets: [budget(free, when), budget(9, 'labels.plan != "free"')] });
  const free = { plan: "free" };
  const before = await place.open(plans(1, 'labels.plan == "free"'));
  for (const customer of ["acme", "other"]) assert.equal(await pay(before, customer, free), "ran");
  const cord = await place.open(plans(2, "labels.plan=='free'"));
  assert.deepEqual([await pay(cord, "acme", free), await pay(cord, "acme", free)], ["ran", "budget"]);

  const [total, ...others] = (await cord.status("label:customer=acme")).budgets;
  assert.match(total.budget, /^calls-per-agent-by-labels\.customer-when-labels\.plan_free\.\w+$/);
  assert.deepEqual(others, []);
  await cord.topup(total.budget, 1, { for: "label:customer=acme" });
  assert.equal(await pay(cord, "acme", free), "ran");
});

test("a budget's condition that cannot work is refused when the policy loads", async (t) => {
  for (const [budget, message] of [
    [{ calls: 1, when: 'labels.plan == "free"', then: "revoke" }, /cannot be revoke/],
    [{ calls: 1, when: "result.ok" }, /Only a rule can read result/],
    [{ time: "1m", when: "args.slow" }, /cannot use args/],
    [{ calls: 1, when: "1 + 1" }, /when/],
  ]) {
    await assert.rejects(memoryCord(t, { budgets: [budget] }), message);
  }
});

test("a kill of a label ends that customer's own command, and spares a server that has other customers", async (t) => {
  const place = workplace(t);
  place.write("killcord.yaml", policyOf({}));
  place.write(
    "agent.mjs",
    `import { setTimeout as sleep } from "node:timers/promises";
    import { Killcord } from "killcord";
    const cord = await Killcord.open({ policy: "killcord.yaml" });
    for (const customer of process.argv.slice(2)) cord.run({ labels: { customer } }, () => sleep(90_000)).catch(() => {});
    await sleep(90_000);`,
  );
  const supervise = (...customers) =>
    place.cli("run", "--no-snapshot", "--", process.execPath, "agent.mjs", ...customers);
  const [own, shared] = [supervise("acme"), supervise("acme", "other")];
  const cord = await place.open();
  const live = async (customer) => (await cord.status(`label:customer=${customer}`)).runs;
  await until("all have started", async () => (await live("acme")).length + (await live("other")).length === 3);

  const { trees, spared } = await cord.kill("label:customer=acme", { grace: "1s" });
  assert.deepEqual([trees.length, spared.length, (await own).code], [1, 1, 3]);
  assert.match(spared[0].why, /also serves runs without the label/);
  const [other] = await live("other");
  assert.deepEqual((await cord.status(`run:${other.id}`)).latches, []);
  assert.equal((await cord.kill("all", { grace: "1s" })).trees.length, 1);
  await shared;
});
