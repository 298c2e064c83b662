import assert from "node:assert/strict";
import { by } from "./world.js";

/** Each call is made on a thread of its own, unless it names one. */
function desk(world, memory, more = []) {
  const keys = { rules: [{ review: "pay", id: "ask", memory }, ...more] };
  async function pay(args, { node, agent = "support", ...start } = {}) {
    return world.act(await world.start({ ...keys, agent }, start), { name: "pay", args, node });
  }
  async function decided(approve, args, start) {
    assert.equal(await pay(args, start), "review");
    return world.operator.decide({ id: world.last.review, approve, by, reason: "Private note" });
  }
  return { pay, decided };
}

const ALL = { repeat: "all", amounts: "args.cents" };

export default {
  async "by default memory repeats a rejection, marked as its own, and leaves approving to people"(world) {
    const { pay, decided } = desk(world, "on");
    const { id } = await decided(false, { to: "eve" });
    await decided(true, { to: "bob" });
    assert.equal(await pay({ to: "eve" }), "deny review");
    assert.doesNotMatch(world.last.error.message, /Private/);
    const [automatic] = await world.operator.reviews({});
    assert.deepEqual([automatic.state, automatic.by, automatic.precedent], ["rejected", "memory", id]);
    assert.equal(await pay({ to: "bob" }), "review");
    const like = await world.operator.likeDecisions({ review: world.last.review });
    const shown = like.map(({ args, approved, likeness }) => `${args.to} ${approved} ${likeness}`);
    assert.deepEqual(shown, ["bob true same", "eve false other"]);
    assert.equal((await world.operator.examples({})).length, 2);
    assert.deepEqual(world.ran, []);
  },

  async "an example is for its rule, node, agent and labels alone, until it is forgotten"(world) {
    const { pay, decided } = desk(world, "on");
    const { id } = await decided(false, {});
    for (const elsewhere of [{ node: "n" }, { agent: "other" }, { labels: { customer: "c2" } }])
      assert.equal(await pay({}, elsewhere), "review");
    const edited = await world.start({ rules: [{ review: "pay", id: "ask", memory: "on", when: "true" }] });
    assert.equal(await world.call(edited, "pay"), "review");
    assert.equal(await pay({}, { thread: "t" }), "deny review");
    await world.operator.forget({ id, by });
    assert.equal(await pay({}, { thread: "t" }), "review");
    assert.deepEqual(await world.operator.examples({}), []);
  },

  async "memory approves no larger amount, no other recipient, and not the same call twice on a thread"(world) {
    const { pay, decided } = desk(world, ALL);
    await decided(true, { to: 77, cents: 600 }, { thread: "first" });
    for (const args of [{ cents: 601 }, { cents: -1 }, { cents: "6" }, { to: 76 }, { cc: 1 }])
      assert.equal(await pay({ to: 77, cents: 600, ...args }), "review", JSON.stringify(args));
    assert.equal(await pay({ to: 77, cents: 600 }, { thread: "first" }), "ran");
    assert.equal(await pay({ to: 77, cents: 600 }, { thread: "first" }), "review");
    assert.equal(await pay({ to: 77, cents: 500 }, { thread: "next" }), "ran");
    assert.equal(await pay({ to: 77, cents: 500 }, { thread: "next" }), "review");
    assert.equal((await world.operator.examples({})).length, 1);
  },

  async "when people have disagreed, or a second rule asks too, a person is asked"(world) {
    const { pay, decided } = desk(world, ALL, [{ review: "pay", when: "args.cents == 13" }]);
    await decided(false, { cents: 900 });
    await decided(true, { cents: 600 });
    const said = async (...amounts) => {
      const answers = [];
      for (const cents of amounts) answers.push(await pay({ cents }));
      return answers;
    };
    assert.deepEqual(await said(500, 13, 950, 700), ["ran", "review", "deny review", "review"]);
    const waiting = world.last.review;
    await decided(true, { cents: 800 });
    await world.operator.decide({ id: waiting, approve: false, by });
    assert.deepEqual(await said(500, 750, 950), ["review", "review", "review"]);
  },

  async "memory answers no budget's question, though a rule that only observes has the budget's id"(world) {
    const text = "budgets: [{ id: cap, calls: 0, then: review }]";
    await world.operator.mandate({ name: "money", text, mandatory: "all", by });
    const policy = { mode: "observe", rules: [{ review: "pay", id: "money/cap", memory: ALL }] };
    const pay = async () => world.call(await world.start(policy), "pay");
    assert.equal(await pay(), "review");
    await world.operator.decide({ id: world.last.review, approve: true, by });
    assert.equal(await pay(), "review");
  },

  async "a rule with no memory keeps no example, and its reviewer still sees what was decided before"(world) {
    const { pay, decided } = desk(world, "off");
    await decided(false, { to: "eve" });
    assert.equal(await pay({ to: "eve" }), "review");
    const [like, ...others] = await world.operator.likeDecisions({ review: world.last.review });
    assert.deepEqual([like.likeness, like.approved, like.by, others], ["same", false, by, []]);
    assert.deepEqual(await world.operator.examples({}), []);
  },
};
