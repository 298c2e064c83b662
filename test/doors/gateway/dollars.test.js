import assert from "node:assert/strict";
import { test } from "node:test";
import { tariffOf } from "../../../dist/prices/tariff.js";
import { until } from "../../support/until.js";
import { APIS, HELLO, MODEL, rig, sse, step, user, WAYS } from "./rig.js";

const capped = (usd, more) => ({ budgets: [{ id: "cap", usd, ...more }] });
const cost = ({ billed }) => billed.input + 10 * billed.output;

for (const [way, api, stream] of WAYS) {
  test(`a call is charged what it reports, with cached input at its own price (${way})`, async (t) => {
    const usage = { input: 1000, cacheRead: 900, output: 50 };
    const gw = await rig(t, { policy: capped(5), script: [{ text: "Hi.", usage }] });
    await api.ask(gw, HELLO, stream);
    const { spent, reserved } = await gw.total("cap");
    assert.deepEqual([spent, reserved], [100 + 90 + 500, 0]);
  });

  test(`a model that writes all it may is held to the limit by a lower output cap (${way})`, async (t) => {
    const gw = await rig(t, { policy: capped(0.1), script: [{ text: "On and on.", usage: { output: 4000 } }] });
    await assert.rejects(
      async () => {
        for (let turn = 0; turn < 10; turn++) await api.ask(gw, HELLO, stream);
      },
      { status: 402 },
    );
    assert.ok(gw.upstream.requests.at(-1).body[api.cap] < 4000);
    assert.ok(cost(gw.upstream) <= 100_000 && cost(gw.upstream) > 95_000, `${cost(gw.upstream)}`);
    assert.equal(gw.run.halted.cause, "budget");
  });
}

for (const [name, api] of Object.entries(APIS)) {
  test(`a stream that the client drops is cut upstream, and charged in full (${name})`, async (t) => {
    const gw = await rig(t, { policy: capped(5), script: [{ text: "A long answer.", hold: { after: 2 } }] });
    const control = new AbortController();
    const response = await gw.post(
      api.path,
      { ...api.body(HELLO), [api.cap]: 1000, stream: true },
      { signal: control.signal },
    );
    await response.body.getReader().read();
    control.abort();
    await until("the call is settled", async () => (await gw.records("outcome")).length > 0);
    await until("the upstream is cut", () => gw.upstream.requests[0].dropped);
    assert.ok((await gw.total("cap")).spent > 10 * 1000);
  });

  test(`a refusal for a spent budget is not retried by the official client (${name})`, async (t) => {
    const gw = await rig(t, { policy: capped(0.0001, { then: "deny" }) });
    await assert.rejects(api.ask(gw, HELLO), (error) => {
      assert.deepEqual([error.status, error.headers.get("x-should-retry")], [402, "false"]);
      return /killcord/.test(error.message);
    });
    assert.deepEqual([gw.gateway.modelCalls, gw.upstream.requests.length], [1, 0]);
  });

  test(`a budget's warning reaches the model, even if the first request with it fails (${name})`, async (t) => {
    const gw = await rig(t, {
      policy: capped(1, { warn: 0.5 }),
      script: [{ text: "Dear.", usage: { input: 1, output: 60_000 } }, { status: 400 }, { text: "Brief." }],
    });
    const history = [...HELLO];
    await gw.post(api.path, { ...api.body(history), [api.cap]: 60_000 });
    await assert.rejects(step(api, gw, history, { extra: { [api.cap]: 100 } }), { status: 400 });
    await step(api, gw, history, { extra: { [api.cap]: 100 } });
    assert.match(gw.upstream.requests[2].text, /Hello.*\$/);
  });
}

test("a call that has waited too long for other calls' reservations may be retried", async (t) => {
  const gw = await rig(t, { policy: capped(0.05) });
  await gw.run.admit({ scope: "model", name: MODEL, estimate: { inputTokens: 0, outputTokens: 5000 } });
  const admit = gw.run.admit.bind(gw.run);
  gw.run.admit = (action) => admit(action, { signal: AbortSignal.abort() });
  const response = await gw.post(APIS.chat.path, APIS.chat.body(HELLO));
  assert.deepEqual([response.status, response.headers.get("x-should-retry"), gw.run.halted], [429, null, undefined]);
});

test("Codex is refused with the one status that it does not retry", async (t) => {
  const gw = await rig(t, { policy: capped(0.0001) });
  const headers = { originator: "codex_exec" };
  assert.equal((await gw.post(APIS.responses.path, APIS.responses.body(HELLO), { headers })).status, 400);
});

test("of running totals in a stream, the last counts", async (t) => {
  const chunk = (completion_tokens, finish_reason = null) => ({
    choices: [{ index: 0, delta: { content: "a" }, finish_reason }],
    usage: { prompt_tokens: 100, completion_tokens },
  });
  const delta = (output_tokens) => ({ type: "message_delta", delta: {}, usage: { input_tokens: null, output_tokens } });
  const usage = { input_tokens: 100, cache_creation_input_tokens: 50, output_tokens: 1 };
  const gw = await rig(t, {
    policy: capped(5),
    script: [
      sse(chunk(10), chunk(20), chunk(30, "stop")),
      sse({ type: "message_start", message: { usage } }, delta(20), delta(30)),
    ],
  });
  await (await gw.post(APIS.chat.path, { ...APIS.chat.body(HELLO), stream: true })).text();
  assert.equal((await gw.total("cap")).spent, 400);
  await (await gw.post(APIS.messages.path, { ...APIS.messages.body(HELLO), stream: true })).text();
  assert.equal((await gw.total("cap")).spent, 400 + 500);
});

test("compaction, which stands only among the iterations, is charged", async (t) => {
  const own = { input_tokens: 10, output_tokens: 1 };
  const iterations = [{ type: "compaction", input_tokens: 5000, output_tokens: 200 }, own];
  const gw = await rig(t, { policy: capped(5), script: [{ raw: JSON.stringify({ usage: { ...own, iterations } }) }] });
  await gw.post(APIS.messages.path, APIS.messages.body(HELLO));
  assert.equal((await gw.total("cap")).spent, 7020);
});

test("a provider's error, or a provider that is not there, costs nothing", async (t) => {
  const gw = await rig(t, { policy: capped(5), script: [{ status: 429, headers: { "retry-after": "7" } }] });
  const busy = await gw.post(APIS.chat.path, APIS.chat.body(HELLO));
  assert.deepEqual([busy.status, busy.headers.get("retry-after")], [429, "7"]);

  const gone = await rig(t, { policy: capped(5) });
  await gone.upstream.close();
  assert.equal((await gone.post(APIS.chat.path, APIS.chat.body(HELLO))).status, 502);
  for (const { total } of [gw, gone])
    assert.deepEqual([(await total("cap")).spent, (await total("cap")).reserved], [0, 0]);
});

test("a model without a price is refused under a dollar budget, with the line to add", async (t) => {
  const gw = await rig(t, { policy: capped(5) });
  await assert.rejects(APIS.chat.ask(gw, HELLO, false, { model: "homebrew-7b" }), /prices.*homebrew-7b/s);
  assert.equal(gw.upstream.requests.length, 0);
  const free = await rig(t);
  assert.equal((await APIS.chat.ask(free, HELLO, false, { model: "homebrew-7b" })).text, "Hello.");
});

test("an interrupted stream is charged a usual reply more, unless a cut is known to end the writing", async (t) => {
  for (const api of Object.values(APIS)) {
    for (const stopsWhenCut of [true, false]) {
      const gw = await rig(t, { policy: capped(5), script: [{ text: "At some length.", hold: { after: 1 } }] });
      for (const upstream of Object.values(gw.gateway.upstreams)) {
        assert.equal(upstream.stopsWhenCut, false);
        Object.defineProperty(upstream, "stopsWhenCut", { value: stopsWhenCut });
      }
      const control = new AbortController();
      await gw.post(api.path, { ...api.body(HELLO), [api.cap]: 128_000, stream: true }, { signal: control.signal });
      control.abort();
      const total = async () => (await gw.gate.ledger.totals({}))[0];
      await until("the call is settled", async () => (await total()).reserved === 0);
      const { spent } = await total();
      assert.ok(spent > 12_500 && spent < 40_960 === stopsWhenCut && spent < 50_000, `${api.path}: ${spent}`);
    }
  }
});

test("a stated price for Claude does not hide what its cache writes cost", async () => {
  const usage = { inputTokens: 300, outputTokens: 0, cacheWriteTokens: 300, longCacheWriteTokens: 100 };
  const cost = async (model) => (await tariffOf(model, { prices: { "*": { input: 4, output: 20 } } })).cost(usage);
  assert.deepEqual([await cost("claude-next"), await cost("other")], [200 * 5 + 100 * 8, 300 * 4]);
});

test("a ChatGPT login whose longest reply would not fit is refused, and the person is told why", async (t) => {
  const gw = await rig(t, { policy: capped(1) });
  const headers = { authorization: "Bearer login", "chatgpt-account-id": "a1" };
  const { status } = await gw.post(APIS.responses.path, APIS.responses.body(HELLO), { headers });
  assert.deepEqual([status, gw.upstream.requests.length], [402, 0]);
  assert.match(gw.warnings.join(), /room for the longest/);
});

test("a lowered cap stays above the thinking budget, and is shared among the choices", async (t) => {
  const gw = await rig(t, { policy: capped(0.03) });
  const thinking = { type: "enabled", budget_tokens: 8000 };
  await gw.post(APIS.messages.path, { ...APIS.messages.body(HELLO), max_tokens: 9000, thinking });
  await gw.post(APIS.chat.path, { model: MODEL, messages: HELLO, n: 4, max_completion_tokens: 1000 });
  const [first, second] = gw.upstream.requests.map(({ body }) => body);
  assert.ok(first.thinking.budget_tokens >= 1024 && first.thinking.budget_tokens < first.max_tokens);
  assert.ok(first.max_tokens < 3000 && second.max_completion_tokens < 750 && !("max_tokens" in second));
});

test("a cap that the gateway adds is lowered again when the model cannot write that much", async (t) => {
  const script = ({ body }) => (body.max_tokens > 8192 ? { status: 400 } : { text: "Fine." });
  const gw = await rig(t, { policy: capped(1), script });
  assert.equal((await APIS.chat.ask(gw, HELLO)).text, "Fine.");
  await assert.rejects(APIS.chat.ask(gw, HELLO, false, { max_tokens: 9000 }), { status: 400 });
});

test("input that the request does not show, and output over the cap, are reserved for once seen", async (t) => {
  const raw = JSON.stringify({ choices: [], usage: { prompt_tokens: 100_000, completion_tokens: 20_000 } });
  const gw = await rig(t, { policy: capped(1.05), script: [{ raw }] });
  const statuses = [];
  for (let call = 0; call < 4; call++) {
    statuses.push((await gw.post(APIS.chat.path, { model: MODEL, messages: HELLO, max_tokens: 10 })).status);
  }
  assert.deepEqual(statuses, [200, 200, 200, 402]);
  assert.equal((await gw.total("cap")).spent, 900_000);
});

test("a picture is not reserved for as if its base64 were text", async (t) => {
  const gw = await rig(t, { policy: capped(0.1) });
  const source = { type: "base64", media_type: "image/png", data: "A".repeat(2_000_000) };
  assert.equal((await APIS.messages.ask(gw, [user([{ type: "image", source }])])).text, "Hello.");
});

test("nor is a recording, a video or a picture that the model drew", async (t) => {
  const gw = await rig(t, { policy: capped(0.1) });
  const data = "A".repeat(400_000);
  for (const [path, body] of [
    ["chat/completions", { messages: [user([{ type: "input_audio", input_audio: { data, format: "wav" } }])] }],
    [
      "chat/completions",
      { messages: [user([{ type: "video_url", video_url: { url: `data:video/mp4;base64,${data}` } }])] },
    ],
    ["responses", { input: [{ type: "image_generation_call", id: "ig_1", result: data }, user("Bluer.")] }],
  ]) {
    assert.equal((await gw.post(`/v1/${path}`, { model: MODEL, ...body })).status, 200);
  }
});

test("embeddings are charged", async (t) => {
  const raw = JSON.stringify({ data: [], usage: { prompt_tokens: 7, total_tokens: 7 } });
  const gw = await rig(t, { policy: capped(1), script: [{ raw }] });
  await gw.openai.embeddings.create({ model: MODEL, input: "some words" });
  assert.equal((await gw.total("cap")).spent, 7);
});

test("what cannot be counted is refused under a budget, unless it is named", async (t) => {
  const asks = [
    ["/v1/images/generations", { prompt: "a cat" }],
    ["/anthropic/v1/messages/batches", { requests: [] }],
    ["/v1/responses", { model: MODEL, input: "Hi", background: true }],
    ["/anthropic/v1/messages/count_tokens", { model: MODEL, messages: HELLO }],
  ];
  const statuses = async (options) => {
    const gw = await rig(t, options);
    const all = [];
    for (const [path, body] of asks) all.push((await gw.post(path, body)).status);
    assert.equal(gw.upstream.requests.length, all.filter((status) => status === 200).length);
    return all;
  };
  assert.deepEqual(await statuses({ policy: capped(5) }), [402, 402, 402, 200]);
  const env = { KILLCORD_UNMETERED: "/v1/images/*, background" };
  assert.deepEqual(await statuses({ policy: capped(5), env }), [200, 402, 200, 200]);
  assert.deepEqual(await statuses({}), [200, 200, 200, 200]);
});
