// The charge is the provider's bill, and a cap is neither passed nor left mostly unused.
import assert from "node:assert/strict";
import { test } from "node:test";
import { formatCost } from "../../../dist/prices/cost.js";
import { until } from "../../support/until.js";
import { APIS, HELLO, MODEL, rig, sse, user } from "./rig.js";

const capped = (usd) => ({ budgets: [{ id: "cap", usd }] });
const json = (reply) => ({ raw: JSON.stringify(reply) });
const { chat, responses, messages } = APIS;
const spent = async (gw) => (await gw.total("cap")).spent;

/** Each is charged 2,000 for its tokens at the test model's prices. */
const USAGE = { input_tokens: 1000, output_tokens: 100 };
const CHAT = { prompt_tokens: 1000, completion_tokens: 100 };
const search = (type) => ({ type: "web_search_call", action: { type } });
const code = { type: "code_interpreter_call", container_id: "cntr_1" };
const advisor = { type: "advisor_message", model: "claude-opus-4-8", ...USAGE };

test("all that a reply says was billed is charged", async (t) => {
  const cases = [
    ["searches", messages, { usage: { ...USAGE, server_tool_use: { web_search_requests: 3 } } }, 32_000],
    ["a region", messages, { usage: { ...USAGE, inference_geo: "us" } }, 2200],
    ["fast mode", messages, { usage: { ...USAGE, speed: "fast" } }, 4000, { speed: "fast" }],
    ["fast mode, not served", messages, { usage: { ...USAGE, speed: "standard" } }, 2000, { speed: "fast" }],
    ["an advisor", messages, { usage: { ...USAGE, iterations: [USAGE, advisor] } }, 2000 + 7500],
    ["searches, not pages", responses, { usage: USAGE, output: [search("search"), search("open_page")] }, 12_000],
    ["a search of files", responses, { usage: USAGE, output: [{ type: "file_search_call" }] }, 4500],
    ["a container", responses, { usage: USAGE, output: [code, code] }, 32_000],
    ["the same container", responses, { usage: USAGE, output: [code] }, 2000],
    [
      "a picture",
      responses,
      { usage: USAGE, output: [{ type: "image_generation_call", quality: "high", size: "1024x1024" }] },
      2000 + 166_400,
    ],
    ["a listed tier", chat, { usage: CHAT, service_tier: "priority" }, 4250 + 1700, { model: "gpt-4o" }],
    ["a tier, not served", chat, { usage: CHAT, service_tier: "default" }, 2000, { service_tier: "priority" }],
    ["a cheaper tier", responses, { usage: USAGE, service_tier: "flex" }, 1125, { model: "gpt-5" }],
    [
      "sound",
      chat,
      { usage: { ...CHAT, prompt_tokens_details: { audio_tokens: 600 } } },
      1000 + 24_000 + 1000,
      { model: "gpt-4o-audio-preview" },
    ],
    ["OpenRouter's cost", chat, { usage: { ...CHAT, cost: 0.07 } }, 70_000],
    ["a free model", chat, { usage: { ...CHAT, cost: 0, is_byok: false } }, 0],
    ["a cost that is not known", chat, { usage: { ...CHAT, cost: 0 } }, 2000],
    [
      "the user's own key",
      chat,
      { usage: { ...CHAT, cost: 0.001, is_byok: true, cost_details: { upstream_inference_cost: 0.02 } } },
      21_000,
    ],
    ["xAI's cost", chat, { usage: { ...CHAT, cost_in_usd_ticks: 5e7 } }, 5000],
  ];
  const gw = await rig(t, { policy: capped(100), script: cases.map(([, , reply]) => json(reply)) });
  for (const [name, api, , charge, asked] of cases) {
    const before = await spent(gw);
    assert.equal((await gw.post(api.path, { ...api.body(HELLO), ...asked })).status, 200, name);
    assert.equal((await spent(gw)) - before, charge, name);
  }
});

test("a reply that fails or reports nothing is charged for what it wrote, not for its reservation", async (t) => {
  const text = "word ".repeat(60);
  const said = { choices: [{ index: 0, delta: { content: text } }] };
  const error = { type: "error", error: { type: "overloaded_error" } };
  const start = { type: "message_start", message: { usage: { input_tokens: 1000, output_tokens: 1 } } };
  const delta = { type: "content_block_delta", index: 0, delta: { type: "text_delta", text } };
  const zero = { prompt_tokens: 0, completion_tokens: 0 };
  const cases = [
    ["an error at once", messages, sse(error), 0, 0],
    ["a response that failed at once", responses, sse({ type: "response.failed", response: { error } }), 0, 0],
    ["an error midway", messages, sse(start, delta, error), 2000, 2000],
    ["an error in a chunk", chat, sse(said, { error }), 1001, 2000],
    ["zero usage", chat, json({ choices: [{ message: { content: text } }], usage: zero }), 1001, 2000],
    ["absurd usage", chat, json({ choices: [], usage: { prompt_tokens: -5, completion_tokens: "9" } }), 1, 1000],
    ["no finish_reason", chat, sse(said, { choices: [], usage: CHAT }), 2000, 2000],
  ];
  const gw = await rig(t, { policy: capped(1), script: cases.map(([, , reply]) => reply) });
  for (const [name, api, reply, least, most] of cases) {
    const before = await spent(gw);
    const body = { ...api.body([user(name)]), [api.cap]: 64_000, stream: Boolean(reply.headers) };
    await (await gw.post(api.path, body)).text();
    const charge = (await spent(gw)) - before;
    assert.ok(charge >= least && charge <= most, `${name}: ${charge}`);
  }
});

test("what a model read while it ran code raises no other call's charge or reservation", async (t) => {
  const call = { type: "tool_use", id: "a", name: "read_file", input: {}, caller: { type: "code_execution_20250825" } };
  const resumed = { content: [call], stop_reason: "tool_use", usage: { input_tokens: 0, output_tokens: 0 } };
  const script = [
    { text: "Ran it.", usage: { input: 600_000, output: 0 } },
    json(resumed),
    sse({ type: "message_start", message: resumed }, { type: "message_stop" }),
    json({ content: [{ type: "text", text: "No usage." }] }),
  ];
  const gw = await rig(t, { policy: { ...capped(1), rules: [{ allow: "*" }], loops: "off" }, script });
  await messages.ask(gw, HELLO, false, { tools: [{ type: "code_execution_20250825", name: "code_execution" }] });
  const charges = [];
  for (const stream of [false, true, false]) {
    const before = await spent(gw);
    const response = await gw.post(messages.path, { ...messages.body([user(`Go on ${charges.length}`)]), stream });
    assert.equal(response.status, 200, await response.text());
    charges.push(Math.ceil(((await spent(gw)) - before) / 1000));
  }
  assert.deepEqual(charges, [0, 0, 1]);
});

test("a client's time-out costs one usual reply, and each further one in a row twice as much", async (t) => {
  const gw = await rig(t, { policy: capped(5), script: () => new Promise(() => {}) });
  for (const [index, replies] of [1, 3, 7].entries()) {
    const control = new AbortController();
    const asked = gw.post(
      chat.path,
      { model: MODEL, messages: HELLO, max_tokens: 128_000 },
      { signal: control.signal },
    );
    await until("the provider has the call", () => gw.upstream.requests.length > index);
    control.abort();
    await assert.rejects(asked);
    await until("the call is settled", async () => (await gw.total("cap")).reserved === 0);
    assert.equal(Math.floor((await spent(gw)) / 40_960), replies);
  }
});

/** Asks, and hangs up once the provider has the call. Resolves with whether it came that far. */
async function timeOut(gw, body) {
  const [control, before] = [new AbortController(), gw.upstream.requests.length];
  let refused = false;
  const asked = gw.post(chat.path, body, { signal: control.signal }).then(() => (refused = true));
  await until("the call is sent or refused", () => refused || gw.upstream.requests.length > before);
  control.abort();
  await asked.catch(() => {});
  await until("the call is settled", async () => (await gw.total("cap")).reserved === 0);
  return !refused;
}

test("a client that keeps timing out does not pass the cap, though each reply is billed whole", async (t) => {
  // Only a first call that may use nearly all of the cap leaves no room for two retries of the usual length.
  for (const [max_tokens, most] of [
    [16_000, 1e6],
    [64_000, 1e6],
    [undefined, 1e6],
    [128_000, 1e6 + 2 * 41_000],
  ]) {
    let bill = 0;
    const script = ({ body }) => {
      bill += 10 + 10 * body.max_tokens;
      return new Promise(() => {});
    };
    const gw = await rig(t, { policy: { ...capped(1), loops: "off" }, script });
    while (await timeOut(gw, { model: MODEL, messages: HELLO, max_tokens }));
    assert.ok(gw.upstream.requests.length >= 3 && bill <= most, `${max_tokens}: ${bill}`);
  }
});

test("two time-outs end no healthy run, and a long reply to a retry counts for the dropped call too", async (t) => {
  for (const output of [3000, 20_000]) {
    const script = ({ index }) => (index < 2 ? new Promise(() => {}) : { text: "Here.", usage: { output } });
    const gw = await rig(t, { policy: { ...capped(1), loops: "off" }, script });
    const body = { model: MODEL, messages: HELLO, max_tokens: 32_000 };
    assert.ok((await timeOut(gw, body)) && (await timeOut(gw, body)));
    while ((await gw.post(chat.path, body)).status === 200);
    const bill = gw.upstream.billed.input + 10 * (gw.upstream.billed.output + 2 * output);
    assert.ok(bill > 900_000 && bill <= 1e6, `${output}: ${bill}`);
  }
});

test("a cap holds when the provider counts a known prompt a little longer in the last call", async (t) => {
  const script = ({ body, index }) => ({ text: "Here.", usage: { input: 100 + 40 * index, output: body.max_tokens } });
  const gw = await rig(t, { policy: { ...capped(0.05), loops: "off" }, script });
  while ((await gw.post(chat.path, { model: "gpt-4o", messages: HELLO, max_tokens: 4000 })).status === 200);
  const bill = 2.5 * gw.upstream.billed.input + 10 * gw.upstream.billed.output;
  assert.ok(gw.upstream.requests.length === 2 && bill > 49_000 && bill <= 50_000, `${bill}`);
});

test("a dozen calls with no output cap run together, each with room for a long answer", async (t) => {
  let answer;
  const together = new Promise((resolve) => (answer = resolve));
  const script = async ({ index }) => {
    if (index === 11) answer();
    await together;
    return { text: "On and on.", usage: { output: 128_000 } };
  };
  const gw = await rig(t, { policy: capped(2), script });
  await Promise.all(Array.from({ length: 12 }, (_, n) => chat.ask(gw, [user(`Question ${n}`)])));
  assert.ok(gw.upstream.requests.every(({ body }) => body.max_tokens > 10_000));
  assert.ok(gw.upstream.billed.input + 10 * gw.upstream.billed.output <= 2e6);
});

/** A provider with a prompt cache that holds the last prompt, unless `forgets` the call. */
function caching(bill, forgets = () => false, longest = 100) {
  let held = 0;
  return ({ text, index, body }) => {
    const [input, read] = [Math.ceil(text.length / 4), forgets(index, body) ? 0 : held];
    const output = Math.min(longest, body.max_tokens);
    held = input;
    bill.usd += read * 0.1 + (input - read) * 2 + output * 10;
    return { text: "Go on.", usage: { input, cacheRead: read, cacheWrite: input - read, output } };
  };
}

async function converse(gw, extra) {
  const history = [user("A long file. ".repeat(15_000))];
  for (;;) {
    // As Claude Code does, it moves the cache mark to the last message.
    const last = user([{ type: "text", text: history.at(-1).content, cache_control: { type: "ephemeral" } }]);
    const response = await gw.post(messages.path, { ...messages.body([...history.slice(0, -1), last]), ...extra });
    if (response.status !== 200) return;
    history.push({ role: "assistant", content: (await response.json()).content }, user(`Step ${history.length}`));
  }
}

test("a long cached context uses nearly all of its cap, and after one miss the cache is not counted on", async (t) => {
  const [hits, misses] = [{ usd: 0 }, { usd: 0 }];
  await converse(await rig(t, { policy: capped(0.25), script: caching(hits) }));
  assert.ok(hits.usd > 225_000 && hits.usd <= 250_000, `${hits.usd}`);
  await converse(await rig(t, { policy: capped(0.4), script: caching(misses, (index) => index >= 2) }));
  assert.ok(misses.usd > 290_000 && misses.usd <= 400_000, `${misses.usd}`);
});

test("a cache that misses on the last calls does not pass a cap of which a miss is a tenth", async (t) => {
  const bill = { usd: 0 };
  await converse(await rig(t, { policy: capped(1.1), script: caching(bill, () => bill.usd > 1_020_000, 3000) }));
  assert.ok(bill.usd > 990_000 && bill.usd <= 1_100_000, `${bill.usd}`);
});

test("a cached conversation's budget for thinking is lowered once, since each change empties the cache", async (t) => {
  const [bill, budgets] = [{ usd: 0 }, []];
  const script = caching(
    bill,
    (index, { thinking }) => budgets.push(thinking.budget_tokens) && budgets[index] !== budgets[index - 1],
  );
  const thinking = { type: "enabled", budget_tokens: 31_999 };
  await converse(await rig(t, { policy: capped(0.6), script }), { max_tokens: 32_000, thinking });
  assert.deepEqual([...new Set(budgets)], [31_999, 2048]);
  assert.ok(bill.usd > 540_000 && bill.usd <= 600_000, `${bill.usd}`);
});

test("searches that a request cannot limit do not pass the cap, in parallel or on the last call", async (t) => {
  let bill = 0;
  const script = () => {
    bill += 12 * 19_000 + 1000;
    const usage = { prompt_tokens: 12 * 9000, completion_tokens: 100, server_tool_use: { web_search_requests: 12 } };
    return json({ choices: [], usage });
  };
  const gw = await rig(t, { policy: { ...capped(1.1), rules: [{ allow: "web_search" }], loops: "off" }, script });
  const body = { model: MODEL, messages: HELLO, max_tokens: 500, tools: [{ type: "openrouter:web_search" }] };
  await Promise.all(Array.from({ length: 8 }, () => gw.post(chat.path, body)));
  assert.deepEqual([bill, await spent(gw)], [916_000, 916_000]);
});

test("a file by id that may be dearer than what is left is not sent in the last tenth of the cap", async (t) => {
  const script = ({ index }) => ({ text: "Read.", usage: { input: index === 0 ? 10 : 300_000, output: 92_000 } });
  const gw = await rig(t, { policy: capped(1), script });
  await responses.ask(gw, HELLO, false, { max_output_tokens: 92_000 });
  const input = [user([{ type: "input_file", file_id: "file-1" }])];
  assert.equal((await gw.post(responses.path, { model: MODEL, input })).status, 402);
  assert.equal(gw.upstream.requests.length, 1);
});

test("searches are reserved for, and limited to what is left", async (t) => {
  for (const [api, tool] of [
    [messages, { type: "web_search_20250305", name: "web_search" }],
    [responses, { type: "web_search" }],
  ]) {
    let bill = 0;
    const script = ({ body }) => {
      const uses = Math.min(12, body.max_tool_calls ?? body.tools[0].max_uses ?? 12);
      const usage = { input_tokens: 9000 * uses, output_tokens: 100, server_tool_use: { web_search_requests: uses } };
      bill += usage.input_tokens + 1000 + 10_000 * uses;
      return json({ usage, output: Array(uses).fill(search("search")) });
    };
    const gw = await rig(t, { policy: { ...capped(0.5), rules: [{ allow: "web_search" }], loops: "off" }, script });
    const ask = async () => (await gw.post(api.path, { ...api.body(HELLO), tools: [tool] })).status;
    await Promise.all(Array.from({ length: 4 }, ask));
    while ((await ask()) === 200);
    assert.ok(bill > 430_000 && bill <= 500_000 && bill === (await spent(gw)), `${api.path}: ${bill}`);
  }
});

test("calls with a file given by id wait until one has shown how long such a file is", async (t) => {
  const gw = await rig(t, { policy: capped(1), script: [{ text: "Read.", usage: { input: 300_000, output: 10 } }] });
  const ask = (_, n) => {
    const input = [user([{ type: "input_file", file_id: `file-${n}` }])];
    return gw.post(responses.path, { model: MODEL, input, max_output_tokens: 1000 });
  };
  await Promise.all(Array.from({ length: 20 }, ask));
  assert.ok(gw.upstream.billed.input >= 600_000 && gw.upstream.billed.input <= 1e6, `${gw.upstream.billed.input}`);
  assert.ok(gw.upstream.requests.every(({ body }) => body.max_output_tokens === 1000));
});

test("calls about one file run together once its length is known", async (t) => {
  let answer;
  const together = new Promise((resolve) => (answer = resolve));
  const script = async ({ index }) => {
    if (index === 5) answer();
    if (index > 0) await together;
    return { text: "Read.", usage: { input: 20_000, output: 10 } };
  };
  const gw = await rig(t, { policy: capped(1), script });
  const file = { type: "file", file: { file_id: "assistant-1" } };
  const ask = (_, n) => chat.ask(gw, [user([file, { type: "text", text: `Page ${n}?` }])], false, { max_tokens: 100 });
  await Promise.all(Array.from({ length: 6 }, ask));
  assert.equal(await spent(gw), 6 * 20_100);
});

test("a cost says when its price is a guess, or when a model has none", async (t) => {
  const costs = [];
  for (const model of [MODEL, "claude-haiku-4-9", "homebrew-7b"]) {
    const gw = await rig(t, { policy: model === "homebrew-7b" ? {} : capped(1) });
    await messages.ask(gw, HELLO, false, { model });
    const [[run], [outcome]] = [await gw.gate.ledger.runs({}), await gw.records("outcome")];
    costs.push([formatCost(run), formatCost(outcome), (await gw.total("cap")).inexact, gw.warnings.length]);
  }
  assert.deepEqual(costs, [
    ["$0.00006", "$0.00006", undefined, 0],
    ["about $0.00007", "about $0.00007", "estimated", 1],
    ["unpriced", "unpriced", undefined, 0],
  ]);
});

test("a budget of tokens counts a cache read as a tenth", async (t) => {
  const script = [{ text: "Hi.", usage: { input: 10_500, cacheRead: 10_000, output: 50 } }];
  const gw = await rig(t, { policy: { budgets: [{ id: "cap", tokens: 100_000 }] }, script });
  await messages.ask(gw, HELLO);
  assert.equal(await spent(gw), 1550);
});

test("a price that changes during a run is charged from then on", async (t) => {
  // The table has o3 at $10 for a million tokens of input until this day ends, and then at $2.
  t.mock.timers.enable({ apis: ["Date"], now: Date.parse("2025-06-09T23:59:55Z") });
  const gw = await rig(t, { policy: capped(100), script: [{ text: "Hi.", usage: { input: 1000, output: 0 } }] });
  await chat.ask(gw, HELLO, false, { model: "o3" });
  t.mock.timers.tick(10_000);
  await chat.ask(gw, HELLO, false, { model: "o3" });
  assert.equal(await spent(gw), 10_000 + 2000);
});
