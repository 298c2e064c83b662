import assert from "node:assert/strict";
import { test } from "node:test";
import { tool } from "@langchain/core/tools";
import { Annotation, END, entrypoint, MessagesAnnotation, Send, START, StateGraph, task } from "@langchain/langgraph";
import { guard } from "killcord/langgraph";
import { createAgent } from "langchain";
import { z } from "zod";
import { on, recording, says, toolLoop } from "../../support/graphs.js";
import { NOUNS } from "../../support/loop-cases.js";
import { call, ScriptedModel } from "../../support/scripted-model.js";

const policy = { version: 1, agent: "a", rules: [{ allow: "*" }] };
const run = (graph, input = {}) => guard(graph, { policy, ledger: "memory" }).invoke(input, { recursionLimit: 200 });
const LOOP = { name: "Halted", cause: "loop" };
const TOPICS = NOUNS.slice(0, 9);
const State = Annotation.Root({
  notes: Annotation({ reducer: (notes, more) => notes.concat(more), default: () => [] }),
});

const asTools = (build) => (work, rounds) => {
  const delegate = tool(({ topic }) => work(topic), { name: "delegate", schema: z.object({ topic: z.string() }) });
  const all = TOPICS.map((topic) => call("delegate", { topic }));
  return run(build(new ScriptedModel((_, { turn }) => (turn < rounds ? all : "done")), [delegate]), says("go"));
};

/** Each does `work` on all the topics at once, and does that `rounds` times. */
const FANS = {
  Send(work, rounds) {
    const fan = ({ notes }) =>
      notes.length < rounds * TOPICS.length ? TOPICS.map((topic) => new Send("work", { topic })) : END;
    const graph = new StateGraph(State)
      .addNode("plan", () => ({}))
      .addNode("work", async ({ topic }) => ({ notes: [await work(topic)] }))
      .addEdge(START, "plan")
      .addConditionalEdges("plan", fan)
      .addEdge("work", "plan");
    return run(graph.compile());
  },
  "a ToolNode": asTools(toolLoop),
  createAgent: asTools((model, tools) => createAgent({ model, tools })),
};

function researcher() {
  const { tools, names } = recording({ list_tables: "orders, users" });
  const agent = toolLoop(
    new ScriptedModel((messages) => (messages.length === 1 ? call("list_tables") : "Fine.")),
    tools,
  );
  return { names, work: async (topic) => `${topic}: ${(await agent.invoke(says(topic))).messages.at(-1).text}` };
}

for (const [name, fan] of Object.entries(FANS)) {
  test(`sub-agents that ${name} fans out may all make one call, but not round after round`, async () => {
    const { work, names } = researcher();
    await fan(work, 1);
    assert.equal(names().length, TOPICS.length);
    await assert.rejects(fan(work, 5), LOOP);
  });
}

test("branches and tasks may each make the same call at once, and tasks that make it in turn are a loop", async () => {
  const { tools, ran } = recording({ get_rate: "1.08" });
  const convert = () => tools[0].invoke({});
  const step = task("convert", convert);
  await FANS.Send(convert, 1);
  await run(entrypoint("together", () => Promise.all(TOPICS.map((topic) => step(topic)))));
  assert.equal(ran.length, 2 * TOPICS.length);
  const inTurn = entrypoint("inTurn", async () => {
    for (const topic of TOPICS) await step(topic);
  });
  await assert.rejects(run(inTurn), LOOP);
});

test("a guarded graph that is a node of another graph is still one agent", async () => {
  const { tools, ran } = recording({ look: "the same" });
  const model = new ScriptedModel((messages) => (messages.at(-1).type === "tool" ? "Hm." : call("look")));
  const outer = new StateGraph(MessagesAnnotation)
    .addNode("agent", guard(toolLoop(model, tools), { policy, ledger: "memory" }))
    .addEdge(START, "agent")
    .addEdge("agent", "agent");
  await assert.rejects(outer.compile().invoke(says("go"), on("t")), LOOP);
  assert.equal(ran.length, 5);
});

test("a sub-agent may give one answer about document after document, but not to another's same answer", async () => {
  const agent = toolLoop(new ScriptedModel(() => "No faults were found in it."), []);
  const ask = async (text) => (await agent.invoke(says(text))).messages.at(-1).text;
  const checker = new StateGraph(State)
    .addNode("check", async ({ notes }) => ({ notes: [await ask(NOUNS[notes.length])] }))
    .addEdge(START, "check")
    .addConditionalEdges("check", ({ notes }) => (notes.length < 12 ? "check" : END));
  assert.equal((await run(checker.compile())).notes.length, 12);

  const speak = async ({ notes }) => ({ notes: [await ask(`Answer this: ${notes.at(-1)}`)] });
  const debate = new StateGraph(State).addNode("pro", speak).addNode("con", speak);
  await assert.rejects(run(debate.addEdge(START, "pro").addEdge("pro", "con").addEdge("con", "pro").compile()), LOOP);
});
