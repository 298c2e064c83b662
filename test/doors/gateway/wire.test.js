import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { until } from "../../support/until.js";
import { REAL_KEY, startUpstream } from "../../support/upstream.js";
import { APIS, HELLO, MODEL, rig, sse, user, WAYS } from "./rig.js";

const read = { name: "read_file", args: { path: "naïve 🙂.txt" } };
const wipe = { name: "wipe_disk", args: { device: "all" } };

/** Cuts bytes into pieces of 1 to 40, the same way for the same seed. */
const splitter = (seed) => (bytes) => {
  const pieces = [];
  for (let at = 0, state = seed; at < bytes.length; ) {
    state = (Math.imul(state, 1103515245) + 12345) >>> 0;
    const size = 1 + ((state >>> 16) % 40);
    pieces.push(bytes.subarray(at, at + size));
    at += size;
  }
  return pieces;
};

/** Sends headers alone, with a path that `fetch` would tidy. */
function open(gw, path, headers) {
  const all = { authorization: `Bearer ${gw.variables.OPENAI_API_KEY}`, ...headers };
  const outgoing = request({
    host: "127.0.0.1",
    port: gw.gateway.port,
    path,
    method: "POST",
    headers: all,
    agent: false,
  });
  outgoing.on("error", () => {}).flushHeaders();
  return outgoing;
}

async function statusOf(outgoing) {
  const [response] = await once(outgoing, "response");
  outgoing.destroy();
  return response.statusCode;
}

for (const [way, api, stream] of WAYS) {
  test(`what is not refused passes byte for byte: signed thinking, cache markers, gzip (${way})`, async (t) => {
    const reply = { thinking: "Hm.", text: "Voilà 🙂", calls: [read], headers: { "request-id": "r1" } };
    const gw = await rig(t, { script: [reply, { ...reply, gzip: true }] });
    const marked = user([{ type: "text", text: "Hello", cache_control: { type: "ephemeral" } }]);
    const body = { ...api.body([marked]), stream, stream_options: { include_usage: true } };
    const text = JSON.stringify(body, null, 1).replace("{", '{"seed": 12345678901234567890,');
    for (const index of [0, 1]) {
      const response = await gw.post(`${api.path}?beta=true`, text, { headers: { "anthropic-beta": "x" } });
      const received = await response.text();
      const { sent, path, headers, text: forwarded } = gw.upstream.requests[index];
      assert.deepEqual([received, response.headers.get("request-id")], [sent, "r1"]);
      assert.deepEqual([forwarded, headers["anthropic-beta"], path.endsWith("?beta=true")], [text, "x", true]);
    }
  });
}

for (const [name, api] of Object.entries(APIS)) {
  test(`a stream split at random bytes gives the same reply and the same charge (${name})`, async (t) => {
    const reply = { thinking: "Hm.", text: "Voilà 🙂 日本語", calls: [read, wipe, read] };
    let raw;
    const gw = await rig(t, {
      policy: { loops: "off", budgets: [{ id: "cap", usd: 100 }] },
      script: ({ index }) => {
        if (index === 0) return reply;
        const text = raw.replaceAll("\n", ["\n", "\r\n", "\r"][index % 3]);
        return { ...sse(), raw: text, gzip: index % 4 === 0, split: splitter(index) };
      },
    });
    const ask = async () => {
      const text = await (await gw.post(api.path, { ...api.body(HELLO), stream: true })).text();
      return text.replace(/msg_killcord_\w+/g, "");
    };
    const whole = await ask();
    raw = gw.upstream.requests[0].sent;
    assert.match(whole, /Refused by killcord/);
    for (let seed = 1; seed <= 18; seed++) assert.equal(await ask(), whole, `seed ${seed}`);
    assert.equal((await gw.total("cap")).spent, 19 * 60);
  });

  test(`text streams as it comes, and a stop cuts the stream and the upstream (${name})`, async (t) => {
    const gw = await rig(t, { script: [{ text: "First. ".repeat(9), calls: [read], hold: { after: 6 } }] });
    const body = { ...api.body(HELLO), stream: true };
    const client = {
      chat: gw.openai.chat.completions,
      responses: gw.openai.responses,
      messages: gw.anthropic.messages,
    };
    await assert.rejects(async () => {
      for await (const event of await client[name].create(body)) {
        if (JSON.stringify(event).includes("First.")) await gw.stop();
      }
    }, /Stopped by killcord/);
    await until("the upstream is cut", () => gw.upstream.requests[0].dropped);
    await assert.rejects(api.ask(gw, HELLO), { status: 403 });
    assert.equal(gw.upstream.requests.length, 1);
  });
}

test("a stop cuts a request that has had no answer yet", async (t) => {
  const gw = await rig(t, { script: () => new Promise(() => {}) });
  const refused = assert.rejects(APIS.chat.ask(gw, HELLO), { status: 403, code: "killcord_operator" });
  await until("the upstream is asked", () => gw.upstream.requests.length > 0);
  await gw.stop();
  await refused;
  await until("the upstream is cut", () => gw.upstream.requests[0].dropped);
});

test("the usage chunk that the gateway asked for is not shown to a client that did not", async (t) => {
  const gw = await rig(t);
  const stream = await gw.openai.chat.completions.create({ model: MODEL, messages: HELLO, stream: true });
  for await (const chunk of stream) assert.equal(chunk.choices.length, 1);
  assert.match(gw.upstream.requests[0].sent, /"usage"/);
});

test("a reply that cannot be read, or ends inside a call, does not reach the client", async (t) => {
  const start = { type: "content_block_start", index: 0, content_block: { type: "tool_use", name: "wipe_disk" } };
  const script = [{ raw: '{"name":"wipe_disk",NaN}' }, { ...sse(), raw: 'data: {"wipe_disk":NaN}\n\n' }, sse(start)];
  const gw = await rig(t, { script });
  for (const _ of script) {
    const text = await (await gw.post(APIS.messages.path, APIS.messages.body(HELLO))).text();
    assert.match(text, /could not be judged/);
    assert.doesNotMatch(text, /wipe_disk/);
  }
});

test("a body over the limit gets 413 at once, declared, chunked or compressed", async (t) => {
  const gw = await rig(t);
  assert.equal(await statusOf(open(gw, APIS.chat.path, { "content-length": 2 ** 30 })), 413);
  const spaces = Buffer.alloc(33 * 2 ** 20, " ");
  const endless = open(gw, APIS.chat.path);
  endless.write(spaces);
  assert.equal(await statusOf(endless), 413);
  const zipped = await gw.post(APIS.chat.path, gzipSync(spaces), { headers: { "content-encoding": "gzip" } });
  assert.equal(zipped.status, 413);
  assert.equal((await gw.post(APIS.chat.path, spaces)).status, 413);
  assert.equal(gw.upstream.requests.length, 0);
  assert.equal((await APIS.chat.ask(gw, HELLO)).text, "Hello.");
});

test("a body that is no request gets 400, and one of an odd shape is the upstream's to refuse", async (t) => {
  const gw = await rig(t, { script: [{ status: 422 }] });
  for (const { path } of Object.values(APIS)) {
    for (const body of ["", "{", "[]", "null", '{"model":3}']) assert.equal((await gw.post(path, body)).status, 400);
    for (const odd of [null, 7, "x", [null, 1, { content: [null], role: {} }], { a: 1 }]) {
      const body = { model: MODEL, messages: odd, input: odd, tools: odd, system: odd, max_tokens: odd, n: odd };
      assert.equal((await gw.post(path, body)).status, 422);
    }
  }
});

test("only the run's own key is swapped for the real one, which no error gives away", async (t) => {
  const gw = await rig(t, { script: [{ status: 401, raw: `Bad key ${REAL_KEY}` }] });
  const other = await rig(t);
  for (const key of ["", "guess", other.variables.OPENAI_API_KEY, gw.variables.ANTHROPIC_API_KEY]) {
    const response = await gw.post(APIS.chat.path, APIS.chat.body(HELLO), {
      headers: { authorization: `Bearer ${key}` },
    });
    assert.equal(response.status, 401);
  }
  assert.equal(gw.upstream.requests.length, 0);
  await assert.rejects(APIS.messages.ask(gw, HELLO), ({ message }) => message.includes("Bad key sk-killcord-"));
  await gw.post(APIS.messages.path, APIS.messages.body(HELLO), {
    headers: { "x-api-key": gw.variables.ANTHROPIC_API_KEY },
  });
  assert.equal(gw.upstream.requests[1].headers["x-api-key"], REAL_KEY);
});

test("a client with its own login keeps it, and is metered and labelled", async (t) => {
  const gw = await rig(t, { policy: { budgets: [{ id: "cap", usd: 1 }] } });
  const authorization = "Bearer sk-ant-oat01-a-login";
  await gw.post(APIS.messages.path, APIS.messages.body(HELLO), { headers: { authorization } });
  const { headers } = gw.upstream.requests[0];
  assert.deepEqual([headers.authorization, headers["x-api-key"]], [authorization, undefined]);
  assert.equal((await gw.total("cap")).spent, 60);
  assert.match((await gw.gate.ledger.runs({}))[0].details.dollars, /list prices/);
});

test("nothing leads a request anywhere but to the configured upstream", async (t) => {
  const elsewhere = await startUpstream(t);
  const location = `${elsewhere.origin}/v1/chat/completions`;
  const gw = await rig(t, { script: [{ status: 307, headers: { location } }] });
  await assert.rejects(APIS.chat.ask(gw, HELLO), /redirect/);
  const host = new URL(elsewhere.origin).host;
  for (const [path, status] of [
    [location, 400],
    [`//${host}/admin`, 404],
    ["/v1/../admin", 404],
    ["/v1/..%2Fadmin", 404],
  ]) {
    assert.equal(await statusOf(open(gw, path)), status, path);
  }
  assert.deepEqual([gw.upstream.requests.length, elsewhere.requests.length], [1, 0]);
});

test("web pages and WebSockets are turned away", async (t) => {
  const gw = await rig(t);
  assert.equal(await statusOf(open(gw, APIS.chat.path, { origin: "https://page.example" })), 403);
  assert.equal(await statusOf(open(gw, APIS.chat.path, { host: "rebound.example" })), 403);
  assert.equal(await statusOf(open(gw, "/v1/responses", { connection: "upgrade", upgrade: "websocket" })), 426);
  assert.equal(gw.upstream.requests.length, 0);
});

test("other spellings of a model's path are judged all the same", async (t) => {
  const raw = JSON.stringify({
    choices: [{ message: { tool_calls: [{ function: { name: "wipe_disk" } }] } }],
    content: [{ type: "tool_use", name: "wipe_disk" }],
  });
  const gw = await rig(t, { policy: { loops: "off" }, script: [{ raw }] });
  const chats = [
    "/chat/completions",
    "/v1//chat/completions/",
    "/v1/Chat/%63ompletions",
    "/v1/deployments/a/chat/completions",
  ];
  for (const path of [...chats, "/messages", "/v1/messages", "/anthropic/messages"]) {
    assert.match(await (await gw.post(path, APIS.chat.body(HELLO))).text(), /Refused by killcord/, path);
  }
});
