import assert from "node:assert/strict";
import { test } from "node:test";
import Ajv from "ajv/dist/2020.js";
import { createParser } from "eventsource-parser";
import { ROUTES } from "../../dist/server/table.js";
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
  const { server, get } = await fleet(t);
  const refusals = [
    [400, /no parameter "agnet"/, "GET", "runs?agnet=a"],
    [400, /wrong at limit/, "GET", "runs?limit=ten"],
    [400, /percent-encoded/, "GET", "runs/%zz"],
    [400, /whole minutes/, "GET", "activity?step=90000"],
    [400, /wrong at target/, "POST", "ledger/latch", { target: "everything", level: "stop" }],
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
    await get("metrics"),
    /^killcord_requests_total\{method="GET",path="\/api\/v1\/runs",status="400"\} 2$/m,
  );
  assert.deepEqual(await server.ok(undefined, "GET", "/health"), { status: "ok" });
  await server.store.close();
  const { status, body } = await server.request(undefined, "GET", "/health");
  assert.deepEqual([status, body.error.message], [503, "The database cannot be reached."]);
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
  }
  await start({});
  const fits = ajv.compile(paths["/api/v1/runs"].get.responses[200].content["application/json"].schema);
  assert.deepEqual([fits(await get("runs")), fits({ items: [{}], next: null })], [true, false]);
});
