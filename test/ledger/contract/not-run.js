import assert from "node:assert/strict";
import { Halted, NotRun } from "killcord";
import { until } from "../../support/until.js";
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

/** Stops a run in the middle of these calls. Resolves, once they are cut off, with a way to make each throw. */
async function cutOff(run, stop, names) {
  const fails = [];
  const calls = names.map((name, index) =>
    assert.rejects(
      call(run, name, () => new Promise((_, reject) => (fails[index] = reject))),
      Halted,
    ),
  );
  await until("the calls run", () => names.every((_, index) => fails[index]));
  await stop(`run:${run.id}`);
  await until("the run stops", () => run.halted);
  await Promise.all(calls);
  return fails;
}

export default {
  async "a NotRun that comes after a stop and the run's end gives all back, and the stop stands"(world) {
    const { start, stop, total, operator } = world;
    const run = await start(POLICY);
    const [pay, refund, order] = await cutOff(run, stop, ["pay", "refund", "order"]);
    await run.close("halted");
    assert.deepEqual(await states(operator), ["order unknown", "refund unknown"]);
    order(new Error("It timed out."));
    for (const fail of [pay, refund]) fail(new NotRun());
    await until("the effect is free", async () => (await states(operator)).includes("refund not-run"));
    const spent = await Promise.all(["cents", "refunds", "steps"].map(async (id) => (await total(id)).spent));
    assert.deepEqual(spent, [0, 0, 3]);
    assert.deepEqual(await states(operator), ["order unknown", "refund not-run"]);
    const { steps, run: entry } = await operator.timeline({ run: run.id });
    assert.deepEqual(steps.map(({ status }) => status).sort(), ["not-run", "not-run", "unknown"]);
    assert.equal(entry.state, "halted");
    assert.deepEqual((await operator.verify({})).faults, []);
    assert.equal(await call(await start(POLICY), "refund", () => "Done."), "Done.");
  },

  async "a tool that answers its abort with NotRun is recorded by the time that its run has ended"(world) {
    const run = await world.start(POLICY);
    const refund = (signal) =>
      new Promise((_, reject) => {
        signal.addEventListener("abort", () => reject(new NotRun()));
        world.stop(`run:${run.id}`);
      });
    const halts = assert.rejects(call(run, "refund", refund), Halted);
    await until("the run stops", () => run.halted);
    await halts;
    await run.close("halted");
    assert.deepEqual([await states(world.operator), (await world.total("refunds")).spent], [["refund not-run"], 0]);
  },

  async "copies of a late NotRun give a charge back once, and do not free an effect that an operator saw run"(world) {
    const { start, total, operator } = world;
    const run = await start({ ...POLICY, budgets: [{ id: "all", tools: "refund", calls: 5 }] });
    await call(run, "refund", () => "Done.", { cents: 1 });
    const { ticket } = await run.admit({ scope: "tool", name: "refund", args: {}, call: "c", refundable: true });
    const send = (fields) => run.ledger.settle({ run: run.id, action: ticket.id, name: "refund", ...fields });
    for (const again of [true, undefined]) await send({ status: "unknown", provisional: true, again });
    const [{ id }] = await operator.effects({ state: "unknown" });
    await operator.resolve({ id, ran: true, by });
    for (const again of [true, true, undefined]) await send({ status: "not-run", again });
    assert.deepEqual([await states(operator), (await total("all")).spent], [["refund done", "refund done"], 1]);
  },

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
