import assert from "node:assert/strict";
import { test } from "node:test";
import { BaseRetriever } from "@langchain/core/retrievers";
import { RunnableLambda } from "@langchain/core/runnables";
import { StructuredTool, tool } from "@langchain/core/tools";
import { FakeLLM } from "@langchain/core/utils/testing";
import { Annotation, entrypoint, interrupt, MemorySaver, Send, START, StateGraph, task } from "@langchain/langgraph";
import { createReactAgent } from "@langchain/langgraph/prebuilt";
import { Denied, guard, guardTools, Halted } from "killcord/langgraph";
import { createAgent, createMiddleware } from "langchain";
import { z } from "zod";
import {
  cordFor,
  guardedLoop,
  never,
  on,
  oneNode,
  recording,
  recordsOf,
  resultsIn,
  runsOf,
  says,
  toolLoop,
} from "../../support/graphs.js";
import { call, ScriptedModel } from "../../support/scripted-model.js";
import { until } from "../../support/until.js";

const RULES = [{ allow: "search_tickets" }, { allow: "issue_refund", when: "args.cents <= 50000" }];
const options = (policy = {}) => ({
  policy: { version: 1, agent: "support", rules: RULES, ...policy },
  ledger: "memory",
});
const BODIES = { search_tickets: "one ticket", issue_refund: "refunded", delete_account: "deleted" };
const SCRIPT = [
  call("issue_refund", { cents: 30000 }),
  call("issue_refund", { cents: 1200000 }),
  call("delete_account"),
  "Sorry.",
];
const ONLY_THE_SMALL_REFUND = [["issue_refund", { cents: 30000 }]];

const passing = createMiddleware({ name: "passing", wrapToolCall: (request, handler) => handler(request) });
const BUILDS = {
  "a ToolNode": toolLoop,
  createReactAgent: (llm, tools) => createReactAgent({ llm, tools }),
  createAgent: (model, tools) => createAgent({ model, tools }),
  "createAgent with middleware": (model, tools) => createAgent({ model, tools, middleware: [passing] }),
  "a subgraph": (model, tools) => oneNode(toolLoop(model, tools)),
};

for (const [name, build] of Object.entries(BUILDS)) {
  test(`in ${name}, a refused call does not run, the model reads why, and the run goes on`, async () => {
    const model = new ScriptedModel(SCRIPT);
    const { ran, tools } = recording(BODIES);
    const { messages } = await guard(build(model, tools), options()).invoke(says("Refund me."));
    assert.deepEqual(ran, ONLY_THE_SMALL_REFUND);
    const results = resultsIn(model.prompts.at(-1));
    assert.deepEqual(
      results.map(({ status }) => status),
      ["success", "error", "error"],
    );
    assert.match(results[1].text, /^Refused by killcord: .*issue_refund/);
    assert.match(results[2].text, /^Refused by killcord: .*delete_account/);
    assert.equal(messages.at(-1).text, "Sorry.");
  });
}

async function drain(stream) {
  const chunks = [];
  for await (const chunk of await stream) chunks.push(chunk);
  return chunks;
}

const ENTRIES = {
  batch: (agent) => agent.batch([says("hi")]),
  stream: (agent) => drain(agent.stream(says("hi"), { streamMode: "messages" })),
  "streamEvents v2": (agent) => drain(agent.streamEvents(says("hi"), { version: "v2" })),
  "streamEvents v3": (agent) => drain(agent.streamEvents(says("hi"), { version: "v3" })),
  withConfig: (agent) =>
    agent
      .withConfig({ tags: ["a"] })
      .withConfig({ tags: ["b"] })
      .invoke(says("hi")),
  "a chain": (agent) => RunnableLambda.from(says).pipe(agent).invoke("hi"),
};

for (const [name, enter] of Object.entries(ENTRIES)) {
  test(`a graph is guarded through ${name}`, async (t) => {
    const cord = await cordFor(t, { rules: RULES });
    const { ran, tools } = recording(BODIES);
    await enter(guard(toolLoop(new ScriptedModel(SCRIPT), tools), { cord }));
    assert.deepEqual(ran, ONLY_THE_SMALL_REFUND);
    assert.deepEqual(
      (await runsOf(cord)).map(({ state, tokens }) => [state, tokens]),
      [["completed", 60]],
    );
  });
}

test("an agent stays guarded through withConfig and through its graph, and keeps a checkpointer set later", async () => {
  for (const reach of [(agent) => agent.withConfig({ tags: ["a"] }).withConfig({}), (agent) => agent.graph]) {
    const { ran, tools } = recording(BODIES);
    const original = createAgent({ model: new ScriptedModel(SCRIPT), tools });
    original.checkpointer = new MemorySaver();
    await reach(guard(original, options())).invoke(says("hi"), on("t"));
    assert.deepEqual(ran, ONLY_THE_SMALL_REFUND);
    assert.equal((await original.getState(on("t"))).values.messages.length, 8);
  }
});

test("the original graph and its tools are left unguarded", async () => {
  const { names, tools } = recording(BODIES);
  const graph = toolLoop(
    new ScriptedModel((messages) => (messages.length === 1 ? call("delete_account") : "ok")),
    tools,
  );
  await Promise.all([guard(graph, options()).invoke(says("hi")), graph.invoke(says("hi")), tools[0].invoke({})]);
  assert.deepEqual(names().sort(), ["delete_account", "search_tickets"]);
});

test("a guarded graph gives the same events, with the same config, as a bare one", async () => {
  const shape = async (wrap) => {
    const { tools } = recording({
      search_tickets: (_, config) => `${config.configurable.tenant} ${config.context.user}`,
    });
    const graph = wrap(toolLoop(new ScriptedModel([call("search_tickets"), "all done"]), tools));
    const config = { version: "v2", tags: ["x"], configurable: { tenant: "acme" }, context: { user: "ana" } };
    const events = await drain(graph.streamEvents(says("hi"), config));
    return events
      .map(({ event, name, tags, metadata, data }) => [event, name, tags, Object.keys(metadata), data.output?.content])
      .sort();
  };
  const bare = await shape((graph) => graph);
  assert.ok(bare.some((event) => event.at(-1) === "acme ana"));
  assert.deepEqual(await shape((graph) => guard(graph, options())), bare);
});

test("rules see the arguments that the tool will get, and its real name", async () => {
  const ran = [];
  const schema = z.object({ cents: z.number().default(999999) });
  const refund = tool((args) => ran.push(args), { name: "issue_refund", schema });
  const erase = tool(() => ran.push("erased"), { name: "delete_account", schema: z.object({}) });
  const graph = oneNode(async () => {
    await assert.rejects(refund.invoke({}), Denied);
    await assert.rejects(erase.invoke({}, { runName: "search_tickets", callbacks: [], configurable: {} }), Denied);
    await refund.invoke({ cents: 5 });
  });
  await guard(graph, options()).invoke(says("hi"));
  assert.deepEqual(ran, [{ cents: 5 }]);
});

test("every kind of tool is guarded, and still works when it is allowed", async () => {
  const ran = [];
  const did = (name) => ran.push(name) && name;
  class Classy extends StructuredTool {
    name = "classy";
    description = "";
    #schema = z.object({});
    get schema() {
      return this.#schema;
    }
    #word = "classy";
    async _call() {
      return did(this.#word);
    }
  }
  const schema = z.object({});
  const tools = [
    new Classy(),
    tool(() => did("text"), { name: "text" }),
    tool(() => [did("paired"), { rows: 1 }], { name: "paired", schema, responseFormat: "content_and_artifact" }),
    tool(
      async function* () {
        yield "half";
        return did("generator");
      },
      { name: "generator", schema },
    ),
    RunnableLambda.from(() => did("runnable")).asTool({ name: "runnable", schema }),
  ];
  const names = tools.map(({ name }) => name);
  const run = async (rules) => {
    const model = new ScriptedModel([names.map((name) => call(name, name === "text" ? { input: "x" } : {}))]);
    return resultsIn((await guard(toolLoop(model, tools), options({ rules })).invoke(says("hi"))).messages);
  };
  for (const result of await run(RULES)) assert.match(`${result.status} ${result.text}`, /^error Refused by killcord/);
  assert.deepEqual(ran, []);
  const results = await run([{ allow: names }]);
  assert.deepEqual(
    results.map(({ text }) => text),
    names,
  );
  assert.deepEqual(results[2].artifact, { rows: 1 });
});

test("a runnable used as a tool is judged once, whatever has been made of it and however it is called", async (t) => {
  const ran = [];
  const schema = z.object({ cents: z.coerce.number() });
  const pay = RunnableLambda.from(({ cents }) => ran.push(cents)).asTool({ name: "issue_refund", schema });
  const retrying = pay.withRetry({ stopAfterAttempt: 1 });
  const made = [pay, retrying, pay.withListeners({})];
  const [wrapped] = guardTools([Object.assign(pay.withRetry(), { name: pay.name })]);
  const ways = [
    (it, cents) => it.invoke({ cents }),
    (it, cents) => it.invoke({ type: "tool_call", id: "c", name: pay.name, args: { cents: String(cents) } }),
    (it, cents) => it.batch([{ cents }]),
    async (it, cents) => {
      for await (const _ of await it.stream({ cents }));
    },
  ];
  const uses = [
    ...made.flatMap((it) => ways.map((way) => [it, way])),
    [pay.withConfig({ tags: ["a"] }), ways[0]],
    [wrapped, ways[0]],
  ];
  const cord = await cordFor(t, { rules: RULES, loops: "off" });
  const node = async () => {
    for (const [index, [it, way]] of uses.entries()) {
      for (const cents of [index, 90_000])
        await way(it, cents).catch((error) => assert.ok(error instanceof Denied, error));
    }
  };
  await guard(oneNode(node), { cord }).invoke(says("hi"));
  assert.deepEqual(ran, [...uses.keys()]);
  const calls = (await recordsOf(cord, "action")).filter(({ scope }) => scope === "tool");
  assert.equal(calls.length, 2 * uses.length);
  assert.equal(await retrying.invoke({ cents: 90_000 }), uses.length + 1);
});

test("a tool that goes around LangChain's own call is an error until guardTools wraps it", async () => {
  let ran = 0;
  const stray = Object.assign(
    tool(() => "", { name: "stray", schema: z.object({}) }),
    { invoke: async () => `ran ${++ran}` },
  );
  const run = (tools, rules) =>
    guard(toolLoop(new ScriptedModel([call("stray")]), tools), options({ rules })).invoke(says("hi"));
  await assert.rejects(run([stray], RULES), /cannot see calls to the tool "stray".*guardTools/);
  await run(guardTools([stray]), RULES);
  assert.equal(ran, 0);
  await run(guardTools([stray]), [{ allow: "stray" }]);
  assert.equal(ran, 1);
});

test("a budget holds across the branches of a Send and the tasks of an entrypoint", async () => {
  const budgets = [{ tools: "issue_refund", sum: "args.cents", limit: 100, then: "deny" }];
  const orders = Array.from({ length: 20 }, (_, order) => ({ order, cents: 30 }));
  const builds = [
    (pay) =>
      new StateGraph(Annotation.Root({ order: Annotation, cents: Annotation }))
        .addNode("pay", pay)
        .addConditionalEdges(START, () => orders.map((order) => new Send("pay", order)))
        .compile(),
    (pay) => entrypoint("all", () => Promise.all(orders.map((order) => task("pay", pay)(order)))),
  ];
  for (const build of builds) {
    const { ran, tools } = recording({ issue_refund: ({ order }) => `refunded ${order}` });
    const pay = (order) =>
      tools[0].invoke(order).then(
        () => ({}),
        () => ({}),
      );
    await guard(build(pay), options({ budgets, loops: "off" })).invoke({});
    assert.equal(ran.length, 3);
  }
});

test("rules can refuse a node by its state, a model and a retriever", async (t) => {
  const ran = [];
  class Notes extends BaseRetriever {
    async _getRelevantDocuments(query) {
      ran.push(query);
      return [];
    }
  }
  const cord = await cordFor(t, {
    rules: [
      { deny: "work", scope: "node", when: "size(state.messages) > 1" },
      { deny: ["big-*", "fake"], scope: "model" },
      { deny: "Notes", scope: "rag", when: 'args.query == "salaries"' },
    ],
  });
  const big = new ScriptedModel([], { model: "big-1" });
  const graph = oneNode(async () => {
    await new Notes().invoke("holidays");
    await assert.rejects(new Notes().invoke("salaries"), Denied);
    await assert.rejects(big.invoke("hi"), Denied);
    await assert.rejects(drain(big.stream("hi")), Denied);
    await assert.rejects(drain(big.streamEvents("hi")), Denied);
    await assert.rejects(new FakeLLM({}).invoke("hi"), Denied);
  });
  const agent = guard(graph, { cord });
  await agent.invoke(says("hi"));
  await assert.rejects(agent.invoke({ messages: ["one", "two"] }), Denied);
  assert.deepEqual([ran, big.prompts], [["holidays"], []]);
  assert.deepEqual(
    (await runsOf(cord)).map(({ state }) => state),
    ["blocked", "completed"],
  );
});

test("labels can come from each invocation's config", async () => {
  const { ran, tools } = recording(BODIES);
  const model = new ScriptedModel((messages) =>
    messages.length === 1 ? call("delete_account", { by: messages[0].text }) : "ok",
  );
  const rules = [{ allow: "delete_account", when: 'labels.role == "admin"' }];
  const agent = guard(toolLoop(model, tools), {
    ...options({ rules }),
    labels: ({ context }) => ({ role: context.role }),
  });
  await Promise.all(["guest", "admin"].map((role) => agent.invoke(says(role), { context: { role } })));
  assert.deepEqual(ran, [["delete_account", { by: "admin" }]]);
});

test("a mistake in the policy or the options throws at once", () => {
  const graph = oneNode(() => ({}));
  assert.throws(() => guard(graph, options({ rulez: [] })), /rulez/);
  assert.throws(() => guard(graph, { policy: "/no/such/killcord.yaml" }), /killcord\.yaml/);
  assert.throws(() => guard(graph, { polcy: {} }), /Did you mean "policy"/);
  assert.throws(() => guard(graph.builder, options()), /Call \.compile\(\)/);
  assert.throws(() => guard(guard(graph, options()), options()), /guarded already/);
});

test("a run ends as completed, failed, paused or halted", async (t) => {
  const cord = await cordFor(t, { rules: [{ halt: "delete_account" }] });
  const { tools } = recording(BODIES);
  const ending = async (work, compile) => {
    const agent = guard(oneNode(work, { checkpointer: new MemorySaver(), ...compile }), { cord });
    const error = await agent.invoke(says("hi"), on(crypto.randomUUID())).then(
      () => undefined,
      (error) => error,
    );
    return [(await runsOf(cord))[0].state, error?.constructor];
  };
  assert.deepEqual(await ending(() => ({})), ["completed", undefined]);
  assert.deepEqual(await ending(() => Promise.reject(new RangeError())), ["failed", RangeError]);
  assert.deepEqual(await ending(() => interrupt("sure?")), ["paused", undefined]);
  assert.deepEqual(await ending(() => ({}), { interruptBefore: ["work"] }), ["paused", undefined]);
  assert.deepEqual(await ending(() => tools[2].invoke({})), ["halted", Halted]);
});

test("a stream that is closed early is a failed run, and its tool's outcome is unknown", async (t) => {
  const { cord, agent, ran } = await guardedLoop(t, {
    policy: { rules: RULES },
    script: [call("search_tickets")],
    bodies: { search_tickets: never },
  });
  for await (const _ of await agent.stream(says("hi"), on("t", { streamMode: "updates" }))) {
    await until("the tool runs", () => ran.length > 0);
    break;
  }
  await until("the run has failed", async () => (await runsOf(cord))[0].state === "failed");
  assert.equal((await recordsOf(cord, "outcome")).find(({ name }) => name === "search_tickets").status, "unknown");
});

test("a call that a node leaves behind is refused once the run has ended", async () => {
  const { ran, tools } = recording(BODIES);
  let release;
  let late;
  const graph = oneNode(() => {
    late = new Promise((resolve) => {
      release = resolve;
    }).then(() => tools[0].invoke({}));
  });
  await guard(graph, options()).invoke(says("hi"));
  release();
  await assert.rejects(late, /has ended/);
  assert.deepEqual(ran, []);
});

test("a test suite can reuse one thread id on the memory ledger", async () => {
  const { ran, tools } = recording(BODIES);
  const policy = { effects: ["issue_refund"], budgets: [{ calls: 1 }] };
  for (let round = 0; round < 8; round++) {
    const graph = toolLoop(new ScriptedModel([call("issue_refund", { cents: 1 })]), tools, {
      checkpointer: new MemorySaver(),
    });
    await guard(graph, options(policy)).invoke(says("hi"), on("1"));
  }
  assert.equal(ran.length, 8);
});
