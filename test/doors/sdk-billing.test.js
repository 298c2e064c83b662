// What the contract for model calls leaves out: models that use no `fetch`, and what only one framework does.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage } from "@langchain/core/messages";
import { ChatOpenAI } from "@langchain/openai";
import { Agent, OpenAIProvider, OpenAIResponsesCompactionSession, Runner, Usage } from "@openai/agents";
import { generateText } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import * as aiDoor from "killcord/ai-sdk";
import * as graphDoor from "killcord/langgraph";
import * as agentsDoor from "killcord/openai-agents";
import OpenAI from "openai";
import { cordFor } from "../support/cord.js";
import { oneNode, says } from "../support/graphs.js";
import { until } from "../support/until.js";
import { startUpstream } from "../support/upstream.js";

const HELLO = [{ role: "user", content: "Hi" }];
const clientOf = ({ env }) => ({ baseURL: env.OPENAI_BASE_URL, apiKey: env.OPENAI_API_KEY });
const lastRun = async (cord) => (await cord.status()).recent[0];
const inGraph = (cord, work) =>
  graphDoor
    .guard(
      oneNode(() => work().then(() => ({}))),
      { cord },
    )
    .invoke(says("Go."));

/** Answers with the settings that it sees. */
class Thinker extends BaseChatModel {
  model = "claude-sonnet-4-5";
  maxTokens = 64_000;
  thinking = { type: "enabled", budget_tokens: 30_000 };
  _llmType() {
    return "thinker";
  }
  async _generate() {
    const usage_metadata = { input_tokens: 180, output_tokens: 20, total_tokens: 2000 };
    const text = `${this.maxTokens} ${this.thinking.budget_tokens}`;
    return { generations: [{ text, message: new AIMessage({ content: text, usage_metadata }) }] };
  }
}

test("thinking that a framework reports beside the output, or only in the total, is counted", async (t) => {
  const usage = { inputTokens: { total: 180 }, outputTokens: { total: 20, reasoning: 1800 } };
  const doGenerate = { content: [], finishReason: { unified: "stop" }, usage, warnings: [] };
  const output = [{ type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] }];
  const getResponse = async () => ({
    output,
    usage: new Usage({ inputTokens: 180, outputTokens: 20, totalTokens: 2000 }),
  });
  for (const play of [
    (cord) => inGraph(cord, () => new Thinker({}).invoke("Go.")),
    (cord) => aiDoor.guard(generateText, { cord })({ model: new MockLanguageModelV3({ doGenerate }), prompt: "Go." }),
    (cord) => agentsDoor.guard(new Runner(), { cord }).run(new Agent({ name: "a", model: { getResponse } }), "Go."),
  ]) {
    const cord = await cordFor(t, {});
    await play(cord);
    assert.equal((await lastRun(cord)).tokens, 2000);
  }
});

test("a lowered limit takes the budget for thinking down with it, and leaves the model as it was", async (t) => {
  const model = new Thinker({});
  let seen;
  await inGraph(await cordFor(t, { budgets: [{ tokens: 10_000 }] }), async () => {
    seen = (await model.invoke("Go.")).text.split(" ").map(Number);
  });
  assert.ok(seen[0] > 9000 && seen[0] < 10_000 && seen[1] < seen[0], `${seen}`);
  assert.deepEqual([model.maxTokens, model.thinking.budget_tokens], [64_000, 30_000]);
});

test("a session's compaction is charged, whatever `fetch` its client has", async (t) => {
  const compacted = { output: [], usage: { input_tokens: 5000, output_tokens: 500, total_tokens: 5500 } };
  const upstream = await startUpstream(t, [{ text: "Done." }]);
  const client = new OpenAI({ ...clientOf(upstream), fetch: async () => Response.json(compacted) });
  const session = new OpenAIResponsesCompactionSession({
    client,
    model: "gpt-4o",
    shouldTriggerCompaction: () => true,
  });
  const cord = await cordFor(t, { budgets: [{ usd: 1 }] });
  const runner = agentsDoor.guard(new Runner({ modelProvider: new OpenAIProvider(clientOf(upstream)) }), { cord });
  await runner.run(new Agent({ name: "a", model: "gpt-4o" }), "Go.", { session });
  assert.equal((await lastRun(cord)).tokens, 15 + 5500);
});

test("a request that is no priced model's passes a guarded run as it is, and a refused one is not sent", async (t) => {
  const upstream = await startUpstream(t, [{ raw: "{}" }]);
  const cord = await cordFor(t, { budgets: [{ usd: 1 }], rules: [{ deny: "gpt-4", scope: "model" }] });
  const statuses = [];
  await inGraph(cord, async () => {
    for (const [path, body] of [
      ["/messages", { to: "ann", messages: ["Hi"] }],
      ["/messages", { model: "gpt-4", content: "Is it down?", messages: ["Hi"] }],
      ["/v1/embeddings", { model: "my-own-embedder", input: "Hi" }],
      ["/v1/chat/completions", { model: "gpt-4", messages: HELLO }],
    ]) {
      statuses.push((await fetch(upstream.origin + path, { method: "POST", body: JSON.stringify(body) })).status);
    }
  });
  assert.deepEqual([statuses, upstream.requests.length, (await lastRun(cord)).tokens], [[200, 200, 200, 402], 3, 0]);
});

test("a graph's model is offered only those of its provider's tools that are allowed", async (t) => {
  const upstream = await startUpstream(t);
  const { baseURL, apiKey } = clientOf(upstream);
  const tools = [{ type: "web_search_preview" }, { type: "code_interpreter", container: { type: "auto" } }];
  const model = new ChatOpenAI({ model: "gpt-4o", apiKey, configuration: { baseURL } }).bindTools(tools);
  await inGraph(await cordFor(t, { rules: [{ allow: "web_search" }] }), () => model.invoke("Go."));
  assert.deepEqual(upstream.requests[0].body.tools, [tools[0]]);
});

const chatModel = (upstream, settings) => {
  const { baseURL, apiKey } = clientOf(upstream);
  return new ChatOpenAI({ model: "gpt-4o", apiKey, configuration: { baseURL }, maxRetries: 0, ...settings });
};

test("an app's own upload that waits for its reply passes a guarded run", async (t) => {
  const server = createServer((request, response) => request.pipe(response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  await inGraph(await cordFor(t, { budgets: [{ usd: 1 }] }), async () => {
    const body = new ReadableStream({ start: (controller) => controller.enqueue(Buffer.from("{}")) });
    const control = new AbortController();
    const headers = { "content-type": "application/json" };
    const options = { method: "POST", headers, body, duplex: "half", signal: control.signal };
    const response = await fetch(new Request(`http://127.0.0.1:${server.address().port}/messages`, options));
    const reader = response.body.getReader();
    assert.equal(Buffer.from((await reader.read()).value).toString(), "{}");
    control.abort();
    await assert.rejects(reader.read(), { name: "AbortError" });
  });
});

test("a request that its client gives up is charged, and one that waits for room is aborted at once", async (t) => {
  const upstream = await startUpstream(t, () => new Promise(() => {}));
  const cord = await cordFor(t, { budgets: [{ usd: 0.1 }] });
  await inGraph(cord, async () => {
    const body = JSON.stringify({ model: "gpt-4o", max_tokens: 16_000, messages: HELLO });
    const ask = ({ signal }) => fetch(`${upstream.origin}/v1/chat/completions`, { method: "POST", body, signal });
    const [first, second] = [new AbortController(), new AbortController()];
    const sent = ask(first);
    await until("the provider has the call", () => upstream.requests.length === 1);
    const waiting = ask(second);
    setImmediate(() => second.abort(new Error("Never mind.")));
    await assert.rejects(waiting, /Never mind/);
    first.abort(new DOMException("Too slow.", "TimeoutError"));
    await assert.rejects(sent, { name: "TimeoutError" });
  });
  assert.ok((await lastRun(cord)).tokens > 4096 && upstream.requests.length === 1);

  const timed = await cordFor(t, { budgets: [{ usd: 1 }] });
  const timeout = new AbortController();
  const slow = await startUpstream(t, () => new Promise(() => timeout.abort()));
  const configuration = { ...clientOf(slow), fetch: (url, init) => fetch(url, { ...init, signal: timeout.signal }) };
  await assert.rejects(inGraph(timed, () => chatModel(slow, { configuration }).invoke("Go.")));
  assert.ok((await lastRun(timed)).tokens > 4096);
});

test("a framework's searches, and its calls with no limit to an unknown model, stay within a cap", async (t) => {
  const search = { type: "web_search_call", action: { type: "search" } };
  const said = { type: "message", role: "assistant", content: [{ type: "output_text", text: "Hi.", annotations: [] }] };
  const usage = { input_tokens: 40_000, output_tokens: 100 };
  const searching = await startUpstream(t, [
    { raw: JSON.stringify({ output: [...Array(8).fill(search), said], usage }) },
  ]);
  const writing = await startUpstream(t, [{ text: "On and on.", usage: { input: 10, output: 100_000 } }]);
  const prices = { homebrew: { input: 1, output: 10 } };
  for (const [model, billed] of [
    [
      chatModel(searching, { maxTokens: 500 }).bindTools([{ type: "web_search" }]),
      () => searching.requests.length * 0.181,
    ],
    [chatModel(writing, { model: "homebrew" }), () => writing.billed.output / 1e5],
  ]) {
    const cord = await cordFor(t, { budgets: [{ usd: 0.5 }], rules: [{ allow: "web_search" }], prices });
    const calls = () => Promise.allSettled(Array.from({ length: 8 }, (_, n) => model.invoke(`Question ${n}`)));
    await inGraph(cord, calls).catch(() => {});
    assert.ok(billed() > 0.3 && billed() <= 0.5, `${billed()}`);
  }
});
