import assert from "node:assert/strict";
import { NotRun } from "killcord";
import { by } from "./world.js";

const POLICY = {
  effects: ["refund", "order"],
  budgets: [
    { id: "cents", tools: "pay*", sum: "args.cents", limit: 100 },
    { id: "refunds", tools: "refund", calls: 1 },
    { id: "steps", steps: 100 },
  ],
};

const closed = () => {
  throw new NotRun("The bank is closed.");
};
const call = (run, name, work, args = { cents: 60 }) => run.perform({ scope: "tool", name, args }, work);
const states = async (operator) => (await operator.effects({})).map(({ tool, state }) => `${tool} ${state}`).sort();

export default {
  async "a tool that throws NotRun gets its charge and its effect back, and keeps its step"({
    start,
    total,
    operator,
  }) {
    const run = await start(POLICY);
    for (const name of ["pay", "refund"]) {
      await assert.rejects(call(run, name, closed), NotRun);
      assert.equal(await call(run, name, () => "Done."), "Done.");
    }
    const spent = await Promise.all(["cents", "refunds", "steps"].map(async (id) => (await total(id)).spent));
    assert.deepEqual(spent, [60, 1, 4]);
    assert.deepEqual(await states(operator), ["refund done", "refund not-run"]);
  },

  async "a NotRun from an inner call gives nothing back to the call around it"({ start, operator }) {
    const run = await start(POLICY);
    await assert.rejects(
      call(run, "order", () => call(run, "refund", closed)),
      NotRun,
    );
    assert.deepEqual(await states(operator), ["order unknown", "refund not-run"]);
  },

  async "calls that throw NotRun again and again are a loop"({ start }) {
    const run = await start({ effects: ["refund"], loops: { then: "stop" } });
    for (let tries = 0; tries < 60 && !run.halted; tries++) await call(run, "refund", closed).catch(() => {});
    assert.equal(run.halted?.cause, "loop");
  },

  async "NotRun does not give back the approval that its call spent"({ start, operator, act }) {
    const run = await start({ rules: [{ review: "refund" }], effects: ["refund"] });
    const refund = { name: "refund", args: { cents: 60 } };
    assert.equal(await act(run, refund), "review");
    const [{ id }] = await operator.reviews({ state: "pending" });
    await operator.decide({ id, approve: true, by });
    await assert.rejects(call(run, "refund", closed), NotRun);
    assert.equal(await act(run, refund), "review");
  },
};
