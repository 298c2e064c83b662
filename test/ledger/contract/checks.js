// What a ledger must do for rules whose answers can change, and for results.
import assert from "node:assert/strict";
import { by } from "./world.js";

const rules = [{ allow: "*", scope: ["tool", "node"], predicate: "mood@1" }];
const moody = (answers) => ({ predicates: { mood: { version: 1, check: () => answers.shift() ?? true } } });
const refund = { name: "refund", args: { cents: 600 } };

export default {
  async "a new answer on replay gets round neither a pending review nor a rejected one"({ start, act, operator, ran }) {
    for (const action of [refund, { scope: "node", name: "pay", state: { cents: 600 } }]) {
      const replay = async (answers) => act(await start({ rules }, { thread: "t", ...moody(answers) }), action);
      assert.equal(await replay(["review"]), "review");
      assert.equal(await replay([true]), "review");
      const [{ id }, other] = await operator.reviews({ state: "pending" });
      assert.equal(other, undefined);
      await operator.decide({ id, approve: false, by });
      assert.equal(await replay([true]), "deny review");
    }
    assert.deepEqual(ran, []);
    const run = await start({ rules }, { thread: "t", ...moody([]) });
    assert.equal(await act(run, { ...refund, args: { cents: 5 } }), "ran");
  },

  async "an approval is spent even if the check has since changed its mind"({ start, act, operator }) {
    const run = await start({ rules }, moody(["review", true, "review"]));
    assert.equal(await act(run, refund), "review");
    const [{ id }] = await operator.reviews({});
    await operator.decide({ id, approve: true, by });
    assert.equal(await act(run, refund), "ran");
    assert.equal(await act(run, refund), "review");
  },

  async "a result's review is for that result, costs no step, and outlives the grant"({ start, operator }) {
    const policy = { rules: [{ allow: "*" }, { review: "*", when: "pii(result)" }], budgets: [{ steps: 1 }] };
    const run = await start(policy);
    const action = { scope: "tool", name: "look", args: {}, withholds: true };
    await run.settle((await run.admit(action)).ticket, { status: "ok" });
    await operator.revoke({ agent: "support", tools: ["*"], by });
    const release = (result) => run.release(action, result, { reviews: "return" });

    const { review: id } = await release("ann@corp.test");
    const [{ on, args }] = await operator.reviews({ id });
    assert.deepEqual([on, args], ["result", { args: {}, result: "ann@corp.test" }]);
    await operator.decide({ id, approve: true, by });
    assert.equal((await release("bob@corp.test")).kind, "review");
    assert.equal((await release("ann@corp.test")).result, "ann@corp.test");
    assert.equal((await release("ann@corp.test")).kind, "review");
  },
};
