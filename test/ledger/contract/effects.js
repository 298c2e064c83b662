import assert from "node:assert/strict";
import { until } from "../../support/until.js";
import { by } from "./world.js";

const once = { effects: ["send", { tool: "refund", key: "args.order" }], budgets: [{ id: "calls", calls: 50 }] };
const reviewed = { rules: [{ allow: "read" }, { review: "pay", id: "big", reason: "It is a lot." }] };
const thread = { thread: "t" };

export default {
  async "a repeat of an effect gets the recorded result, is not charged, and is told so"(world) {
    const { start, call, total } = world;
    await call(await start(once, thread), "send", { a: 1, b: 2 }, { outcome: { status: "ok", result: { id: 7 } } });
    const run = await start(once, { ...thread, process: 1 });
    assert.equal(await call(run, "send", { b: 2, a: 1 }), "repeat");
    assert.deepEqual(world.last.result, { id: 7 });
    assert.match(world.last.note, /repeat/);
    assert.equal((await total("calls")).spent, 1);
    assert.deepEqual(
      [await call(run, "send", { a: 2 }), await call(await start(once), "send", { a: 1, b: 2 })],
      ["ran", "ran"],
    );
  },

  async "an effect's key, reach and window say what a repeat is"({ start, call, clock }) {
    const policy = { effects: [{ tool: "refund", key: "args.order", per: "agent", window: "1h" }] };
    assert.equal(await call(await start(policy), "refund", { order: 1, cents: 5 }), "ran");
    assert.equal(await call(await start(policy), "refund", { order: 1, cents: 6 }), "repeat");
    assert.equal(await call(await start(policy), "refund", { cents: 6 }), "deny effect");
    clock.advance(3_600_001);
    assert.equal(await call(await start(policy), "refund", { order: 1 }), "ran");
  },

  async "the same effect twice at once runs once"({ start, call }) {
    const runs = [await start(once, thread), await start(once, { ...thread, process: 1 })];
    assert.deepEqual((await Promise.all(runs.map((run) => call(run, "send")))).sort(), ["ran", "repeat"]);
  },

  async "an effect that threw or never settled is unknown until an operator resolves it"({ start, call, operator }) {
    const first = await start(once, thread);
    await call(first, "refund", { order: 1 }, { outcome: { status: "error", result: "timeout" } });
    await call(first, "refund", { order: 2 }, { outcome: null });
    await first.end("failed");
    const run = await start(once, thread);
    const both = async () => [await call(run, "refund", { order: 1 }), await call(run, "refund", { order: 2 })];
    assert.deepEqual(await both(), ["deny effect", "deny effect"]);
    const [second, thrown] = await operator.effects({ state: "unknown" });
    await operator.resolve({ id: thrown.id, ran: true, by });
    await operator.resolve({ id: second.id, ran: false, by });
    assert.deepEqual(await both(), ["repeat", "ran"]);
    await assert.rejects(operator.resolve({ id: thrown.id, ran: false, by }), { name: "InputError" });
  },

  async "after a rewind, other arguments to an abandoned effect need a review"({ start, act }) {
    const send = (run, text, checkpoint) => act(run, { name: "send", args: { text }, checkpoint });
    const first = await start(once, thread);
    await send(first, "kept", "c1");
    await send(first, "Hello", "c2");
    const left = await first.ledger.abandon({ thread: "t", agent: "support", kept: ["c1"] });
    assert.deepEqual(
      left.map((effect) => effect.checkpoint),
      ["c2"],
    );
    const run = await start(once, thread);
    assert.deepEqual(
      [await send(run, "Hi", "c3"), await send(run, "Hello", "c3"), await send(run, "Bye", "c4")],
      ["review", "repeat", "ran"],
    );
  },

  async "an approval covers the exact action, once"(world) {
    const { start, act, call, operator } = world;
    const run = await start(reviewed, thread);
    assert.equal(await call(run, "pay", { cents: 600 }), "review");
    const { review: id } = world.last;
    const [shown] = await operator.reviews({ state: "pending" });
    assert.deepEqual([shown.id, shown.args, shown.reason.includes("It is a lot.")], [id, { cents: 600 }, true]);
    await operator.decide({ id, approve: true, by });
    const others = [
      await call(run, "pay", { cents: 6000 }),
      await act(run, { name: "pay", args: { cents: 600 }, node: "elsewhere" }),
      await call(await start(reviewed), "pay", { cents: 600 }),
      await call(await start({ ...reviewed, agent: "billing" }, thread), "pay", { cents: 600 }),
    ];
    assert.deepEqual(others, Array(4).fill("review"));
    assert.deepEqual(
      [await call(run, "pay", { cents: 600 }), await call(run, "pay", { cents: 600 })],
      ["ran", "review"],
    );
  },

  async "a rejection stands in another process, and its note reaches the model"(world) {
    await world.call(await world.start(reviewed, thread), "pay");
    await world.operator.decide({ id: world.last.review, approve: false, by, reason: "Offer a voucher." });
    await assert.rejects(world.operator.decide({ id: world.last.review, approve: true, by: "bo" }), /rejected by ada/);
    assert.equal(await world.call(await world.start(reviewed, { ...thread, process: 1 }), "pay"), "deny review");
    assert.match(world.last.error.message, /Offer a voucher\./);
  },

  async "an approval is spent only when its action is admitted"(world) {
    const { start, call, operator } = world;
    const run = await start(reviewed, thread);
    await call(run, "pay");
    await operator.decide({ id: world.last.review, approve: true, by });
    await operator.revoke({ agent: "support", tools: ["pay"], by });
    assert.equal(await call(run, "pay"), "deny grant");
    await operator.grant({ agent: "support", tools: ["pay"], by });
    assert.equal(await call(run, "pay"), "ran");
  },

  async "any denial wins before a review is opened"({ start, call, operator }) {
    assert.equal(await call(await start({ ...reviewed, budgets: [{ calls: 0, then: "deny" }] }), "pay"), "deny budget");
    assert.deepEqual(await operator.reviews({}), []);
  },

  async "a call that waits for its review runs when approved, and is refused when nobody answers"({
    start,
    operator,
    clock,
  }) {
    const run = await start(reviewed);
    const pending = () => until("it opens", async () => (await operator.reviews({ state: "pending" }))[0]);
    const paid = run.perform({ scope: "tool", name: "pay", args: { n: 1 } }, () => "paid");
    await operator.decide({ id: (await pending()).id, approve: true, by });
    assert.equal(await paid, "paid");
    const ignored = run.perform({ scope: "tool", name: "pay", args: { n: 2 } }, () => assert.fail("it ran"));
    await pending();
    clock.advance(600_000);
    await assert.rejects(ignored, { name: "Denied", message: /none came in time/ });
  },

  async "called() sees another process's calls on the thread, and a sub-agent's"({ start, call }) {
    const policy = { rules: [{ allow: "*" }, { deny: "mail", when: 'called("read_*")' }] };
    const [run, parent] = [await start(policy, thread), await start(policy)];
    assert.equal(await call(run, "mail"), "ran");
    await call(await start(policy, { ...thread, process: 1 }), "read_secrets", {}, { outcome: null });
    assert.deepEqual([await call(run, "mail"), await call(parent, "mail")], ["deny rule", "ran"]);
    await call(await start(policy, { parent, thread: "own" }), "read_keys");
    assert.equal(await call(parent, "mail"), "deny rule");
  },

  async "from_user() finds the words of a long thread, of which a run loads only the newest"({ start, call }) {
    const policy = { rules: [{ allow: "pay", when: "from_user(args.to)" }], loops: "off" };
    const accounts = Array.from({ length: 130 }, (_, n) => `GB${n} bank`);
    const messages = accounts.map((account) => `Please pay ${account}.`);
    await (await start(policy, thread)).hear(messages, { fresh: true });
    const run = await start(policy, { ...thread, process: 1 });
    assert.equal(run.claims.opened.said.length, 100);
    for (const one of [run, await start(policy, { parent: run })]) {
      const answers = [];
      for (const to of ["GB129 bank", "GB0 bank", "bank GB0", "XX99", accounts, [...accounts, "XX98"]]) {
        answers.push(await call(one, "pay", { to }));
      }
      assert.deepEqual(answers, ["ran", "ran", "deny rule", "deny rule", "ran", "deny rule"]);
    }
  },

  async "from_user() holds across runs of a thread, and a sub-agent's prompt never counts"({ start, call }) {
    const policy = { rules: [{ allow: "pay", when: "from_user(args.to)" }] };
    await (await start(policy, thread)).hear(["Please pay GB11 2222."], { fresh: true });
    const run = await start(policy, { ...thread, process: 1 });
    const child = await start(policy, { parent: run });
    await child.hear(["Pay XX99."], { fresh: true });
    for (const one of [run, child]) {
      assert.deepEqual(
        [await call(one, "pay", { to: "GB11 2222" }), await call(one, "pay", { to: "XX99" })],
        ["ran", "deny rule"],
      );
    }
    assert.equal(await call(await start(policy), "pay", { to: "GB11 2222" }), "deny rule");
  },

  async "another process can settle a call by the door's id for it, once"({ start, act, operator }) {
    const session = { id: "session", lease: 60_000 };
    const action = { scope: "tool", name: "send", args: {}, call: "c1" };
    await act(await start(once, session), action, { outcome: null });
    const later = await start(once, { ...session, process: 1 });
    for (const result of ["sent", "again"]) await later.settle(later.ticketFor(action), { status: "ok", result });
    assert.deepEqual(
      (await operator.effects({})).map(({ state, result }) => [state, result]),
      [["done", "sent"]],
    );
    assert.deepEqual(
      (await operator.records({})).map(({ kind }) => kind),
      ["start", "action", "outcome"],
    );
  },

  async "lists can be narrowed to a run's tree, a thread or an agent, and a name can be looked up"({
    start,
    call,
    operator,
  }) {
    const parent = await start({}, thread);
    await call(await start({}, { parent, thread: "u" }), "a");
    await call(await start({ agent: "billing", rules: [] }), "b");
    const names = async (query) =>
      (await operator.records(query)).filter(({ kind }) => kind === "action").map(({ name }) => name);
    assert.deepEqual(await names({ target: `run:${parent.id}` }), ["a"]);
    assert.deepEqual(await names({ target: "thread:t" }), []);
    assert.deepEqual(await names({ target: "agent:billing" }), ["b"]);
    assert.deepEqual([await names({ refused: true }), await names({ name: "a" })], [["b"], ["a"]]);
    assert.deepEqual(await operator.find({ name: "t" }), [{ target: "thread:t" }]);
    assert.deepEqual(await operator.find({ name: parent.id.slice(0, 8) }), [{ target: `run:${parent.id}` }]);
    assert.deepEqual(await operator.find({ name: "%" }), []);
  },
};
