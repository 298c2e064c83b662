import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { ToolMessage } from "@langchain/core/messages";
import { RunnableLambda } from "@langchain/core/runnables";
import { tool } from "@langchain/core/tools";
import {
  Command,
  entrypoint,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  START,
  StateGraph,
  task,
} from "@langchain/langgraph";
import { createReactAgent } from "@langchain/langgraph/prebuilt";
import { guard, guardTools, rewind } from "killcord/langgraph";
import { createAgent } from "langchain";
import { z } from "zod";
import { gateOf } from "../../support/cord.js";
import {
  cordFor,
  guardedLoop,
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

const policy = { rules: [{ review: "refund" }, { allow: ["look", "mail", "ask", "fail"] }] };
const resume = (value = true) => new Command({ resume: value });
const reviewsIn = (result) => (result.__interrupt__ ?? []).flatMap(({ value }) => value.review_ids);
const refunding = (t) =>
  guardedLoop(t, { policy, script: [call("refund", { cents: 600 })], bodies: { refund: "refunded" } });

test("a review is an interrupt, and only an approval in the ledger lets the call run", async (t) => {
  const { cord, agent, ran } = await refunding(t);
  const held = await agent.invoke(says("hi"), on("t"));
  const [review] = await cord.reviews();
  assert.deepEqual(
    held.__interrupt__.map(({ value }) => value),
    [{ type: "action_required", review_ids: [review.id] }],
  );
  assert.deepEqual([review.node, review.args], ["tools", { cents: 600 }]);
  assert.equal((await runsOf(cord))[0].state, "paused");

  for (const input of [resume(), resume({ approved: true }), resume({ [held.__interrupt__[0].id]: true }), null]) {
    assert.deepEqual(reviewsIn(await agent.invoke(input, on("t"))), [review.id]);
  }
  assert.deepEqual(ran, []);
  await cord.approve(review.id);
  assert.equal((await agent.invoke(null, on("t"))).messages.at(-1).text, "done");
  assert.equal(ran.length, 1);
});

test("an approval does not cover a call that was changed before the resume", async (t) => {
  const { cord, agent, ran } = await refunding(t);
  const held = await agent.invoke(says("hi"), on("t"));
  await cord.approve(reviewsIn(held)[0]);
  const asked = held.messages.at(-1);
  asked.tool_calls[0].args.cents = 6000;
  await agent.updateState(on("t"), { messages: [asked] }, "model");
  const [second] = reviewsIn(await agent.invoke(null, on("t")));
  assert.deepEqual(
    (await cord.reviews()).map(({ id, args }) => [id, args]),
    [[second, { cents: 6000 }]],
  );
  assert.deepEqual(ran, []);
});

test("a reviewer's edit runs in the place of the call, in each kind of tool, unless the schema refuses it", async (t) => {
  const cord = await cordFor(t, policy);
  const ran = [];
  const fields = { name: "refund", schema: z.object({ cents: z.number().max(1000) }) };
  const body = (args) => `refunded ${ran.push(args) && args.cents}`;
  const kinds = {
    plain: (graph) => guard(graph([tool(body, fields)]), { cord }),
    runnable: (graph) => guard(graph([RunnableLambda.from(body).asTool(fields)]), { cord }),
    alone: (graph) => graph(guardTools([tool(body, fields)], { cord })),
  };
  for (const [kind, guarded] of Object.entries(kinds)) {
    for (const cents of [250, 5000]) {
      const model = new ScriptedModel([call("refund", { cents: 600 })]);
      const agent = guarded((tools) => toolLoop(model, tools, { checkpointer: new MemorySaver() }));
      const [id] = reviewsIn(await agent.invoke(says("hi"), on(kind + cents)));
      await cord.approve(id, { args: { cents } });
      const { messages } = await agent.invoke(resume(), on(kind + cents));
      assert.deepEqual(ran.splice(0), cents === 250 ? [{ cents }] : [], kind);
      assert.match(messages.at(-2).text, new RegExp(`arguments: \\{"cents":${cents}\\}`), kind);
    }
  }
});

test("the model is told of an edit, though its node was interrupted again after the call", async (t) => {
  const script = [[call("refund", { cents: 600 }), call("refund", { cents: 700 })]];
  const { cord, agent, ran, model } = await guardedLoop(t, { policy, script, bodies: { refund: '{"ok":true}' } });
  await agent.invoke(says("hi"), on("t"));
  const [first, second] = (await cord.reviews()).sort((a, b) => a.args.cents - b.args.cents);
  await cord.approve(first.id, { args: { cents: 60 } });
  assert.deepEqual(reviewsIn(await agent.invoke(resume(), on("t"))), [second.id]);
  await cord.approve(second.id);
  await agent.invoke(resume(), on("t"));
  assert.deepEqual(
    ran.map(([, { cents }]) => cents),
    [60, 700],
  );
  assert.match(model.prompts.at(-1).at(-1).text, /edited arguments: \{"cents":60\}/);
});

test("an interrupt's review lasts a day, and when it expires the model and the app are told", async (t) => {
  const lasting = await refunding(t);
  await lasting.agent.invoke(says("hi"), on("t"));
  const [{ at, expires }] = await lasting.cord.reviews();
  assert.equal(expires - at, 86_400_000);

  const brief = { ...policy, reviews: { expires: "1ms" } };
  const { cord, agent, ran, model } = await guardedLoop(t, {
    policy: brief,
    script: [call("refund")],
    bodies: { refund: "" },
  });
  const events = [];
  cord.on("expire", ({ review }) => events.push(review));
  const ids = reviewsIn(await agent.invoke(says("hi"), on("late")));
  await until("the review expires", async () => (await cord.reviews({ target: "thread:late" })).length === 0);
  assert.deepEqual(reviewsIn(await agent.invoke(resume(), on("late"))), []);
  assert.match(model.prompts.at(-1).at(-1).text, /none came in time/);
  await until("the event comes", () => events.length > 0);
  assert.deepEqual([events, ran], [ids, []]);
});

test("when the user writes again, the model may take the call up again, or else its review is void", async (t) => {
  const refund = call("refund", { cents: 600 });
  const script = [refund, refund, "Refunded.", refund, "All right."];
  const { cord, agent, ran, model } = await guardedLoop(t, { policy, script, bodies: { refund: "refunded" } });
  const events = [];
  cord.on("void", ({ review }) => events.push(review));
  const [kept] = reviewsIn(await agent.invoke(says("Refund me."), on("a")));
  assert.deepEqual(reviewsIn(await agent.invoke(says("Any news?"), on("a"))), [kept]);
  assert.match(model.prompts.at(-1).at(-1).text, /earlier call of refund was waiting for a person/);
  await cord.approve(kept);
  await agent.invoke(resume(), on("a"));

  const [dropped] = reviewsIn(await agent.invoke(says("Refund me."), on("b")));
  await agent.invoke(says("Never mind."), on("b"));
  await assert.rejects(cord.approve(dropped), /is void\. The user sent a new message/);
  await until("the event comes", () => events.length > 0);
  assert.deepEqual([events, ran.length], [[dropped], 1]);
});

test("a user's answer to another node's question leaves a review open", async (t) => {
  const cord = await cordFor(t, policy);
  const { tools, ran } = recording({ refund: "refunded" });
  let asked;
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("pay", async () => {
      asked = tools[0].invoke({ cents: 600 });
      await asked;
    })
    .addNode("ask", async () => {
      const answer = interrupt("Which card?");
      await asked.catch(() => {});
      return says(answer);
    })
    .addEdge(START, "pay")
    .addEdge(START, "ask");
  const agent = guard(graph.compile({ checkpointer: new MemorySaver() }), { cord });
  const question = (await agent.invoke(says("hi"), on("t"))).__interrupt__.find(({ value }) => !value.review_ids);
  await agent.invoke(resume({ [question.id]: "The blue one." }), on("t"));
  await cord.approve((await cord.reviews())[0].id);
  await agent.invoke(null, on("t"));
  assert.equal(ran.length, 1);
});

test("an approval is spent once, and a rewind does not bring it back", async (t) => {
  const { cord, agent, ran } = await refunding(t);
  await cord.approve(reviewsIn(await agent.invoke(says("hi"), on("t")))[0]);
  await agent.invoke(resume(), on("t"));
  await rewind(agent, "t", { safe: (_, { next }) => next.includes("tools") });
  assert.equal(reviewsIn(await agent.invoke(resume(), on("t"))).length, 1);
  assert.equal(ran.length, 1);
});

test("a rejection holds whatever the resume says, and the model reads its note", async (t) => {
  const { cord, agent, ran, model } = await refunding(t);
  await cord.reject(reviewsIn(await agent.invoke(says("hi"), on("t")))[0], { note: "Offer a voucher." });
  await agent.invoke(resume(), on("t"));
  assert.match(model.prompts.at(-1).at(-1).text, /Offer a voucher/);
  assert.deepEqual(ran, []);
});

const BUILDS = {
  "a ToolNode": toolLoop,
  createReactAgent: (llm, tools, options) => createReactAgent({ llm, tools, ...options }),
  createAgent: (model, tools, options) => createAgent({ model, tools, ...options }),
  "a subgraph": (model, tools, options) => oneNode(toolLoop(model, tools), options),
};

for (const [name, build] of Object.entries(BUILDS)) {
  test(`in ${name}, the calls beside those under review run once, however often the thread is resumed`, async (t) => {
    const { cord, agent, names } = await guardedLoop(t, {
      build,
      policy,
      script: [[call("look"), call("refund", { order: 1 }), call("mail"), call("fail"), call("refund", { order: 2 })]],
      bodies: {
        look: () => sleep(20, { found: 1 }),
        mail: (_, { toolCall }) => new Command({ update: { messages: [new ToolMessage("mailed", toolCall.id)] } }),
        fail: () => Promise.reject(new Error("no such page")),
        refund: ({ order }) => `refunded ${order}`,
      },
    });
    const reviews = reviewsIn(await agent.invoke(says("hi"), on("t")));
    assert.equal(reviews.length, 2);
    await cord.approve(reviews[0]);
    assert.deepEqual(reviewsIn(await agent.invoke(null, on("t"))), [reviews[1]]);
    await cord.approve(reviews[1]);
    const { messages } = await agent.invoke(resume(), on("t"));
    assert.deepEqual(names().sort(), ["fail", "look", "mail", "refund", "refund"]);
    const texts = resultsIn(messages).map(({ text }) => text.split("\n")[0]);
    assert.deepEqual(texts.sort(), ["Error: no such page", "mailed", "refunded 1", "refunded 2", '{"found":1}']);
  });
}

test("a hand-written node does not repeat the calls that it made before a review", async (t) => {
  for (const durability of ["async", "exit"]) {
    const cord = await cordFor(t, policy);
    const { names, tools } = recording({ mail: () => `mail ${names().length}`, refund: "refunded" });
    const work = async () => ({
      messages: [await tools[0].invoke({}), await tools[0].invoke({}), await tools[1].invoke({})],
    });
    const agent = guard(oneNode(work, { checkpointer: new MemorySaver() }), { cord });
    await cord.approve(reviewsIn(await agent.invoke(says("hi"), on("t", { durability })))[0]);
    const { messages } = await agent.invoke(resume(), on("t", { durability }));
    assert.deepEqual(
      messages.map(({ text }) => text),
      ["hi", "mail 1", "mail 2", "refunded"],
    );
  }
});

test("of two sub-agents in one node, the one under review resumes where it was", async (t) => {
  const inner = recording({ look: "seen", refund: "refunded" });
  const sub = toolLoop(
    new ScriptedModel((messages) => (messages.length === 1 ? call(messages[0].text) : messages.at(-1).text)),
    inner.tools,
  );
  const { cord, agent } = await guardedLoop(t, {
    policy,
    script: [[call("ask", { to: "look" }), call("ask", { to: "refund" })]],
    bodies: { ask: async ({ to }) => (await sub.invoke(says(to))).messages.at(-1).text },
  });
  await cord.approve(reviewsIn(await agent.invoke(says("hi"), on("t")))[0]);
  const { messages } = await agent.invoke(resume(), on("t"));
  assert.deepEqual(
    resultsIn(messages).map(({ text }) => text),
    ["seen", "refunded"],
  );
  assert.deepEqual(inner.names(), ["look", "refund"]);
});

test("the value that resumes a review never answers the node's own question", async (t) => {
  const cord = await cordFor(t, policy);
  const { ran, tools } = recording({ refund: "refunded" });
  const work = async () => ({ messages: [interrupt("before?"), await tools[0].invoke({}), interrupt("after?")] });
  const agent = guard(oneNode(work, { checkpointer: new MemorySaver() }), { cord });
  await agent.invoke(says("hi"), on("t"));
  await cord.approve(reviewsIn(await agent.invoke(resume("one"), on("t")))[0]);
  assert.equal((await agent.invoke(resume("meant for the review"), on("t"))).__interrupt__[0].value, "after?");
  const { messages } = await agent.invoke(resume("two"), on("t"));
  assert.deepEqual(
    messages.map(({ text }) => text),
    ["hi", "one", "refunded", "two"],
  );
  assert.equal(ran.length, 1);
});

test("a node, and a call in a functional task, can be reviewed", async (t) => {
  const cord = await cordFor(t, {
    rules: [{ review: "work", scope: "node" }, { review: "refund" }, { allow: "look" }],
  });
  const { names, tools } = recording({ look: "seen", refund: "refunded" });
  const checkpointer = new MemorySaver();
  const pay = task("pay", () => tools[1].invoke({}));
  const graphs = [
    oneNode(() => tools[0].invoke({}).then(() => ({})), { checkpointer }),
    entrypoint({ name: "flow", checkpointer }, () => pay()),
  ];
  for (const [index, graph] of graphs.entries()) {
    const agent = guard(graph, { cord });
    const [review] = reviewsIn(await agent.invoke(says("hi"), on(`t${index}`)));
    assert.equal(names().length, index);
    await cord.approve(review);
    await agent.invoke(resume(), on(`t${index}`));
  }
  assert.deepEqual(names(), ["look", "refund"]);
});

test("without a checkpointer the call waits, and the wait does not spend a time budget", async (t) => {
  const cord = await cordFor(t, { ...policy, budgets: [{ time: "1m", per: "run" }] });
  const { ran, tools } = recording({ refund: "refunded" });
  const running = guard(toolLoop(new ScriptedModel([call("refund")]), tools), { cord }).invoke(says("hi"));
  const review = await until("it is held", async () => (await cord.reviews())[0]);
  const pulses = t.mock.method(gateOf(cord).ledger, "pulse");
  // Both clocks move, or the run would take the time for a sleep of its machine.
  for (const clock of [Date, performance]) {
    const now = clock.now.bind(clock);
    t.mock.method(clock, "now", () => now() + 90_000);
  }
  await until("the run has reported its time", () => pulses.mock.callCount() > 0);
  assert.deepEqual(ran, []);
  await cord.approve(review.id);
  assert.equal((await running).messages.at(-1).text, "done");
  assert.equal(ran.length, 1);
});

test("an effect that asks its own question with interrupt runs after the answer", async (t) => {
  const sent = [];
  const { agent } = await guardedLoop(t, {
    policy: { ...policy, effects: ["mail"] },
    script: [call("mail")],
    bodies: { mail: () => `sent ${sent.push(interrupt("to whom?"))}` },
  });
  await agent.invoke(says("hi"), on("t"));
  await agent.invoke(resume("ana"), on("t"));
  assert.deepEqual(sent, ["ana"]);
});
