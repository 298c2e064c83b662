import assert from "node:assert/strict";
import { test } from "node:test";
import { Annotation, interrupt, MemorySaver, START, StateGraph } from "@langchain/langgraph";
import { guard, Halted, NotRun } from "killcord/langgraph";
import { createAgent } from "langchain";
import { cordFor, guardedLoop, never, on, recording, resultsIn, runsOf, says, toolLoop } from "../../support/graphs.js";
import { call, ScriptedModel } from "../../support/scripted-model.js";
import { until } from "../../support/until.js";

const SORRY = "Sorry, a colleague will take over.";
const asAgent = (model, tools, options) => createAgent({ model, tools, ...options });
const types = (messages) => messages.map(({ type }) => type).join(" ");
const texts = (messages) => resultsIn(messages).map(({ text }) => text);

async function shop(t, { build = toolLoop, saver = new MemorySaver(), script, onHalt = SORRY, rules = [] } = {}) {
  const cord = await cordFor(t, { rules: [{ allow: "*" }, { halt: "wipe" }, ...rules] });
  const model = new ScriptedModel(script ?? [call("wipe")]);
  const { tools, names } = recording({ quick: "Done.", slow: never, wipe: "Wiped.", held: "Ran." });
  const agent = guard(build(model, tools, { checkpointer: saver || undefined }), { cord, onHalt });
  return { cord, model, agent, names };
}

for (const [name, build] of Object.entries({ "a ToolNode": toolLoop, createAgent: asAgent })) {
  for (const saver of [new MemorySaver(), false]) {
    test(`${name} ${saver ? "with" : "without"} a checkpointer ends a stopped run with the last answer`, async (t) => {
      const script = [[call("quick"), call("slow"), call("held")], "Hello again."];
      const rules = [{ review: "held" }];
      const { cord, model, agent, names } = await shop(t, { build, saver, script, rules });
      const running = agent.invoke(says("hi"), on("t"));
      await until("all three are under way", async () => names().length === 2 && (await cord.reviews()).length === 1);
      await cord.stop("thread:t");
      const { messages, __interrupt__ } = await running;
      assert.deepEqual([types(messages), messages.at(-1).text], ["human ai tool tool tool ai", SORRY]);
      assert.match(texts(messages).join("|"), /^Done.\|killcord: outcome unknown.*\|killcord: not run/);
      assert.deepEqual([(await runsOf(cord))[0].state, __interrupt__], ["halted", undefined]);

      const again = await agent.invoke(says("Hello?"), on("t"));
      assert.deepEqual(again.messages.map(({ text }) => text).slice(-2), ["Hello?", SORRY]);
      assert.equal(model.prompts.length, 1);
      if (!saver) return;
      assert.deepEqual((await agent.getState(on("t"))).next, []);
      await cord.reset("thread:t");
      const next = await agent.invoke(says("And now?"), on("t"));
      assert.equal(types(next.messages), "human ai tool tool tool ai human ai human ai");
      assert.match(model.prompts.at(-1).at(-1).text, /killcord.*held/s);
      assert.deepEqual(names(), ["quick", "slow"]);
    });
  }
}

test("every kind of stream carries the last answer", async (t) => {
  const streams = {
    messages: (agent) => agent.stream(says("hi"), on("t", { streamMode: "messages" })),
    updates: (agent) => agent.stream(says("hi"), on("t", { streamMode: "updates" })),
    several: (agent) => agent.stream(says("hi"), on("t", { streamMode: ["values", "messages"], subgraphs: true })),
    events: (agent) => agent.streamEvents(says("hi"), on("t", { version: "v2" })),
    protocol: (agent) => agent.streamEvents(says("hi"), on("t", { version: "v3" })),
  };
  for (const [name, open] of Object.entries(streams)) {
    const { agent } = await shop(t, { build: asAgent, onHalt: async ({ cause }) => `Stopped by a ${cause}.` });
    let seen = "";
    for await (const chunk of await open(agent)) seen += JSON.stringify(chunk);
    assert.match(seen, /Stopped by a rule\./, name);
    assert.doesNotMatch(seen, /outcome unknown/, name);
  }
});

test("a resume that a stop refuses gets the last answer, and can be sent again after the reset", async (t) => {
  const { cord, agent, names } = await shop(t, { script: [call("held")], rules: [{ review: "held" }] });
  await agent.invoke(says("hi"), on("t"));
  await cord.approve((await cord.reviews())[0].id);
  await cord.stop("all");
  const { messages } = await agent.invoke(null, on("t"));
  assert.deepEqual([types(messages), messages.at(-1).text], ["human ai tool ai", SORRY]);
  await cord.reset("all");
  await agent.invoke(null, on("t"));
  assert.deepEqual(names(), ["held"]);
});

test("a sub-agent gives its last answer only to a parent that is not stopped", async (t) => {
  const { cord, agent } = await shop(t, { saver: false });
  const own = await cord.run({ thread: "parent" }, () => agent.invoke(says("hi"), on("child")));
  assert.equal(own.messages.at(-1).text, SORRY);

  const slow = await shop(t, { saver: false, script: [call("slow")] });
  const parent = slow.cord.run({ thread: "parent", onHalt: "The parent's own." }, async () => {
    await slow.agent.invoke(says("hi"), on("child"));
    assert.fail("The parent went on.");
  });
  await until("the tool runs", () => slow.names().length > 0);
  await slow.cord.stop("thread:parent");
  assert.equal(await parent, "The parent's own.");
  assert.deepEqual(
    (await runsOf(slow.cord)).map(({ state }) => state),
    ["halted", "halted"],
  );
});

test("onHalt may decline, and what it cannot work with is refused at once", async (t) => {
  await assert.rejects((await shop(t, { onHalt() {} })).agent.invoke(says("hi"), on("t")), Halted);
  await assert.rejects(shop(t, { onHalt: " " }), /onHalt must be a text/);
  const counter = new StateGraph(Annotation.Root({ n: Annotation() })).addNode("a", () => ({})).addEdge(START, "a");
  assert.throws(() => guard(counter.compile(), { policy: { agent: "a" }, onHalt: SORRY }), /needs a `messages` key/);
});

test("a call that never began is not called unknown, however its run ended", async (t) => {
  const endings = {
    "a halt rule, with more calls than may run at once": [{ halt: "a" }, { maxConcurrency: 1 }, asAgent],
    "a refused node": [{ deny: "tools", scope: "node" }],
    "a breakpoint": [{ deny: "x" }, { interruptBefore: ["tools"] }],
    "the recursion limit": [{ deny: "x" }, { recursionLimit: 1 }],
  };
  for (const [name, [rule, config, build]] of Object.entries(endings)) {
    const script = [[call("a"), call("b")]];
    const policy = { rules: [{ allow: "*" }, rule] };
    const { cord, agent, names } = await guardedLoop(t, { policy, script, build, bodies: { a: "A.", b: "B." } });
    await agent.invoke(says("hi"), on("t", config)).catch(() => {});
    if (rule.halt) await cord.reset("thread:t");
    const { messages } = await agent.invoke(says("And?"), on("t"));
    assert.deepEqual(
      [names(), texts(messages).map((text) => text.slice(0, 17))],
      [[], Array(2).fill("killcord: not run")],
      name,
    );
  }
});

test("a call that waits at its own interrupt is not called unknown, and one whose resume never ended is", async (t) => {
  const bodies = { ask: () => interrupt("Sure?"), slow: never };
  const policy = { rules: [{ allow: "*" }] };
  const asking = await guardedLoop(t, { policy, script: [call("ask")], bodies });
  await asking.agent.invoke(says("hi"), on("t"));
  assert.match(texts((await asking.agent.invoke(says("And?"), on("t"))).messages)[0], /^killcord: not finished/);

  const { cord, agent, names } = await guardedLoop(t, { policy, script: [call("slow")], bodies });
  await agent.invoke(says("hi"), on("t", { interruptBefore: ["tools"] }));
  const hung = assert.rejects(agent.invoke(null, on("t")), Halted);
  await until("the tool runs", () => names().length > 0);
  assert.match(texts((await agent.invoke(says("And?"), on("t"))).messages)[0], /^killcord: outcome unknown/);
  await cord.stop("all");
  await hung;
});

test("the model reads a tool's NotRun, and may make the call again", async (t) => {
  let tries = 0;
  const send = () => (++tries > 1 ? "Sent." : Promise.reject(new NotRun("The mail server is busy.")));
  const policy = { rules: [{ allow: "*" }], effects: ["send"], budgets: [{ calls: 1 }] };
  const { agent } = await guardedLoop(t, { policy, script: [call("send"), call("send")], bodies: { send } });
  assert.match(texts((await agent.invoke(says("hi"), on("t"))).messages).join("|"), /server is busy.*\|Sent\./s);
});

for (const how of ["a checkpoint's id", "updateState"]) {
  test(`after time travel by ${how}, a reworded effect needs a review`, async (t) => {
    const script = [
      call("send", { text: "Hi" }),
      "Sent.",
      call("send", { text: "Bye" }),
      "Sent.",
      call("send", { text: "Bye!" }),
    ];
    const policy = { rules: [{ allow: "*" }], effects: ["send"] };
    const { agent, ran } = await guardedLoop(t, { policy, script, bodies: { send: "Sent." } });
    await agent.invoke(says("Greet her."), on("t"));
    await agent.updateState(on("t"), says("A note."), "tools");
    const { config } = await agent.getState(on("t"));
    await agent.invoke(says("Say goodbye."), config);
    assert.equal(ran.length, 2);
    if (how === "updateState") await agent.updateState(config, says("Say goodbye!"), "tools");
    const { __interrupt__ } = await agent.invoke(null, how === "updateState" ? on("t") : config);
    assert.deepEqual([ran.length, __interrupt__.length], [2, 1]);
  });
}
