// A provider bills a request whose reply never came, so the client's own retry must fit the budget beside it.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { ChatOpenAI } from "@langchain/openai";
import { Agent, OpenAIProvider, Runner } from "@openai/agents";
import { Denied, Halted } from "killcord";
import * as graphDoor from "killcord/langgraph";
import * as agentsDoor from "killcord/openai-agents";
import OpenAI from "openai";
import { cordFor } from "../support/cord.js";
import { oneNode, says } from "../support/graphs.js";
import { startUpstream } from "../support/upstream.js";

const REPLY = { text: "Hello.", usage: { input: 20, output: 1000 } };

/** Answers each request as `plan` says, and then with `reply`. Its clients try again at once. */
async function provider(t, plan, reply = REPLY) {
  let attempt;
  const steps = {
    "time out": () => attempt.abort() ?? { ...reply, hold: { after: 0 } },
    "hang up": () => ({ ...reply, split: () => assert.fail() }),
    429: () => ({ status: 429 }),
    500: () => ({ status: 500 }),
  };
  const upstream = await startUpstream(t, ({ index }) => (steps[plan[index]] ?? plan[index])?.() ?? reply);
  const fetch = (url, init) => {
    attempt = new AbortController();
    return globalThis.fetch(url, { ...init, signal: attempt.signal });
  };
  const client = new OpenAI({ baseURL: upstream.env.OPENAI_BASE_URL, apiKey: "none", maxRetries: 3, fetch });
  client.calculateDefaultRetryTimeoutMillis = () => 0;
  return { ...upstream, client, bill: () => upstream.billed.input + upstream.billed.output };
}

const FRAMEWORKS = {
  LangGraph(cord, { client }, maxTokens) {
    const model = new ChatOpenAI({ model: "gpt-4o", apiKey: "none", maxTokens, maxRetries: 0 });
    Object.assign(model.completions, { client });
    const graph = oneNode(() => model.invoke("Go.").then(() => ({})));
    return graphDoor.guard(graph, { cord }).invoke(says("Go."));
  },
  "the Agents SDK"(cord, { client }, maxTokens) {
    const runner = new Runner({ modelProvider: new OpenAIProvider({ openAIClient: client }), tracingDisabled: true });
    const agent = new Agent({ name: "a", model: "gpt-4o", modelSettings: { maxTokens } });
    return agentsDoor.guard(runner, { cord }).run(agent, "Go.");
  },
};

for (const [name, ask] of Object.entries(FRAMEWORKS)) {
  test(`in ${name}, a retry goes out only with the room that the dropped attempts have left`, async (t) => {
    for (const [plan, budget, requests, refusal] of [
      [["time out", "time out"], { tokens: 2800 }, 3],
      [["hang up", "time out"], { tokens: 2200 }, 2, Halted],
      [["time out", "hang up"], { tokens: 2200, then: "deny" }, 2, Denied],
      [["time out", 429, "hang up"], { tokens: 100_000 }, 4],
      [[429, 500], { tokens: 1100 }, 3],
    ]) {
      const [cord, upstream] = [await cordFor(t, { budgets: [budget] }), await provider(t, plan)];
      const asked = ask(cord, upstream, 1000);
      await (refusal ? assert.rejects(asked, refusal) : asked);
      const [bill, { tokens }] = [upstream.bill(), (await cord.status()).recent[0]];
      assert.ok(bill <= budget.tokens && Math.abs(tokens - bill) < 50, `${plan}: billed ${bill}, charged ${tokens}`);
      assert.equal(upstream.requests.length, requests);
    }
  });

  test(`in ${name}, a retry of a request that has no output limit is given one`, async (t) => {
    const lost = () => ({ usage: { output: 4000 }, split: () => assert.fail() });
    const upstream = await provider(t, [lost], { text: "On and on.", usage: { output: 16_384 } });
    await ask(await cordFor(t, { budgets: [{ tokens: 18_000 }] }), upstream);
    assert.ok(upstream.bill() > 8000 && upstream.bill() <= 18_000, `${upstream.bill()}`);
  });

  test(`in ${name}, no retry goes out after a stop`, async (t) => {
    const cord = await cordFor(t, {});
    const retried = new EventTarget();
    const upstream = await provider(t, [() => cord.stop("all").then(() => asked.then(() => ({ status: 500 })))]);
    // This client does not pass on the framework's signal.
    const { client } = upstream;
    const makeRequest = client.makeRequest.bind(client);
    client.makeRequest = async (options, ...rest) =>
      makeRequest({ ...(await options), signal: undefined }, ...rest).finally(() =>
        retried.dispatchEvent(new Event("over")),
      );
    const over = once(retried, "over");
    const asked = assert.rejects(ask(cord, upstream, 1000), Halted);
    await Promise.all([asked, over]);
    assert.equal(upstream.requests.length, 1);
  });
}

/** A provider on a thread of its own. On a message, it closes its connections, and then sets `closed`. */
const CLOSES_WHEN_TOLD = `
const { parentPort, workerData: closed } = require("node:worker_threads");
const { once } = require("node:events");
const reply = JSON.stringify({
  choices: [{ index: 0, finish_reason: "stop", message: { role: "assistant", content: "Hello." } }],
  usage: { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 },
});
const server = require("node:http").createServer({ keepAliveTimeout: 0 }, (request, response) => {
  request.resume().on("end", () => response.setHeader("content-type", "application/json").end(reply));
});
const sockets = [];
server.on("connection", (socket) => sockets.push(socket));
parentPort.on("message", async () => {
  await Promise.all(sockets.splice(0).map((socket) => socket.closed || once(socket.destroy(), "close")));
  Atomics.store(closed, 0, 1);
  Atomics.notify(closed, 0);
});
server.listen(0, "127.0.0.1", () => parentPort.postMessage(server.address().port));
`;

test("a connection that the provider closed during blocking work costs nothing", async (t) => {
  const closed = new Int32Array(new SharedArrayBuffer(4));
  const worker = new Worker(CLOSES_WHEN_TOLD, { eval: true, workerData: closed, execArgv: [] });
  t.after(() => worker.terminate());
  const baseURL = `http://127.0.0.1:${(await once(worker, "message"))[0]}/v1`;
  const model = new ChatOpenAI({ model: "gpt-4o", apiKey: "none", maxRetries: 0, configuration: { baseURL } });
  const client = new OpenAI({ baseURL, apiKey: "none", maxRetries: 0 });
  const direct = (content) =>
    client.chat.completions.create({ model: "gpt-4o", messages: [{ role: "user", content }] });
  const graph = oneNode(async () => {
    for (const ask of [direct, (text) => model.invoke(text), direct, (text) => model.invoke(text)]) {
      await ask("Go.");
      // The connection goes back to its pool.
      await new Promise(setImmediate);
      Atomics.store(closed, 0, 0);
      worker.postMessage("close");
      Atomics.wait(closed, 0, 0, 60_000);
    }
    return {};
  });
  const cord = await cordFor(t, { budgets: [{ tokens: 100_000 }] });
  await graphDoor.guard(graph, { cord }).invoke(says("Go."));
  assert.equal((await cord.status()).recent[0].tokens, 4 * 15);
});
