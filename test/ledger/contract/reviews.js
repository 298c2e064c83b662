// A review through a deploy, past its expiry, after a new message, and with edited arguments.
import assert from "node:assert/strict";
import { by } from "./world.js";

const [MINUTE, DAY] = [60_000, 86_400_000];
const large = { review: "pay", when: "args.cents > 500" };
const policy = { rules: [{ allow: "*" }, large] };
const paying = (cents, more) => ({ scope: "tool", name: "pay", args: { cents }, ...more });
const editable = { acceptEdit: (args) => args };
const DURABLE = { reviews: "return", durable: true };

const reviewOf = async ({ operator }, id) => (await operator.reviews({ id }))[0];
const statesOf = (world, ids) => Promise.all(ids.map(async (id) => (await reviewOf(world, id)).state));

/** Opens a review on a thread, and decides it if `decision` is given. Resolves with its id. */
async function ask(world, thread, decision, keys = policy, options = {}) {
  assert.equal(await world.act(await world.start(keys, { thread, ...options }), paying(600)), "review");
  const id = world.last.review;
  if (decision) await world.operator.decide({ id, by, ...decision });
  return id;
}

const resume = async (world, thread, keys = policy, action = paying(600), options = {}) =>
  world.act(await world.start(keys, { thread, ...options }), action);

export default {
  async "a deploy that changes other rules, a limit or the graph leaves reviews as they are"(world) {
    const before = [policy, { topology: "one" }];
    const ids = [
      await ask(world, "a", undefined, ...before),
      await ask(world, "b", { approve: true }, ...before),
      await ask(world, "c", { approve: false }, ...before),
    ];
    // The second review rule changes the first one's generated id.
    const rules = [{ allow: "*" }, { ...large, reason: "Reworded." }, { review: "pay", when: "args.cents < 0" }];
    const deployed = { rules, budgets: [{ steps: 99 }] };
    const answers = [];
    for (const thread of "abc") answers.push(await resume(world, thread, deployed, paying(600), { topology: "two" }));
    assert.deepEqual(answers, ["review", "ran", "deny review"]);
    assert.deepEqual(await statesOf(world, ids), ["pending", "used", "rejected"]);
    assert.equal((await world.operator.reviews({})).length, 3);
  },

  async "a deploy that changes the rule voids its reviews on every thread, and an old replica voids none"(world) {
    const ids = [await ask(world, "a"), await ask(world, "b", { approve: true })];
    const deployed = { rules: [{ allow: "*" }, { review: "pay", when: "args.cents > 100" }] };
    await world.start(deployed);
    assert.deepEqual(await statesOf(world, ids), ["void", "void"]);
    assert.deepEqual(
      (await world.events("void")).map(({ review }) => review),
      ids,
    );
    await assert.rejects(world.operator.decide({ id: ids[0], approve: true, by }), /void\. The rule .* has changed/);
    const renewed = await ask(world, "b", undefined, deployed);
    await world.start(policy);
    assert.deepEqual(await statesOf(world, [renewed]), ["pending"]);
  },

  async "an old replica neither voids a new one's review nor runs its call before the decision"(world) {
    const deployed = { rules: [{ allow: "*" }, { review: "pay", when: "args.cents > 100" }] };
    const olds = { a: {}, b: policy };
    for (const old of Object.values(olds)) await world.start(old);
    for (const [thread, old] of Object.entries(olds)) {
      const id = await ask(world, thread, undefined, deployed);
      assert.deepEqual([await resume(world, thread, old), world.last.review], ["review", id]);
      await world.operator.decide({ id, approve: true, by });
      assert.equal(await resume(world, thread, old), "ran");
      assert.deepEqual(await statesOf(world, [id]), ["used"]);
    }
    // The other way round, an approval under the old rule does not answer the new one.
    const late = await ask(world, "c", { approve: true });
    assert.equal(await resume(world, "c", deployed), "review");
    assert.deepEqual([await statesOf(world, [late]), world.ran.length], [["void"], 2]);
  },

  async "a new deny rule voids at once the reviews that it is sure to refuse, in code or published"(world) {
    const { operator } = world;
    const denying = (customer) => [
      { deny: "pay", when: '!called("verify") && labels.customer == "called"' },
      { deny: "pay", when: '!from_user(args.cents) && labels.customer == "said"' },
      { deny: "pay", when: `labels.customer == "${customer}" && args.cents > 550` },
    ];
    const open = (customer, decision) => ask(world, customer + !decision, decision, policy, { labels: { customer } });
    const kept = [await open("called"), await open("said"), await open("a", { approve: true, args: { cents: 520 } })];
    const ids = [await open("a"), await open("b", { approve: true })];
    await world.start({ mode: "observe", rules: [...policy.rules, { deny: "pay" }] });
    assert.deepEqual(await statesOf(world, ids), ["pending", "approved"]);
    await world.start({ rules: [...policy.rules, ...denying("a").reverse()] });
    assert.deepEqual(await statesOf(world, ids), ["void", "approved"]);
    await operator.publish({ name: "money", text: JSON.stringify({ rules: denying("b") }), by });
    await operator.assign({ agent: "support", policies: [{ policy: "money" }], by });
    assert.deepEqual(await statesOf(world, [...ids, ...kept]), ["void", "void", "pending", "pending", "approved"]);
    assert.deepEqual(
      (await world.events("void")).map(({ review, reason }) => [review, reason]),
      ids.map((id) => [id, "The policy now denies the action."]),
    );
  },

  async "a review is void once its action is denied, or needs no review"(world) {
    const ids = [await ask(world, "a", { approve: true }), await ask(world, "b")];
    assert.equal(await resume(world, "a", { rules: [...policy.rules, { deny: "pay" }] }), "deny rule");
    assert.equal(await resume(world, "b", {}), "ran");
    assert.deepEqual(await statesOf(world, ids), ["void", "void"]);
    assert.equal(await resume(world, "a"), "review");
  },

  async "a rejection and an edit hold the original call back even when its rule is gone"(world) {
    await ask(world, "a", { approve: false });
    await ask(world, "b", { approve: true, args: { cents: 550 } });
    assert.deepEqual([await resume(world, "a", {}), await resume(world, "b", {})], ["deny review", "review"]);
    assert.deepEqual(world.ran, []);
    assert.equal(await resume(world, "a", {}, paying(601)), "ran");
  },

  async "a published policy voids only the reviews of a rule that it changes"(world) {
    const { operator } = world;
    const publish = (document) => operator.publish({ name: "money", text: JSON.stringify(document), by });
    await publish({ rules: [large] });
    await operator.assign({ agent: "support", policies: [{ policy: "money" }], by });
    const id = await ask(world, "a", { approve: true }, {});
    await publish({ rules: [large, { deny: "wipe" }], budgets: [{ steps: 99 }] });
    assert.deepEqual(await statesOf(world, [id]), ["approved"]);
    await publish({ rules: [{ review: "pay" }] });
    assert.deepEqual(await statesOf(world, [id]), ["void"]);
    assert.equal(await resume(world, "a", {}), "review");
  },

  async "a review lasts a day if its run is suspended, ten minutes if not, or as long as the policy says"(world) {
    const lifetime = async (keys, wait) => {
      const { review } = await (await world.start(keys)).admit(paying(600), wait);
      const { at, expires } = await reviewOf(world, review);
      return expires - at;
    };
    assert.equal(await lifetime(policy, DURABLE), DAY);
    assert.equal(await lifetime(policy, { reviews: "return" }), 10 * MINUTE);
    assert.equal(await lifetime({ ...policy, reviews: { expires: "10m" } }, DURABLE), 10 * MINUTE);
  },

  async "an expiry raises one event, the model is told, and only a later call opens a new review"(world) {
    const ids = [await ask(world, "a"), await ask(world, "b", { approve: true })];
    world.clock.advance(10 * MINUTE);
    assert.equal((await world.operator.reviews({ state: "expired" })).length, 2);
    assert.equal((await world.events("expire")).length, 2);
    for (let again = 0; again < 2; again++) {
      assert.equal(await resume(world, "a", policy, paying(600, { checkpoint: "one" })), "deny review");
      assert.match(world.last.error.message, /none came in time/);
    }
    assert.equal(await resume(world, "a", policy, paying(600, { checkpoint: "two" })), "review");
    assert.equal(await resume(world, "b"), "deny review");
    assert.match(world.last.error.message, /expired before it was used/);
    assert.equal(await resume(world, "b"), "review");
    assert.deepEqual((await world.events("expire")).map(({ review }) => review).sort(), ids.sort());
    assert.deepEqual(world.ran, []);
  },

  async "after a new message, a suspended call keeps its review only if the model makes it again"(world) {
    const turn = async (thread, again) => {
      const { review } = await (await world.start(policy, { thread })).admit(paying(600), DURABLE);
      const run = await world.start(policy, { thread });
      await run.hear(["Any news?"], { fresh: true });
      assert.match(run.notes().join(), /earlier call of pay .* has not run/);
      if (again) assert.equal((await run.admit(paying(600), DURABLE)).review, review);
      await run.end(again ? "paused" : "completed");
      return review;
    };
    const ids = [await turn("a", true), await turn("b", false)];
    assert.deepEqual(await statesOf(world, ids), ["pending", "void"]);
    assert.match((await world.events("void"))[0].reason, /new message/);
    world.clock.advance(DAY);
    const late = await world.start(policy, { thread: "a" });
    await late.hear(["Hello?"], { fresh: true });
    assert.match(late.notes().join(), /its review .* expired/);
    assert.equal(await world.act(late, paying(600)), "review");
  },

  async "an edited call is charged by its own amount, and is an effect by its own key"(world) {
    const budgets = [{ id: "paid", tools: "pay", sum: "args.cents", limit: 1000 }];
    const keys = { ...policy, budgets, effects: [{ tool: "pay", key: "args.cents" }] };
    const id = await ask(world, "a", { approve: true, args: { cents: 100 } }, keys);
    // What is left of the budget no longer covers the original.
    assert.equal(await resume(world, "a", keys, paying(450)), "ran");
    assert.equal(await resume(world, "a", keys, paying(600, editable)), "ran");
    assert.deepEqual(world.last.ticket.action.args, { cents: 100 });
    assert.match(world.last.ticket.edited, /edited arguments: \{"cents":100\}/);
    assert.equal((await world.total("paid")).spent, 550);
    assert.equal(await resume(world, "a", keys, paying(100)), "repeat");
    const { state, args, editedArgs } = await reviewOf(world, id);
    assert.deepEqual([state, args, editedArgs], ["used", { cents: 600 }, { cents: 100 }]);
  },

  async "the rules and the budgets judge an edit again"(world) {
    const rules = [
      { allow: "*" },
      { review: "pay", when: "args.cents > 2000" },
      large,
      { deny: "pay", when: "args.cents < 0" },
    ];
    const keys = { rules, budgets: [{ tools: "pay", sum: "args.cents", limit: 5000, then: "deny" }] };
    const edit = async (thread, cents) => {
      await ask(world, thread, { approve: true, args: { cents } }, keys);
      return resume(world, thread, keys, paying(600, editable));
    };
    assert.deepEqual([await edit("a", 9000), await edit("b", -1)], ["deny budget", "deny rule"]);
    assert.match(world.last.error.message, /edited arguments: \{"cents":-1\}/);
    assert.equal(await edit("c", 3000), "review");
    assert.deepEqual(world.ran, []);
    await world.operator.decide({ id: world.last.review, approve: true, by });
    assert.equal(await resume(world, "c", keys, paying(600, editable)), "ran");
    assert.deepEqual(world.last.ticket.action.args, { cents: 3000 });
    assert.equal((await world.operator.reviews({ target: "thread:c", state: "used" })).length, 2);
  },

  async "a door that cannot run an edit tells the model of it, and lets exactly that call run once"(world) {
    await ask(world, "a", { approve: true, args: { cents: 550 } });
    const rewriting = { acceptEdit: ({ cents }) => ({ cents: cents * 100 }) };
    for (const door of [{}, rewriting, { acceptEdit: () => assert.fail("unfit") }]) {
      assert.equal(await resume(world, "a", policy, paying(600, door)), "deny review");
      assert.match(world.last.error.message, /exactly these arguments: \{"cents":550\}/);
    }
    assert.doesNotMatch(JSON.stringify(await world.operator.records({})), /"cents|cents\\"/);
    const answers = [];
    for (const cents of [550, 550, 600]) answers.push(await resume(world, "a", policy, paying(cents)));
    assert.deepEqual(answers, ["ran", "review", "review"]);
  },

  async "a bad edit is refused and leaves the review open, and memory learns nothing from a good one"(world) {
    const keys = { rules: [{ review: "pay", memory: { repeat: "all" } }] };
    const id = await ask(world, "a", undefined, keys);
    const decide = (decision) => world.operator.decide({ id, approve: true, by, ...decision });
    await assert.rejects(decide({ args: { cents: "5" } }), /args\.cents is a number in the call, but a string/);
    await assert.rejects(decide({ args: [5] }), /args is an object in the call, but a list/);
    await assert.rejects(decide({ args: { cents: 5 }, approve: false }), /Only an approval/);
    await assert.rejects(decide({ decidedBy: " " }), /name of the person/);
    const cents = 2n ** 60n + 1n;
    assert.deepEqual((await decide({ args: { cents } })).editedArgs, { cents });
    assert.equal(await resume(world, "b", keys), "review");
  },

  async "a review has its run's labels, and the name of the person whom an app says decided"(world) {
    const labels = { customer: "acme" };
    const id = await ask(world, "a", { approve: true, decidedBy: "Maria" }, policy, { labels });
    const review = await reviewOf(world, id);
    assert.deepEqual([review.labels, review.by, review.via], [labels, "Maria", by]);
    const [event] = await world.events("approve");
    assert.deepEqual([event.by, event.reason], [by, "Maria approved it."]);
    await ask(
      world,
      "b",
      { approve: true, decidedBy: "Maria" },
      { rules: [{ review: "pay", memory: { repeat: "all" } }] },
    );
    assert.equal((await world.operator.examples({}))[0].by, `Maria, through ${by}`);
  },
};
