import assert from "node:assert/strict";
import { test } from "node:test";
import { AIMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { Annotation, END, MessagesAnnotation, Send, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { Killcord } from "killcord";
import { guard, Halted, loopRouter } from "killcord/langgraph";
import { createAgent } from "langchain";
import { guardedLoop, on, oneNode, recording, resultsIn, says } from "../../support/graphs.js";
import { HEALTHY, NOUNS, STUCK } from "../../support/loop-cases.js";
import { call, ScriptedModel } from "../../support/scripted-model.js";

const policy = { version: 1, agent: "a", rules: [{ allow: "*" }, { deny: "delete_account" }] };
const guarded = (graph) => guard(graph, { policy, ledger: "memory" });
const long = { recursionLimit: 1000 };

/** Plays the steps through a graph with a node for each actor. A step of the user's starts a new invocation. */
async function play(steps) {
  let at = 0;
  const model = new ScriptedModel(() =>
    steps[at].kind === "call" ? call(steps[at].name, steps[at].args) : steps[at].text,
  );
  const names = steps.filter(({ kind }) => kind === "call").map(({ name }) => name);
  const { tools } = recording(Object.fromEntries(names.map((name) => [name, () => steps[at].result])));
  async function act() {
    if (steps[at].kind === "summary") return { messages: [new HumanMessage(steps[at++].text)] };
    const reply = await model.invoke("Go on.");
    const [asked] = reply.tool_calls;
    const result = asked ? [await tools.find(({ name }) => name === asked.name).invoke(asked)] : [];
    at++;
    return { messages: [reply, ...result] };
  }
  const actorOf = (step) => step.actor ?? "assistant";
  const route = () => (at === steps.length || steps[at].kind === "user" ? END : actorOf(steps[at]));
  // Only the latest messages are kept, as after a compaction.
  const builder = new StateGraph(Annotation.Root({ messages: Annotation }));
  for (const actor of new Set(steps.map(actorOf))) builder.addNode(actor, act).addConditionalEdges(actor, route);
  const agent = guarded(builder.addConditionalEdges(START, route).compile());
  while (at < steps.length)
    await agent.invoke(says(steps[at].kind === "user" ? steps[at++].text : "Do the job."), on("t", long));
}

for (const [name, steps] of Object.entries(STUCK)) {
  test(`a guarded graph is stopped for ${name}`, () => assert.rejects(play(steps), { name: "Halted", cause: "loop" }));
}

for (const [name, steps] of Object.entries(HEALTHY)) {
  test(`a guarded graph is left alone for ${name}`, () => assert.doesNotReject(play(steps)));
}

test("the model is nudged before it is stopped, and a resume does not clear what it did", async (t) => {
  const { agent, model, ran } = await guardedLoop(t, {
    policy,
    script: () => call("look"),
    bodies: { look: "nothing new" },
  });
  await assert.rejects(agent.invoke(says("hi"), on("t")), Halted);
  assert.match(resultsIn(model.prompts.at(-1))[2].text, /^nothing new\n\n.*3 times/);
  assert.equal(ran.length, 5);
  await assert.rejects(agent.invoke(null, on("t")), Halted);
  assert.equal(ran.length, 5);
});

test("calls to a tool that does not exist are a loop too", async (t) => {
  const { agent, model } = await guardedLoop(t, { policy, script: () => call("imagined") });
  await assert.rejects(agent.invoke(says("hi"), on("t")), { cause: "loop" });
  assert.ok(model.prompts.length < 10);
});

function cycle(nodes, fields, route = (next) => () => next) {
  const builder = new StateGraph(Annotation.Root(Object.fromEntries(fields.map((field) => [field, Annotation]))));
  const names = Object.keys(nodes);
  for (const [index, name] of names.entries())
    builder.addNode(name, nodes[name]).addConditionalEdges(name, route(names[(index + 1) % names.length]));
  return builder.addEdge(START, names[0]).compile();
}

test("a state that keeps coming back is a loop, with or without messages beside it", async () => {
  const flip = ({ on }) => ({ on: !on });
  await assert.rejects(guarded(cycle({ flip }, ["on"])).invoke({ on: true }, long), { cause: "loop" });
  await assert.rejects(guarded(cycle({ flip }, ["on", "messages"])).invoke({ on: true, ...says("hi") }, long), {
    cause: "loop",
  });
});

test("agents that talk through a transcript of plain text are heard", async () => {
  const model = new ScriptedModel(() => "Thank you so much!");
  const speak = async ({ transcript }) => ({
    transcript: [...transcript, (await model.invoke(transcript.join("\n"))).text],
  });
  await assert.rejects(
    guarded(cycle({ alice: speak, bob: speak }, ["transcript"])).invoke({ transcript: ["Hi."] }, long),
    { cause: "loop" },
  );
});

test("the same labels for one document after another are no loop, in turn or fanned out", async () => {
  const model = new ScriptedModel(() => "positive");
  const label = async ({ at, labels }) => ({ at: at + 1, labels: [...labels, (await model.invoke(NOUNS[at])).text] });
  const until30 =
    (next) =>
    ({ at }) =>
      at < 30 ? next : END;
  for (const nodes of [{ label }, { tone: label, urgency: label }]) {
    assert.equal((await guarded(cycle(nodes, ["at", "labels"], until30)).invoke({ at: 0, labels: [] }, long)).at, 30);
  }
  const fan = new StateGraph(MessagesAnnotation)
    .addNode("vote", async () => ({ messages: [await model.invoke("Is it?")] }))
    .addConditionalEdges(START, () => NOUNS.slice(0, 9).map(() => new Send("vote", {})));
  assert.equal((await guarded(fan.compile()).invoke(says("hi"))).messages.length, 10);
});

function routed(script, bodies, options) {
  const model = new ScriptedModel(script);
  const { ran, tools } = recording(bodies);
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
    .addNode("tools", new ToolNode(tools))
    .addNode("give_up", () => ({ messages: [new AIMessage("I give up.")] }))
    .addEdge(START, "model")
    .addConditionalEdges("model", toolsCondition)
    .addConditionalEdges("tools", loopRouter("model", { exit: "give_up", ...options }))
    .compile();
  return { ran, last: async (input = says("hi")) => (await graph.invoke(input, long)).messages.at(-1).text };
}

test("a router sends a stuck graph to its exit, and counts each invocation by itself", async () => {
  const { ran, last } = routed(() => call("look"), { look: "nothing new" }, { repeats: 4 });
  assert.deepEqual(await Promise.all([last(), last()]), ["I give up.", "I give up."]);
  assert.equal(ran.length, 8);
});

test("a router reads a history back to the user's last message, and no further", async () => {
  const earlier = [1, 2, 3, 4].flatMap((n) => [
    new AIMessage({ content: "", tool_calls: [{ id: `${n}`, name: "look", args: {} }] }),
    new ToolMessage("nothing new", `${n}`),
  ]);
  for (const [messages, calls] of [
    [["hi", ...earlier], 1],
    [["hi", ...earlier, "again"], 5],
  ]) {
    const { ran, last } = routed(() => call("look"), { look: "nothing new" });
    await last({ messages });
    assert.equal(ran.length, calls);
  }
});

test("a router leaves a graph alone while it makes progress", async () => {
  const { last } = routed((_, { turn }) => (turn < 30 ? call("page", { n: turn }) : "finished"), {
    page: ({ n }) => NOUNS[n],
  });
  assert.equal(await last(), "finished");
});

test("a router watches a state without messages, and tells its exit what it found", async () => {
  const found = [];
  const exit = (finding) => found.push(finding.detector) && END;
  await cycle({ flip: ({ on }) => ({ on: !on }) }, ["on"], (next) => loopRouter(() => next, { exit })).invoke(
    { on: true },
    long,
  );
  assert.deepEqual(found, ["state"]);
  assert.throws(() => loopRouter("a", {}), /needs an exit/);
  assert.throws(() => loopRouter("a", { exit: END, repeets: 3 }), /Did you mean "repeats"/);
});

test("a line of nodes that change nothing is no loop", async () => {
  const idle = NOUNS.slice(0, 12).map((name) => [name, () => ({})]);
  const graph = new StateGraph(Annotation.Root({ n: Annotation })).addSequence(idle).addEdge(START, NOUNS[0]).compile();
  assert.deepEqual(await guarded(graph).invoke({ n: 1 }), { n: 1 });
});

test("the calls of one reply do not stop a run before the model has read the nudge", async (t) => {
  const down = () => Promise.reject(new Error("The service is down."));
  for (const build of [undefined, (model, tools, options) => createAgent({ model, tools, ...options })]) {
    for (const name of ["weather", "delete_account"]) {
      const many = NOUNS.slice(0, 14).map((city) => call(name, { city }));
      const play = (script) => guardedLoop(t, { policy, script, build, bodies: { [name]: down } });
      const heeds = await play([many, "It is down."]);
      await heeds.agent.invoke(says("hi"), on("t"));
      assert.ok(heeds.model.prompts[1].some(({ text }) => /failed or been refused/.test(text)));
      await assert.rejects((await play([many, many[0]])).agent.invoke(says("hi"), on("t")), { cause: "loop" });
    }
  }
});

test("a node that never asks a LangChain model again is stopped all the same", async () => {
  const { tools, ran } = recording({ look: "the same" });
  async function work() {
    for (let id = 0; id < 100; id++) await tools[0].invoke({ type: "tool_call", id: `c${id}`, name: "look", args: {} });
  }
  await assert.rejects(guarded(oneNode(work)).invoke(says("hi")), { cause: "loop" });
  assert.equal(ran.length, 33);
});

test("a graph that gets its thread from a run around it is a loop when retried, and not when asked again", async (t) => {
  const cord = await Killcord.open({ policy, ledger: "memory" });
  t.after(() => cord.close());
  for (const [thread, calls] of [
    ["retried", 5],
    ["asked", 7],
  ]) {
    const { tools, ran } = recording({ charge: () => (thread === "asked" ? "Paid." : assert.fail("It is down.")) });
    const agent = guard(
      oneNode(() => tools[0].invoke({}).then(() => ({}))),
      { cord },
    );
    for (let attempt = 1; attempt <= 7; attempt++)
      await cord.run({ thread }, () => agent.invoke({ ...says("Charge it."), attempt })).catch(() => {});
    assert.equal(ran.length, calls, thread);
  }
});

test("a job that a queue gives up on in the middle of a call, and retries, is a loop", async () => {
  let timeout;
  const hangs = () => new Promise(() => timeout.abort(new Error("The job timed out.")));
  const { tools, ran } = recording({ charge: hangs });
  const agent = guarded(oneNode(() => tools[0].invoke({})));
  const errors = [];
  for (let retry = 0; retry < 7; retry++) {
    timeout = new AbortController();
    errors.push(await agent.invoke(says("Charge it."), on("t", { signal: timeout.signal })).catch((error) => error));
  }
  assert.equal(ran.length, 5);
  assert.ok(errors.at(-1) instanceof Halted);
});
