import assert from "node:assert/strict";
import { test } from "node:test";
import Ajv from "ajv/dist/2020.js";
import { createParser } from "eventsource-parser";
import { ROUTES } from "../support/heavy-internals.js";
import { raise } from "../support/internals.js";
import { testServer } from "../support/server.js";
import { until } from "../support/until.js";
import { fleet, pick, READS } from "./reads.js";

for (const [title, body] of Object.entries(READS)) test(title, async (t) => body(await fleet(t)));

test("events are live, resume where they broke off, show life, and end with their key", async (t) => {
  const { server, stop } = await fleet(t);
  async function follow(headers) {
    const authorization = `Bearer ${await server.keyOf("viewer")}`;
    const { body } = await fetch(`${server.url}/api/v1/events`, { headers: { authorization, ...headers } });
    const seen = { beats: [], targets: [] };
    const onEvent = ({ event, id, data }) => (event ? seen.beats.push(id) : seen.targets.push(JSON.parse(data).target));
    const parser = createParser({ onEvent });
    const sink = new WritableStream({ write: (text) => parser.feed(text) });
    return {
      ...seen,
      ended: body
        .pipeThrough(new TextDecoderStream())
        .pipeTo(sink)
        .catch(() => {}),
    };
  }
  await stop("agent:before");
  const first = await follow();
  await stop("agent:a");
  await until("it is told", () => first.targets.length > 0);
  const second = await follow({ "last-event-id": first.beats[0] });
  await stop("agent:b");
  await until("both are told, and shown life", () => second.targets.length === 2 && first.beats.length > 1);
  assert.deepEqual([first.targets, second.targets], Array(2).fill(["agent:a", "agent:b"]));
  await server.keyring.revoke({ id: "viewer", by: "ada" });
  await Promise.all([first.ended, second.ended]);
});

test("bad input is refused with its place, and a dead database shows in health and metrics", async (t) => {
  const warnings = [];
  const server = await testServer(t, { warn: (text) => warnings.push(text) });
  const refusals = [
    [400, /no parameter "agnet"/, "GET", "runs?agnet=a"],
    [400, /^The field "limit" must be a number\.$/, "GET", "runs?limit=ten"],
    [400, /^The field "cursor" must /, "GET", "acts?cursor=first"],
    [400, /percent-encoded/, "GET", "runs/%zz"],
    [400, /whole minutes/, "GET", "activity?step=90000"],
    [400, /^The field "amount" must be more than 0\.$/, "POST", "ledger/topup", { total: "t", amount: 0 }],
    [400, /^The field "name" must not be empty\.$/, "POST", "ledger/publish", { name: "" }],
    [400, /^The field "level" must be one of: pause, /, "POST", "ledger/latch", { target: "all", level: "end" }],
    [400, /^The request has the unknown field "why"\.$/, "POST", "ledger/reset", { target: "all", why: "" }],
    [400, /^The field "target" must be all, /, "POST", "ledger/latch", { target: "everything", level: "stop" }],
    [400, /dry_run/, "POST", "ledger/latch", { target: "all", level: "kill", dry_run: true }],
    [400, /JSON object/, "POST", "ledger/latch", null],
    [404, /no run r9/, "GET", "runs/r9"],
    [405, /takes GET/, "POST", "runs", {}],
    [413, /at most/, "POST", "ledger/reset", { target: "all", reason: "x".repeat(2 ** 20) }],
  ];
  for (const [status, message, ...request] of refusals) {
    const answer = await server.request("operator", ...request);
    assert.equal(answer.status, status, request[1]);
    assert.match(answer.body.error.message, message);
  }
  assert.match(
    await server.ok("viewer", "GET", "metrics"),
    /^killcord_requests_total\{method="GET",path="\/api\/v1\/runs",status="400"\} 2$/m,
  );
  assert.deepEqual(await server.ok(undefined, "GET", "/health"), { status: "ok" });
  await server.store.close();
  for (const request of [
    ["GET", "/health"],
    ["GET", "runs", undefined, { authorization: "Bearer guess" }],
    ["POST", "session", { token: "guess" }],
  ]) {
    const { status, body } = await server.request(undefined, ...request);
    assert.deepEqual([status, body.error.message], [503, "The server cannot reach its database. Its log says why."]);
  }
  assert.deepEqual(warnings, [`The ledger at ${server.store.where} cannot be used: it has been closed.`]);
});

test("a field that is not known is passed over in a stop, and refuses an act that would loosen", async (t) => {
  const server = await testServer(t);
  await server.ok("operator", "POST", "ledger/latch", { target: "all", level: "stop", novel: true });
  await server.ok("operator", "POST", "ledger/revoke", { agent: "support", tools: ["pay"], novel: true });
  for (const [name, request, field] of [
    ["reset", { target: "all", dryRun: true }, /dryRun/],
    ["grant", { agent: "support", tools: ["pay"], expire: 1000 }, /expire/],
    ["prune", { runs: 0, dryRun: true }, /dryRun/],
  ]) {
    const { status, body } = await server.request("admin", "POST", `ledger/${name}`, request);
    assert.equal(status, 400, name);
    assert.match(body.error.message, field);
  }
  assert.deepEqual(pick("target")(await server.ledger.latches({})), ["all"]);
  assert.deepEqual(pick("state")(await server.ledger.grants({})), ["revoked"]);
});

test("a reader that resumes from far behind is sent every event, in order", async (t) => {
  const server = await testServer(t);
  const reason = "x".repeat(20_000);
  await server.store.transact("agent", function* (tx) {
    for (let n = 0; n < 300; n++) yield* raise(tx, { type: "warn", reason });
  });
  const headers = { authorization: `Bearer ${await server.keyOf("viewer")}` };
  const { body } = await fetch(`${server.url}/api/v1/events?after=0`, { headers });
  await server.ledger.latch({ target: "all", level: "stop", by: "ada" });
  const events = [];
  const parser = createParser({ onEvent: ({ event, data }) => event || events.push(JSON.parse(data)) });
  for await (const text of body.pipeThrough(new TextDecoderStream())) {
    parser.feed(text);
    if (events.at(-1)?.type === "stop") break;
  }
  assert.deepEqual(pick("id")(events), pick("id")(await server.ledger.events({ after: 0, limit: 1000 })));
});

test("sums may pass the most that one amount can be, and keep no stop from working", async (t) => {
  const { server, start, get } = await fleet(t);
  const run = await start({});
  const usage = { inputTokens: 1e15, outputTokens: 1e15 };
  for (let n = 0; n < 10; n++) {
    await server.ledger.settle({ run: run.id, action: 0, name: "m", status: "ok", usage, usd: 1e15 });
  }
  assert.equal((await get("activity")).points.at(-1).usd, 1e16);
  assert.equal((await get(`runs/${run.id}/report`)).spent.usd, Number.MAX_SAFE_INTEGER);
  await server.ok("operator", "POST", "ledger/latch", { target: "all", level: "stop" });
});

test("a receipt makes a replay only of the same request", async (t) => {
  const server = await testServer(t);
  const act = (name, request) => server.ok("operator", "POST", `ledger/${name}`, { ...request, receipt: "same" });
  await act("reset", { target: "all" });
  await act("latch", { target: "agent:a", level: "stop" });
  await act("latch", { target: "all", level: "stop" });
  await act("reset", { target: "all" });
  assert.deepEqual(pick("target")(await server.ledger.latches({})).sort(), ["agent:a", "all"]);
});

test("metrics count each agent's rulings and live runs", async (t) => {
  const { start, call, get } = await fleet(t);
  await call(await start({}), "a");
  const text = await get("metrics");
  for (const line of [
    'rulings_total{agent="support",ruling="allow"} 1',
    'live_runs{agent="support"} 1',
    "database_up 1",
  ]) {
    assert.ok(text.includes(`\nkillcord_${line}\n`), line);
  }
});

test("the OpenAPI document has every route, with schemas that compile and fit a real answer", async (t) => {
  const { server, start, get } = await fleet(t);
  const { paths } = await server.ok(undefined, "GET", "openapi.json");
  const operations = ROUTES.map(({ method, path }) => paths[path][method.toLowerCase()]);
  assert.equal(new Set(pick("operationId")(operations)).size, ROUTES.length);
  const ajv = new Ajv({ strict: false });
  for (const [index, { parameters, requestBody, responses }] of operations.entries()) {
    const inPath = [...ROUTES[index].path.matchAll(/\{(\w+)\}/g)].map(([, name]) => name);
    assert.deepEqual(pick("name")(parameters.filter((each) => each.in === "path")).sort(), inPath.sort());
    for (const { schema } of Object.values({
      ...requestBody?.content,
      answer: Object.values(responses[200].content)[0],
    })) {
      assert.ok(ajv.validateSchema(schema) && !JSON.stringify(schema).includes('"$ref"'), ROUTES[index].path);
    }
    assert.doesNotMatch(JSON.stringify(responses), /"max(imum|Length|Items)":|"additionalProperties":false/);
  }
  await start({});
  const fits = ajv.compile(paths["/api/v1/runs"].get.responses[200].content["application/json"].schema);
  assert.deepEqual([fits(await get("runs")), fits({ items: [{}], next: null })], [true, false]);
});
