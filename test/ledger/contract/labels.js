import assert from "node:assert/strict";
import { until } from "../../support/until.js";
import { by } from "./world.js";

const ACME = "label:customer=acme";
const of = (customer, more) => ({ labels: { customer }, ...more });
const ids = (runs) => runs.map(({ id }) => id).sort();

const plans = () => [
  { calls: 1, per: "agent", by: "labels.customer", when: 'labels.plan == "free"' },
  { calls: 3, per: "agent", by: "labels.customer", when: 'labels.plan == "pro"' },
];

export default {
  async "a label's stop aborts its runs and their children, holds later ones, and spares the rest"(world) {
    const { start, call, stop, reset, operator, ran } = world;
    const acme = await start({}, of("acme"));
    const child = await start({}, { parent: acme.id, process: 1 });
    const renamed = await start({}, of("other", { parent: acme.id }));
    const billing = await start({ agent: "billing" }, of("acme"));
    const parent = await start({});
    const below = await start({}, of("acme", { parent: parent.id }));
    const spared = [parent, await start({}, of("Acme")), await start({}, { labels: { user: "acme" } })];
    const held = [acme, child, renamed, billing, below];

    assert.deepEqual(ids((await stop(ACME)).reached), ids(held));
    await until("their calls are aborted", () => held.every((run) => run.signal.aborted));
    assert.deepEqual(ids(await operator.unconfirmed({ target: ACME })), ids(held));
    assert.deepEqual(ids(await operator.runs({ target: ACME })), ids(held));
    assert.equal(await call(await start({}, of("acme")), "a"), "halt operator");
    assert.deepEqual([world.last.target, ran], [ACME, []]);
    for (const run of spared) assert.equal(await call(run, "a"), "ran");

    await reset("agent:support");
    assert.equal(await call(await start({}, of("acme")), "a"), "halt operator");
    await reset(ACME);
    assert.equal(await call(await start({}, of("acme")), "a"), "ran");
  },

  async "a label's value may be any text, a number or a boolean"({ start, call, stop, operator }) {
    const cases = [
      ["a=b:c d", "a=b:c d"],
      ["100%_'\"\\\n", "100%_'\"\\\n"],
      ["Jose\u0301 株式会社 🙂", "Jos\u00e9 株式会社 🙂"],
      ["nul\0 \ud800", "nul\ufffd \ufffd"],
      ["語".repeat(512), "語".repeat(512)],
      [42, "42"],
      [1.5, "1.5"],
      [9007199254740993n, "9007199254740993"],
      [true, "true"],
    ];
    const bystander = await start({}, of(9007199254740992));
    for (const [value, typed] of cases) {
      const [run, target] = [await start({}, of(value)), `label:customer=${typed}`];
      assert.deepEqual(ids((await stop(target)).reached), [run.id], typed);
      assert.deepEqual(ids(await operator.runs({ target })), [run.id], typed);
      assert.equal(await call(run, "a"), "halt operator", typed);
    }
    assert.equal(await call(bystander, "a"), "ran");
  },

  async "a run escapes its label's stop neither by being joined nor by having many labels"({ start, call, stop }) {
    const many = Object.fromEntries(Array.from({ length: 63 }, (_, n) => [`key${n}`, n]));
    const first = await start({}, { labels: { ...many, customer: "acme" } });
    await first.end("completed");
    const unlabelled = await start({});
    await stop(ACME);
    assert.equal(await call(await start({}, { id: first.id }), "a"), "halt operator");
    assert.equal(await call(await start({}, of("acme", { id: unlabelled.id })), "a"), "halt operator");
  },

  async "a label's pause holds an action until the reset"({ start, call, stop, reset, ran }) {
    const run = await start({}, of("acme"));
    await stop(ACME, "pause");
    const calling = call(run, "a");
    await until("it waits", () => run.status.waiting);
    assert.deepEqual(ran, []);
    await reset(ACME);
    assert.equal(await calling, "ran");
  },

  async "a label's latch can be one agent's, whose reset leaves the latch for every agent"(world) {
    const { start, call, stop, operator } = world;
    const both = async () => [
      await call(await start({}, of("acme")), "a"),
      await call(await start({ agent: "billing" }, of("acme")), "a"),
    ];
    await operator.latch({ target: ACME, agent: "support", level: "stop", by });
    assert.deepEqual(await both(), ["halt operator", "ran"]);
    await stop(ACME);
    await operator.reset({ target: ACME, agent: "support", by });
    assert.deepEqual(await both(), ["halt operator", "halt operator"]);
  },

  async "a label's kill ends a supervised command only if that has served no other run"({ start, stop }) {
    const [own, shared] = [await start({}, { door: "supervisor" }), await start({}, { door: "supervisor" })];
    for (const { id } of [own, shared]) await start({}, of("acme", { parent: id }));
    await (await start({}, of("other", { parent: shared.id }))).end("completed");
    const { latches } = await stop(ACME, "kill");
    assert.deepEqual(
      latches.map(({ target }) => target),
      [ACME, `run:${own.id}`],
    );
  },

  async "a tool that is revoked from a label is refused to its runs alone, until the label's grant"(world) {
    const { start, call, operator, clock, events } = world;
    const [acme, other] = [await start({}, of("acme")), await start({}, of("other"))];
    const child = await start({}, of("other", { parent: acme.id }));
    await operator.revoke({ target: ACME, tools: ["pay*"], by });
    await operator.grant({ agent: "support", tools: [], by });
    const tried = [await call(acme, "pay"), await call(child, "pay"), await call(acme, "a"), await call(other, "pay")];
    assert.deepEqual(tried, ["deny grant", "deny grant", "ran", "ran"]);
    assert.equal((await events("revoke"))[0].target, ACME);

    await operator.grant({ target: ACME, tools: ["pay*"], expires: 1000, by });
    assert.equal(await call(acme, "pay"), "ran");
    clock.advance(1000);
    assert.equal(await call(acme, "pay"), "deny grant");
    await operator.revoke({ agent: "support", tools: ["pay"], by });
    await operator.grant({ target: ACME, tools: [], by });
    assert.equal(await call(acme, "pay"), "deny grant");
    await assert.rejects(operator.revoke({ agent: ACME, tools: [], by }), /a label as "target"/);
  },

  async "a label's lists have what bears on its runs, and nothing of another customer's"(world) {
    const { start, call, stop, operator } = world;
    const keys = { budgets: [{ id: "each", calls: 9, per: "agent", by: "labels.customer" }] };
    const [acme, other] = [await start(keys, of("acme", { thread: "a" })), await start(keys, of("b", { thread: "b" }))];
    for (const run of [acme, other]) await call(run, "a");
    await start({ agent: "billing" });
    for (const target of [ACME, "label:customer=b", "thread:a", "thread:b", "agent:billing"]) await stop(target);
    for (const target of [ACME, "label:customer=b"]) await operator.revoke({ target, tools: [], by });
    const list = async (name, target, field = "target") =>
      [...new Set((await operator[name]({ target })).map((entry) => entry[field]))].sort();

    assert.deepEqual(await list("latches", ACME), [ACME, "thread:a"]);
    assert.deepEqual(await list("latches", "thread:a"), [ACME, "thread:a"]);
    assert.deepEqual(await list("latches", "agent:billing"), ["agent:billing"]);
    for (const target of [ACME, "thread:a", `run:${acme.id}`]) assert.deepEqual(await list("grants", target), [ACME]);
    assert.deepEqual(await list("grants", "agent:billing"), []);
    assert.deepEqual(await list("totals", ACME, "group"), ["acme"]);
    assert.deepEqual(await list("records", ACME, "run"), [acme.id]);
    assert.equal((await operator.verify({ target: ACME })).runs, 1);
  },

  async "a label's stop alerts only the agents that have had such a run"({ start, stop }) {
    const runs = [await start({}, of("acme")), await start({ agent: "billing" }, of("other"))];
    for (const { ledger, agent } of runs) await ledger.enlist({ agent, sink: agent, on: ["stop"] });
    await stop(ACME);
    const sent = await Promise.all(runs.map(({ ledger, agent }) => ledger.collect({ agent, sink: agent, limit: 9 })));
    assert.deepEqual([sent[0].letters.length, sent[1].letters.length], [1, 0]);
  },

  async "a reset of a label clears its runs' loop windows alone"({ start, call, reset }) {
    const runs = [await start({ loops: {} }, of("acme")), await start({ loops: {} }, of("other"))];
    for (const run of runs) for (let i = 0; i < 4; i++) await call(run, "look");
    await reset(ACME);
    for (const run of runs) await call(run, "look");
    assert.deepEqual([await call(runs[0], "look"), await call(runs[1], "look")], ["ran", "halt loop"]);
  },

  async "a budget counts only the actions that meet its condition, also when it is published"(world) {
    const { start, call, operator } = world;
    const callsOf = async (keys, labels) => {
      const run = await start(keys, { labels });
      let calls = 0;
      while (calls < 5 && (await call(run, "a")) === "ran") calls++;
      return calls;
    };
    const check = async (keys, customer) => {
      const counts = [];
      for (const plan of ["free", "pro", "free", "other"]) counts.push(await callsOf(keys, { customer, plan }));
      assert.deepEqual(counts, [1, 3, 0, 5]);
      assert.equal(await callsOf(keys, { customer }), 0);
      assert.match(world.last.error.message, /condition of the budget .* cannot be checked: .*labels\.plan/);
    };
    await check({ budgets: plans() }, "acme");
    await operator.publish({ name: "plans", text: JSON.stringify({ version: 1, budgets: plans() }), by });
    await operator.assign({ agent: "support", policies: [{ policy: "plans" }], by });
    await check({}, "other");
  },

  async "adding, editing or removing a budget's condition refills nothing, also when it is published"(world) {
    const { start, call, operator } = world;
    const on = (calls, ...plans) => ({
      ...{ calls, per: "agent", then: "deny" },
      ...(plans.length > 0 && { when: `labels.plan in ${JSON.stringify(plans)}` }),
    });
    // Each deploy's budgets, a plan, and whether one more call of that plan runs.
    const deploys = [
      [[on(1)], "free", true],
      [[on(1, "free")], "free", false],
      [[on(1, "free"), on(2, "pro")], "pro", true],
      [[on(2, "pro", "team"), on(1, "free", "trial")], "team", true],
      [[on(2, "pro", "team"), on(1, "free", "trial")], "trial", false],
      [[on(1, "free"), on(2, "pro")], "pro", false],
      [[on(1, "free"), on(3, "pro", "max")], "max", true],
      [[on(1, "free"), on(3, "pro", "max"), on(2, "new")], "new", true],
      [[on(3)], "free", false],
    ];
    async function publish(budgets) {
      await operator.publish({ name: "plans", text: JSON.stringify({ budgets }), by });
      if ((await operator.assignments({})).length === 0)
        await operator.assign({ agent: "support", policies: [{ policy: "plans" }], by });
      return {};
    }
    for (const deploy of [(budgets) => ({ budgets }), publish]) {
      for (const [budgets, plan, runs] of deploys) {
        const answer = await call(await start(await deploy(budgets), { labels: { plan } }), "a");
        assert.equal(answer, runs ? "ran" : "deny budget", JSON.stringify(budgets));
      }
    }
    assert.equal((await world.total("calls-per-agent")).spent, 3);
  },

  async "a child's time counts under a condition that its parent does not meet"({ start, call, clock, total }) {
    const keys = { budgets: [{ id: "free", time: "10s", per: "agent", when: 'labels.plan == "free"' }] };
    const parent = await start(keys, { labels: { plan: "pro" } });
    const child = await start(keys, { labels: { plan: "free" }, parent: parent.id });
    clock.advance(11_000);
    assert.deepEqual([await call(parent, "a"), await call(child, "a")], ["ran", "halt budget"]);
    assert.equal((await total("free")).spent, 11_000);
  },
};
