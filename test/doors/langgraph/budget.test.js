import assert from "node:assert/strict";
import { test } from "node:test";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, AIMessageChunk } from "@langchain/core/messages";
import { ChatGenerationChunk } from "@langchain/core/outputs";
import { Command, interrupt } from "@langchain/langgraph";
import { Denied, guard, Halted, rewind } from "killcord/langgraph";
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

const rules = [{ allow: "*" }];
const paging = (_, { turn }) => call("page", { n: turn });
const bodies = { page: ({ n }) => `page ${n}` };

test("a token budget is never passed by a model that limits its output", async (t) => {
  const model = { usage: { input: 5, output: 200 }, maxTokens: 200 };
  const { cord, agent } = await guardedLoop(t, {
    policy: { rules, budgets: [{ tokens: 1000 }] },
    script: paging,
    bodies,
    model,
  });
  await assert.rejects(agent.invoke(says("hi"), on("t")), { name: "Halted", cause: "budget" });
  assert.equal((await runsOf(cord))[0].tokens, 820);
});

test("a model with no limit on its output goes on while what is left would cover its longest reply", async (t) => {
  const model = { usage: { input: 100, output: 200 } };
  const { cord, agent } = await guardedLoop(t, {
    policy: { rules, budgets: [{ tokens: 1000 }] },
    script: paging,
    bodies,
    model,
  });
  await assert.rejects(agent.invoke(says("hi"), on("t")), { name: "Halted", cause: "budget" });
  assert.equal((await runsOf(cord))[0].tokens, 900);
});

test("a dollar budget is charged by the model's price, and refuses a model that has none", async (t) => {
  const policy = { rules, budgets: [{ usd: 1 }], prices: { "house-*": { input: 1000, output: 2000 } } };
  const usage = { input: 100, output: 100 };
  const priced = await guardedLoop(t, {
    policy,
    script: paging,
    bodies,
    model: { model: "house-1", usage, maxTokens: 100 },
  });
  await assert.rejects(priced.agent.invoke(says("hi"), on("t")), { name: "Halted", cause: "budget" });
  assert.equal((await runsOf(priced.cord))[0].usd, 900_000);

  const known = await guardedLoop(t, { policy, script: ["hello"], model: { model: "gpt-4o", usage } });
  await known.agent.invoke(says("hi"), on("t"));
  assert.equal((await runsOf(known.cord))[0].usd, 1250);

  const unpriced = await guardedLoop(t, { policy, script: paging, bodies });
  await assert.rejects(
    unpriced.agent.invoke(says("hi"), on("t")),
    (error) => error instanceof Denied && /price/.test(error.message),
  );
  assert.deepEqual(unpriced.model.prompts, []);
});

test("a model's stream is charged its usage, or what was reserved if it is dropped, and a failed call nothing", async (t) => {
  const spent = async (work) => {
    const cord = await cordFor(t, { budgets: [{ tokens: 100_000 }] });
    await guard(oneNode(work), { cord }).invoke(says("hi"), on("t"));
    return (await gateOf(cord).ledger.totals({})).reduce((sum, { spent, reserved }) => sum + spent + reserved, 0);
  };
  const model = new ScriptedModel(() => "one two three four five", { maxTokens: 500 });
  assert.equal(
    await spent(async () => {
      for await (const _ of await model.stream("hi"));
    }),
    15,
  );
  assert.equal(await spent(async () => void (await model.streamEvents("hi"))), 15);
  assert.ok(
    (await spent(async () => {
      for await (const _ of await model.stream("hi")) break;
    })) >= 500,
  );
  assert.equal(
    await spent(() => new ScriptedModel(() => Promise.reject(new Error("503"))).invoke("hi").catch(() => {})),
    0,
  );
  assert.equal(
    await spent(async () => void (await new ScriptedModel(["x".repeat(300)], { usage: false }).invoke("hi"))),
    107,
  );
});

test("the model is told what is left, and a result that code may parse is not touched", async (t) => {
  const policy = { rules, budgets: [{ calls: 4, warn: 0.5 }] };
  const script = [call("page", { n: 1 }), call("page", { n: 2 })];
  const prose = await guardedLoop(t, { policy, script, bodies });
  await prose.agent.invoke(says("hi"), on("t"));
  assert.match(prose.model.prompts.at(-1).at(-1).text, /^page 2\n\n.*left/s);

  const data = await guardedLoop(t, { policy, script, bodies: { page: ({ n }) => ({ n }) } });
  const { messages } = await data.agent.invoke(says("hi"), on("t"));
  assert.deepEqual(
    resultsIn(messages).map(({ text }) => JSON.parse(text)),
    [{ n: 1 }, { n: 2 }],
  );
  assert.match(data.model.prompts.at(-1).at(-1).text, /left/);
});

function family(cord) {
  const { ran, tools } = recording({
    work: ({ id }) => `did ${id}`,
    delegate: async ({ id }) => (await agent.invoke(says(id))).messages.at(-1).text,
  });
  const script = (messages) => {
    const id = messages[0].text;
    const children = id.length < 4 ? ["a", "b"].map((child) => call("delegate", { id: id + child })) : [];
    return messages.length === 1 ? [call("work", { id }), ...children] : `finished ${id}`;
  };
  const agent = guard(toolLoop(new ScriptedModel(script), tools), { cord });
  return { agent, worked: () => ran.filter(([name]) => name === "work").map(([, { id }]) => id) };
}

test("one budget covers a tree of sub-agents", async (t) => {
  const cord = await cordFor(t, {
    rules,
    loops: "off",
    budgets: [{ calls: 5, tools: "work", per: "run", then: "deny" }],
  });
  const { agent, worked } = family(cord);
  await agent.invoke(says("r"));
  assert.equal(worked().length, 5);
  const runs = await runsOf(cord);
  assert.deepEqual([runs.length, new Set(runs.map(({ root }) => root)).size], [15, 1]);
});

test("the depth and fan-out of sub-agents can be capped", async (t) => {
  const { agent, worked } = family(await cordFor(t, { rules, loops: "off", children: { depth: 2, fanout: 1 } }));
  await agent.invoke(says("r"));
  assert.deepEqual(
    worked().map((id) => id.length),
    [1, 2, 3],
  );
});

test("a thread that is retried, resumed or rewound has only what was left", async (t) => {
  const { cord, agent, ran } = await guardedLoop(t, {
    policy: { rules, budgets: [{ calls: 3 }] },
    script: paging,
    bodies,
  });
  await assert.rejects(agent.invoke(says("hi"), on("t")), Halted);
  await assert.rejects(agent.invoke(null, on("t")), Halted);
  await assert.rejects(agent.invoke(says("again"), on("t")), Halted);
  await rewind(agent, "t", { safe: ({ messages }) => messages.length === 1 });
  await cord.reset("thread:t");
  await assert.rejects(agent.invoke(null, on("t")), { name: "Halted", cause: "budget" });
  assert.equal(ran.length, 3);
});

test("one customer at their cap does not stop another", async () => {
  const { ran, tools } = recording({ refund: "refunded" });
  const budgets = [
    { tools: "refund", sum: "args.cents", limit: 1000, per: "agent", by: "labels.customer", window: "day" },
  ];
  const model = new ScriptedModel((messages) =>
    messages.length === 1 ? call("refund", { cents: 600, to: messages[0].text }) : "ok",
  );
  const labels = ({ configurable }) => ({ customer: configurable.customer });
  const agent = guard(toolLoop(model, tools), {
    policy: { version: 1, agent: "a", rules, budgets },
    ledger: "memory",
    labels,
  });
  for (const customer of ["ana", "ana", "ben"]) await agent.invoke(says(customer), { configurable: { customer } });
  assert.deepEqual(
    ran.map(([, { to }]) => to),
    ["ana", "ben"],
  );
});

test("a tool that interrupts is charged once, though it is begun twice", async (t) => {
  const paid = [];
  const { agent } = await guardedLoop(t, {
    policy: { rules, budgets: [{ tools: "pay", sum: "args.cents", limit: 1000 }] },
    script: (_, { turn }) => (turn > 0 ? "Done." : call("pay", { cents: 600 })),
    bodies: { pay: ({ cents }) => interrupt("Sure?") && `Paid ${paid.push(cents)}.` },
  });
  await agent.invoke(says("hi"), on("t"));
  await agent.invoke(new Command({ resume: true }), on("t"));
  assert.deepEqual(paid, [600]);
});

test("Anthropic's cache writes are charged by how long they last, whole or streamed", async (t) => {
  const reply = {
    content: "Done.",
    usage_metadata: { input_tokens: 10_000, output_tokens: 0, input_token_details: { cache_creation: 10_000 } },
    response_metadata: { usage: { cache_creation: { ephemeral_1h_input_tokens: 6000 } } },
  };
  class Claude extends BaseChatModel {
    _llmType() {
      return "anthropic";
    }
    getLsParams = () => ({ ls_model_name: "claude-sonnet-4-5" });
    async _generate() {
      return { generations: [{ text: "Done.", message: new AIMessage(reply) }] };
    }
    async *_streamResponseChunks() {
      yield new ChatGenerationChunk({ text: "Done.", message: new AIMessageChunk(reply) });
    }
  }
  const cord = await cordFor(t, { budgets: [{ usd: 5 }] });
  const model = new Claude({});
  async function ask() {
    await model.invoke("Go.");
    for await (const _ of await model.stream("Go."));
    return {};
  }
  await guard(oneNode(ask), { cord }).invoke(says("hi"), on("t"));
  assert.equal((await runsOf(cord))[0].usd, 2 * (4000 * 3.75 + 6000 * 6));
});
