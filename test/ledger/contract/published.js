import assert from "node:assert/strict";
import { verify } from "../../support/internals.js";
import { by } from "./world.js";

const publish = (world, name, policy, more) =>
  world.operator.publish({ name, text: JSON.stringify(policy), by, ...more });
const mandate = (world, name, policy, mandatory = "all") =>
  world.operator.mandate({ name, text: JSON.stringify(policy), mandatory, by });
const assign = (world, post, ...policies) =>
  world.operator.assign({ ...post, policies: policies.map((it) => (it.policy ? it : { policy: it })), by });
async function push(world, name, policy, post = {}) {
  await publish(world, name, policy);
  await assign(world, post, name);
}
const support = { agent: "support" };

export default {
  async "a rule that is pushed in the middle of a run holds at the next action, and so does the way back"(world) {
    const run = await world.start();
    assert.equal(await world.call(run, "refund", { cents: 900 }), "ran");
    await push(world, "cap", { rules: [{ deny: "refund", id: "large", when: "args.cents > 500" }] }, support);
    assert.equal(await world.call(run, "refund", { cents: 900 }), "deny rule");
    assert.equal(world.last.error.rule, "cap/large");
    assert.equal(await world.call(run, "refund", { cents: 400 }), "ran");
    await publish(world, "cap", { rules: [{ deny: "refund" }] });
    assert.equal(await world.call(run, "refund", { cents: 400 }), "deny rule");
    assert.equal(await world.call(await world.start({ agent: "other" }), "refund", { cents: 1 }), "ran");
    await assign(world, support, { policy: "cap", version: 1 });
    assert.equal(await world.call(run, "refund", { cents: 300 }), "ran");
    await assign(world, support);
    assert.equal(await world.call(run, "refund", { cents: 900 }), "ran");
    assert.equal((await world.operator.runs({ id: run.id }))[0].steps, 6);
    assert.deepEqual((await verify(world.operator, {})).faults, []);
  },

  async "a call that was admitted early stands until a latch, a grant or a policy comes between"(world) {
    const run = await world.start();
    const admit = async (name) => (await run.admit({ scope: "tool", name, args: {} })).ticket;
    const [refund, mail] = [await admit("refund"), await admit("mail")];
    await world.operator.revoke({ ...support, tools: ["mail"], by });
    assert.deepEqual([await run.recheck(refund), await run.recheck(mail)], [true, false]);
    await push(world, "cap", { rules: [{ deny: "wipe" }] }, support);
    const later = await admit("refund");
    assert.deepEqual([await run.recheck(refund), await run.recheck(later)], [false, true]);
    await world.operator.latch({ target: `run:${run.id}`, level: "pause", by });
    assert.equal(await run.recheck(later), false);
  },

  async "a call must pass every policy's allow rules, and a published allow grants nothing"(world) {
    await publish(world, "list", { rules: [{ allow: ["a", "c", "d"] }] });
    await publish(world, "limit", { rules: [{ deny: "d" }] });
    await assign(world, {}, "list", "limit");
    const run = await world.start({ rules: [{ allow: ["a", "b", "d"] }] });
    const rules = [];
    for (const name of "abcd") rules.push((await world.call(run, name)) === "ran" || world.last.error.rule);
    assert.deepEqual(rules, [true, "list/default-deny", "default-deny", "limit/deny-d"]);
  },

  async "an assignment reaches only its node, scopes and names, and can leave out what is assigned above"(world) {
    await publish(world, "none", { rules: [{ deny: "*", scope: ["tool", "node"] }] });
    await publish(world, "one", { budgets: [{ calls: 1, then: "deny" }] });
    await assign(world, {}, { policy: "none", scopes: ["tool"], names: ["send_*"] });
    await assign(world, { ...support, node: "pay", without: ["none"] }, "one");
    await assign(world, { ...support, node: "shut" }, "none");
    const run = await world.start();
    assert.equal(await world.act(run, { name: "send_mail", node: "plan" }), "deny rule");
    assert.equal(await world.act(run, { scope: "node", name: "send_mail" }), "ran");
    assert.equal(await world.act(run, { scope: "node", name: "shut" }), "deny rule");
    assert.equal(await world.act(run, { name: "read", node: "plan" }), "ran");
    assert.equal(await world.act(run, { name: "send_mail", node: "pay" }), "ran");
    assert.equal(await world.act(run, { name: "read", node: "pay" }), "deny budget");
    assert.equal(await world.act(run, { name: "read", node: "plan" }), "ran");
    await assign(world, { ...support, without: ["none"] });
    assert.equal(await world.act(run, { name: "send_mail", node: "plan" }), "ran");
  },

  async "a published budget is one total for the fleet, and neither a local twin nor a new version empties it"(world) {
    const capped = (calls) => ({ budgets: [{ id: "cap", calls, per: "all", then: "deny" }] });
    const parent = await world.start({ budgets: [{ id: "fleet/cap", calls: 99, per: "agent" }] });
    await push(world, "fleet", capped(2));
    const child = await world.start({}, { parent });
    const other = await world.start({ agent: "other" }, { process: 1 });
    assert.equal(await world.call(child, "a"), "ran");
    assert.equal(await world.call(other, "a"), "ran");
    assert.equal(await world.call(parent, "a"), "deny budget");
    await publish(world, "fleet", capped(3));
    assert.equal(await world.call(parent, "a"), "ran");
    assert.equal(await world.call(other, "a"), "deny budget");
  },

  async "a time budget that is published holds a run that takes no action"(world) {
    const { ledger, id } = await world.start();
    await push(world, "clock", { budgets: [{ time: "1m", per: "run" }] });
    const latchAfter = async (ms) => {
      world.clock.advance(ms);
      return (await ledger.pulse({ pulses: [{ run: id, charges: [] }] }))[0].latch?.rule;
    };
    assert.deepEqual([await latchAfter(30_000), await latchAfter(31_000)], [undefined, "clock/time-per-run"]);
  },

  async "a time budget that is published is not charged the time for which a run was idle before it"(world) {
    const run = await world.start();
    world.clock.advance(3_600_000);
    await run.ledger.pulse({ pulses: [{ run: run.id, charges: [] }] });
    await push(world, "clock", { budgets: [{ id: "time", time: "1m", per: "all" }] });
    world.clock.advance(1000);
    assert.deepEqual([await world.call(run, "a"), (await world.total("clock/time")).spent], ["ran", 1000]);
  },

  async "a claim cannot skip a published policy or its budget"(world) {
    await push(world, "fleet", { budgets: [{ id: "cap", calls: 1, then: "deny" }] });
    const { ledger, id, policy } = await world.start();
    const claim = { run: id, policy: policy.version, scope: "tool", name: "a", fingerprint: "f", charges: [] };
    const admit = (more) => ledger.admit({ ...claim, verdict: { kind: "allow" }, ...more });
    const { kind, renewal } = await admit();
    assert.equal(kind, "outdated");
    const published = { stamp: renewal.published.stamp, objections: [] };
    assert.equal((await admit({ published })).kind, "deny");
    const free = (group) => ({ published, charges: [{ budget: 0, group, amount: 0 }] });
    assert.deepEqual([(await admit(free("x"))).kind, (await admit(free("y"))).kind], ["allow", "deny"]);
  },

  async "a mandatory policy holds under mode: observe and loops: off, where an assigned one is only recorded"(world) {
    await push(world, "soft", { rules: [{ deny: "soft" }] });
    await mandate(world, "hard", {
      rules: [{ deny: "hard" }, { halt: "wipe" }],
      budgets: [{ calls: 1, tools: "pay", then: "deny" }],
      effects: ["mail"],
      loops: "on",
      children: { depth: 0 },
    });
    const lax = { mode: "observe", rules: [], loops: "off", effects: [{ tool: "mail", key: "args.n" }] };
    const run = await world.start(lax, { thread: "t" });
    const seen = [];
    for (const name of ["soft", "hard", "pay", "pay", "mail", "mail", "wipe"]) seen.push(await world.call(run, name));
    assert.deepEqual(seen, ["ran", "deny rule", "ran", "deny budget", "ran", "repeat", "halt rule"]);
    assert.equal(await world.call(await world.start(lax, { thread: "t" }), "read"), "halt rule");

    const looping = await world.start(lax);
    await assert.rejects(world.start(lax, { parent: looping }), { cause: "children" });
    let last = "ran";
    for (let turn = 0; turn < 40 && last === "ran"; turn++) last = await world.call(looping, "poll");
    assert.equal(last, "halt loop");
  },

  async "no assignment and no local price loosens a mandatory policy"(world) {
    await push(world, "hard", { rules: [{ deny: "nothing" }] }, support);
    await assign(world, support, { policy: "hard", version: 1, names: ["x"] });
    const prices = { own: { input: 1000, output: 1000 } };
    await mandate(world, "hard", { rules: [{ deny: "a" }], budgets: [{ usd: 0.5, then: "deny" }], prices });
    await assert.rejects(assign(world, { ...support, without: ["hard"] }), /mandatory/);
    await assert.rejects(assign(world, {}, { policy: "hard", version: 1 }), /mandatory/);
    await assert.rejects(publish(world, "hard", {}), /mandatory/);
    const run = await world.start({ prices: { own: { input: 0, output: 0 } } });
    assert.equal(await world.call(run, "a"), "deny rule");
    const estimate = { inputTokens: 1000, outputTokens: 0 };
    assert.equal(await world.act(run, { scope: "model", name: "own", estimate }), "deny budget");
    await world.operator.mandate({ name: "hard", mandatory: "agent:other", by });
    assert.equal(await world.call(run, "a"), "ran");
  },

  async "a published policy that only observes refuses nothing, and does not turn loop detection on"(world) {
    await publish(world, "trial", { mode: "observe", rules: [{ deny: "a" }], budgets: [{ calls: 0 }] });
    await publish(world, "quiet", { rules: [{ deny: "b" }] });
    await assign(world, {}, "trial", "quiet");
    const run = await world.start();
    for (let turn = 0; turn < 12; turn++) assert.equal(await world.call(run, "a"), "ran");
    const [record] = await world.operator.records({ target: `run:${run.id}`, refused: true, limit: 1 });
    assert.equal(record.observed, true);
  },

  async "a published rule can ask the app's predicates, which are listed, and can mask a result"(world) {
    const rules = [{ allow: "refund", predicate: "small@2" }, { mask: "read" }];
    await push(world, "checks", { rules, budgets: [{ calls: 9 }] });
    const small = { version: 2, description: "Under $5", check: ({ args }) => args.cents < 500 };
    const run = await world.start({}, { predicates: { small } });
    assert.equal(await world.call(run, "refund", { cents: 100 }), "ran");
    assert.equal(await world.call(run, "refund", { cents: 900 }), "deny rule");
    assert.doesNotMatch(await run.perform({ scope: "tool", name: "read" }, () => "ask ada@example.com"), /ada@/);
    assert.equal(await world.call(await world.start(), "refund", { cents: 100 }), "deny unavailable");
    const [{ seen, ...listed }] = await world.operator.predicates({ agent: "support" });
    assert.deepEqual(listed, { agent: "support", name: "small", version: "2", description: "Under $5" });
  },

  async "of two editors who began from one version, one is told, and a broken policy is never stored"(world) {
    await publish(world, "p", {}, { base: 0, group: "money" });
    const edits = ["a", "b"].map((deny) => publish(world, "p", { rules: [{ deny }] }, { base: 1, by: deny }));
    const lost = (await Promise.allSettled(edits)).filter(({ reason }) => reason);
    assert.equal(lost.length, 1);
    assert.match(lost[0].reason.message, /is at version 2/);
    await assert.rejects(publish(world, "p", { rules: [{ alow: "a" }] }), /p:1: /);
    const [{ version, group }] = await world.operator.policies({});
    assert.deepEqual([version, group], [2, "money"]);
    assert.equal((await world.operator.policyVersions({ name: "p", before: 2 }))[0].text, "{}");
    await assign(world, { base: 0 }, "p");
    await assert.rejects(assign(world, { base: 0 }), /is at revision 1/);
    assert.deepEqual([(await world.events("publish")).length, (await world.events("assign")).length], [2, 1]);
  },
};
