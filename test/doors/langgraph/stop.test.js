import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as tick } from "node:timers/promises";
import { MemorySaver } from "@langchain/langgraph";
import { guard, Halted } from "killcord/langgraph";
import { createAgent, toolRetryMiddleware } from "langchain";
import {
  cordFor,
  guardedLoop,
  never,
  on,
  oneNode,
  recording,
  resultsIn,
  runsOf,
  says,
  toolLoop,
} from "../../support/graphs.js";
import { call, ScriptedModel } from "../../support/scripted-model.js";
import { until } from "../../support/until.js";

const OPEN = { rules: [{ allow: "*" }] };
const asAgent = (model, tools, options) => createAgent({ model, tools, ...options });

for (const guarded of [false, true]) {
  test(`a stop reaches a looping ${guarded ? "guarded " : ""}subgraph that a tool started with a signal of its own`, async (t) => {
    const cord = await cordFor(t, OPEN);
    const inner = recording({ page: async ({ n }) => (n === 2 ? void (await cord.stop("thread:t")) : `page ${n}`) });
    const model = new ScriptedModel((_, { turn }) => call("page", { n: turn }));
    const sub = guarded ? guard(toolLoop(model, inner.tools), { cord }) : toolLoop(model, inner.tools);
    let subgraph;
    const outer = recording({
      research() {
        subgraph = sub.invoke(says("go"), { signal: new AbortController().signal });
        return subgraph;
      },
    });
    const agent = guard(toolLoop(new ScriptedModel([call("research")]), outer.tools), { cord });
    await assert.rejects(agent.invoke(says("hi"), on("t")), Halted);
    await assert.rejects(subgraph);
    assert.deepEqual([inner.ran.length, model.prompts.length], [3, 3]);
  });
}

test("a stop in the middle of a stream is one Halted error, and aborts the model's call", async (t) => {
  let aborted;
  const { cord, agent } = await guardedLoop(t, {
    policy: OPEN,
    script: (_, { signal }) => {
      signal.addEventListener("abort", () => {
        aborted = signal.reason;
      });
      cord.stop("thread:t", { reason: "looks wrong" });
      return never();
    },
  });
  const stream = await agent.stream(says("hi"), on("t", { streamMode: ["values", "messages"] }));
  await assert.rejects(
    async () => {
      for await (const _ of stream);
    },
    { name: "Halted", cause: "operator", message: /looks wrong/ },
  );
  // The test runner fails the test on any unhandled rejection that surfaces here.
  await tick();
  assert.ok(aborted instanceof Halted);
  assert.equal((await runsOf(cord))[0].state, "halted");
});

for (const [name, build] of Object.entries({ "a ToolNode": toolLoop, createAgent: asAgent })) {
  test(`after a stop in ${name}, each pending call has exactly one result, which says what became of it`, async (t) => {
    const { cord, agent, model, names } = await guardedLoop(t, {
      build,
      policy: { rules: [{ allow: ["quick", "slow"] }, { review: "held" }], effects: ["slow"] },
      script: [[call("quick"), call("slow"), call("held")], "Hello again."],
      bodies: { quick: "quickly done", slow: never, held: "ran" },
    });
    const running = assert.rejects(agent.invoke(says("hi"), on("t")), Halted);
    await until("all three are under way", async () => names().length === 2 && (await cord.reviews()).length === 1);
    await cord.stop("thread:t");
    await running;
    assert.deepEqual(
      (await cord.effects({ unknown: true })).map(({ tool }) => tool),
      ["slow"],
    );
    await assert.rejects(agent.invoke(says("refused, and not stored"), on("t")), Halted);

    await cord.reset("thread:t");
    const { messages } = await agent.invoke(says("Anyone there?"), on("t"));
    const prompt = model.prompts.at(-1).filter(({ type }) => type !== "system");
    assert.match(prompt.pop().text, /^killcord: Your earlier call of held was waiting for a person/);
    assert.deepEqual(
      prompt.map(({ type }) => type),
      ["human", "ai", "tool", "tool", "tool", "human"],
    );
    const results = resultsIn(messages);
    assert.deepEqual(
      results.map(({ tool_call_id }) => tool_call_id),
      prompt[1].tool_calls.map(({ id }) => id),
    );
    assert.match(
      results.map(({ text }) => text).join("|"),
      /^quickly done\|killcord: outcome unknown.*\|killcord: not run/,
    );
    assert.deepEqual(names(), ["quick", "slow"]);
  });
}

test("a stop holds against a retry policy, an error handler, retry middleware and a catch-all", async (t) => {
  const graphs = {
    retry: ([erase, next]) =>
      oneNode(() => erase.invoke({}).finally(() => next.invoke({})), {
        node: { retryPolicy: { retryOn: () => true, initialInterval: 1, jitter: false, logWarning: false } },
      }),
    handler: ([erase, next]) =>
      oneNode(() => erase.invoke({}), { node: { errorHandler: () => next.invoke({}).then(() => ({})) } }),
    middleware: (tools) =>
      createAgent({
        model: new ScriptedModel([call("erase"), call("next")]),
        tools,
        middleware: [toolRetryMiddleware({ initialDelayMs: 1 })],
      }),
    swallow: (tools) =>
      oneNode(async () => {
        for (const tool of tools) await tool.invoke({}, { signal: new AbortController().signal }).catch(() => {});
      }),
  };
  for (const [name, build] of Object.entries(graphs)) {
    const cord = await cordFor(t, { rules: [{ halt: "erase" }, { allow: "next" }] });
    const { ran, tools } = recording({ erase: "erased", next: "ran" });
    await assert.rejects(guard(build(tools), { cord }).invoke(says("hi")), { name: "Halted", cause: "rule" }, name);
    await tick();
    assert.deepEqual(ran, [], name);
  }
});

test("a stop ends a run whose node ignores its signal", async (t) => {
  const cord = await cordFor(t, OPEN);
  const graph = oneNode(() => cord.stop("agent:support").then(never), { checkpointer: new MemorySaver() });
  await assert.rejects(guard(graph, { cord }).invoke(says("hi"), on("t")), Halted);
});

test("a paused run waits at its next action, and goes on after a reset", async (t) => {
  const { cord, agent, model } = await guardedLoop(t, {
    policy: OPEN,
    script: [call("first"), "finished"],
    bodies: { first: () => cord.pause("thread:t").then(() => "ok") },
  });
  const running = agent.invoke(says("hi"), on("t"));
  await until("it is paused", async () => (await cord.status()).latches.length > 0);
  await tick();
  assert.equal(model.prompts.length, 1);
  await cord.reset("thread:t");
  assert.equal((await running).messages.at(-1).text, "finished");
});

test("the caller's own signal still aborts the run", async (t) => {
  const controller = new AbortController();
  const { cord, agent } = await guardedLoop(t, {
    policy: OPEN,
    script: () => controller.abort(new RangeError("mine")) ?? never(),
  });
  await assert.rejects(agent.invoke(says("hi"), on("t", { signal: controller.signal })), RangeError);
  await until("the run has failed", async () => (await runsOf(cord))[0].state === "failed");
});

test("a cord's listeners have heard of a stop by the time invoke throws", async (t) => {
  const { cord, agent } = await guardedLoop(t, {
    policy: { rules: [{ halt: "erase" }] },
    script: [call("erase")],
    bodies: { erase: "" },
  });
  const heard = [];
  cord.on("stop", ({ cause }) => heard.push(cause));
  await assert.rejects(agent.invoke(says("hi"), on("t")), Halted);
  assert.deepEqual(heard, ["rule"]);
});

test("code that catches a refusal or a stop and tries again at once does not freeze the process", async (t) => {
  for (const stopped of [false, true]) {
    const cord = await cordFor(t, { rules: [], loops: "off" });
    const { ran, tools } = recording({ pay: "paid" });
    let tries;
    async function work() {
      if (stopped) await cord.stop("all");
      let [count, turned] = [0, false];
      setImmediate(() => {
        turned = true;
      });
      while (!turned && ++count < 100) await tools[0].invoke({}).catch(() => {});
      tries = count;
      return {};
    }
    await guard(oneNode(work), { cord })
      .invoke(says("hi"))
      .catch((error) => assert.ok(stopped && error instanceof Halted));
    await until("the node gives up", () => tries);
    assert.equal(tries, 1);
    assert.deepEqual(ran, []);
  }
});

test("a graph that only its sub-agent's stop ends is blocked, and its thread goes on", async (t) => {
  const cord = await cordFor(t, { rules: [{ halt: "wipe" }] });
  const wipe = () => cord.run({ thread: "below" }, (run) => run.tool("wipe", {}, assert.fail));
  const graph = oneNode(({ messages }) => (messages[0].text === "wipe" ? wipe() : {}));
  const agent = guard(graph, { cord });
  await assert.rejects(agent.invoke(says("wipe"), on("above")), Halted);
  await agent.invoke(says("hi"), on("above"));
  const states = (await runsOf(cord)).map(({ thread, state }) => `${thread} ${state}`);
  assert.deepEqual(states.sort(), ["above blocked", "above completed", "below halted"]);
});
