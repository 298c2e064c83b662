import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { Agent, MemorySession, Runner, run, tool } from "@openai/agents";
import { guard, NotRun } from "killcord/openai-agents";
import { z } from "zod";
import { cordFor, gateOf } from "../../support/cord.js";
import { agentsModel } from "../../support/sdk-models.js";
import { until } from "../../support/until.js";
import { anyTool } from "./play.js";

const SORRY = "Sorry, a colleague will take over.";
const POLICY = {
  rules: [{ allow: "*" }, { halt: "wipe" }, { halt: "billing", scope: "node" }],
  effects: ["send", "slow"],
};
const resultsIn = (items) => items.flatMap(({ type, output }) => (type === "function_call_result" ? output.text : []));
const effectsOf = async (cord) => (await cord.effects()).map(({ state }) => state).reverse();

for (const stream of [false, true]) {
  test(`onHalt ends a stopped ${stream ? "stream" : "run"}, and leaves a session that can go on`, async (t) => {
    const cord = await cordFor(t, POLICY);
    const signals = [];
    const slow = anyTool("slow", (_args, _context, { signal }) => new Promise(() => signals.push(signal)));
    const model = agentsModel([{ name: "slow" }, { name: "wipe" }, { name: "transfer_to_billing" }, "Hello again."]);
    const checker = new Agent({ name: "checker", model: agentsModel([]) });
    const check = { name: "check", execute: async () => ({ tripwireTriggered: !(await run(checker, "Fine?")) }) };
    const agent = new Agent({
      ...{ name: "clerk", model, tools: [slow, anyTool("wipe", assert.fail)] },
      ...{ handoffs: [new Agent({ name: "billing", model })], inputGuardrails: [check], outputGuardrails: [check] },
    });
    const runner = guard(new Runner(), { cord, thread: "t", onHalt: SORRY });
    const session = new MemorySession();
    async function turn(input) {
      const result = await runner.run(agent, input, { stream, session });
      if (stream)
        assert.equal(await text(result.toTextStream()), await result.completed.then(() => result.finalOutput));
      return result.finalOutput;
    }
    const first = turn("hi");
    await until("the tool runs", () => signals.length > 0);
    await cord.stop("thread:t");
    assert.deepEqual([await first, signals[0].aborted, await effectsOf(cord)], [SORRY, true, ["unknown"]]);
    assert.deepEqual([await turn("Hello?"), model.requests.length], [SORRY, 1]);
    for (const input of ["Wipe it.", "Ask billing."]) {
      await cord.reset("thread:t");
      assert.equal(await turn(input), SORRY);
    }
    const own = (await gateOf(cord).ledger.runs({})).filter(({ parent }) => !parent);
    assert.deepEqual(
      own.map(({ state }) => state),
      Array(4).fill("halted"),
    );
    await cord.reset("thread:t");
    assert.equal(await turn("And now?"), "Hello again.");
    const { input } = model.requests.at(-1);
    assert.equal(resultsIn(input).length, input.filter(({ type }) => type === "function_call").length);
    assert.match(resultsIn(input).join("|"), /^killcord: outcome unknown.*\|killcord: not run/);
  });

  test(`onHalt answers a ${stream ? "stream" : "run"} whose loop would take no further turn`, async (t) => {
    const outputType = z.object({ sorry: z.boolean() });
    const cases = [
      { calls: ["pay", "wipe"] },
      { calls: ["wipe"], options: { maxTurns: 1 } },
      { calls: ["wipe"], more: { toolUseBehavior: "stop_on_first_tool" } },
      { calls: ["pay", "wipe"], options: { maxTurns: 1 }, more: { outputType }, answer: { sorry: true } },
    ];
    for (const { calls, options, more, answer = SORRY } of cases) {
      const cord = await cordFor(t, { ...POLICY, rules: [...POLICY.rules, { review: "pay" }] });
      const model = agentsModel([calls.map((name) => ({ name }))]);
      const agent = new Agent({
        name: "clerk",
        model,
        tools: calls.map((name) => anyTool(name, assert.fail)),
        ...more,
      });
      const onHalt = answer === SORRY ? SORRY : JSON.stringify(answer);
      const session = new MemorySession();
      const result = await guard(new Runner(), { cord, onHalt }).run(agent, "hi", { stream, session, ...options });
      if (stream) assert.equal(await text(result.toTextStream()), onHalt);
      await result.completed;
      assert.deepEqual([result.finalOutput, result.interruptions], [answer, []]);
      for (const items of [result.history, await session.getItems()]) {
        assert.equal(items.length, 2 + 2 * calls.length);
        assert.equal(resultsIn(items).filter((told) => told.startsWith("killcord: not run")).length, calls.length);
        assert.equal(items.at(-1).content[0].text, onHalt);
      }
    }
  });
}

test("a call that says NotRun, that its schema rejects, or that never starts leaves its effect free", async (t) => {
  const parameters = z.object({ to: z.string() });
  const send = (more) => tool({ name: "send", description: "", parameters, execute: assert.fail, ...more });
  const busy = () => {
    throw new NotRun("Busy.");
  };
  const cases = [
    [send({ execute: () => new NotRun("Busy.") }), { to: "ann" }, /^Busy\.$/],
    [send({ execute: () => Promise.reject(new NotRun("Busy.")), errorFunction: null }), { to: "ann" }, /^Busy\.$/],
    [send({ execute: busy }), { to: "ann" }, /^Busy\.$/],
    [send({ execute: () => setImmediate().then(busy), timeoutMs: 60_000 }), { to: "ann" }, /^Busy\.$/],
    [send({ execute: async () => busy(), errorFunction: () => "Oops." }), { to: "ann" }, /^Busy\.$/],
    [send({ execute: async () => busy(), outputSchema: parameters }), { to: "ann" }, /Busy\./],
    // It has done something, and only a later part of it did not happen.
    [send({ execute: () => setImmediate().then(busy).catch(assert.ifError) }), { to: "ann" }, /error/, "unknown"],
    [send({ execute: () => setImmediate().then(busy).catch(String) }), { to: "ann" }, /NotRun/, "done"],
    [send(), { to: 7 }, /error/],
  ];
  for (const [sender, args, read, state = "not-run"] of cases) {
    const cord = await cordFor(t, POLICY);
    const agent = new Agent({ name: "clerk", model: agentsModel([{ name: "send", args }]), tools: [sender] });
    const { history } = await guard(new Runner(), { cord, thread: "t" }).run(agent, "hi");
    assert.match(resultsIn(history)[0], read);
    assert.deepEqual(await effectsOf(cord), [state]);
  }

  const cord = await cordFor(t, POLICY);
  const agent = new Agent({
    name: "clerk",
    model: agentsModel([{ name: "send", args: { to: "ann" } }]),
    tools: [send()],
  });
  agent.on("agent_tool_start", () => assert.fail("The app's hook broke."));
  await assert.rejects(guard(new Runner(), { cord, thread: "t" }).run(agent, "hi"), /hook broke/);
  assert.deepEqual(await effectsOf(cord), ["not-run"]);
});
