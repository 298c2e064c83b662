import assert from "node:assert/strict";
import { test } from "node:test";
import Ajv from "ajv/dist/2020.js";
import { createParser } from "eventsource-parser";
import { ROUTES } from "../../dist/server/table.js";
import { worldOn } from "../ledger/contract/world.js";
import { needsPostgres, startPostgres } from "../support/postgres.js";
import { testServer } from "../support/server.js";
import { until } from "../support/until.js";

const MINUTE = 60_000;

async function fleet(t, storeOf) {
  let server;
  const world = await worldOn(t, async (t, clock) => {
    server = await testServer(t, { clock, store: await storeOf?.(t, clock) });
    return { operator: await server.connect("operator:ada"), connect: (agent) => server.connect(`agent:${agent}`) };
  });
  const get = (path) => server.ok("viewer", "GET", path);
  /** Every entry of a list, two at a time. */
  async function walk(path, cursor) {
    const { items, next } = await get(
      `${path}${path.includes("?") ? "&" : "?"}limit=2${cursor ? `&cursor=${cursor}` : ""}`,
    );
    return next === null ? items : [...items, ...(await walk(path, next))];
  }
  return { ...world, server, get, walk };
}

const pick = (field) => (entries) => entries.map((entry) => entry[field]);
const ids = pick("id");

/** What the console reads, with SQL of its own, so it runs on each database. */
const READS = {
  async "lists are walked by cursor, and runs are filtered"({ start, call, stop, clock, get, walk }) {
    const policy = { rules: [{ allow: "send" }, { review: "pay" }], effects: ["send"] };
    for (const id of ["r1", "r2", "r3", "r4", "a/b c"]) {
      clock.advance(1000);
      const run = await start({ ...policy, agent: id === "r2" ? "billing" : "support" }, { id });
      await call(run, "send");
      await call(run, "pay");
      if (id === "r3") await stop("run:r3").then(async () => (await call(run, "send")) && run.end("halted"));
    }
    assert.deepEqual(ids(await walk("runs")), ["a/b c", "r4", "r3", "r2", "r1"]);
    assert.deepEqual(ids(await walk("runs?agent=support&state=running")), ["a/b c", "r4", "r1"]);
    assert.deepEqual(ids(await walk("runs?cause=operator")), ["r3"]);
    assert.deepEqual(ids(await walk(`runs?since=${clock.now - 3000}&until=${clock.now - 1000}`)), ["r3", "r2"]);
    assert.deepEqual(pick("run")(await walk("effects?state=done")), ["a/b c", "r4", "r3", "r2", "r1"]);
    const reviews = await walk("reviews?agent=support");
    assert.deepEqual(pick("run")(reviews), ["a/b c", "r4", "r3", "r1"]);
    assert.equal((await get(`reviews/${reviews[0].id}`)).name, "pay");
    assert.deepEqual(pick("kind")(await walk("runs/a%2Fb%20c/records")), ["start", "action", "outcome", "action"]);
    assert.deepEqual(
      [(await get("runs/r3")).latches.length, (await get("runs/r3/report")).grounds.cause],
      [1, "operator"],
    );
  },

  async "each agent comes with its live runs, totals, latches and waiting reviews"({
    server,
    start,
    call,
    stop,
    walk,
  }) {
    const run = await start({ rules: [{ allow: "a" }, { review: "pay" }], budgets: [{ calls: 4, per: "agent" }] });
    await call(run, "a");
    await call(run, "pay");
    await (await start({ agent: "billing" })).end("completed");
    await server.keyOf("agent:unborn");
    await stop("agent:billing");
    const summary = ({ id, live, last, totals, latches, reviews }) => [
      id,
      live,
      last?.state,
      pick("spent")(totals),
      latches.length,
      reviews,
    ];
    assert.deepEqual((await walk("agents")).map(summary), [
      ["billing", 0, "completed", [], 1, 0],
      ["support", 1, "running", [1], 0, 1],
      ["unborn", 0, undefined, [], 0, 0],
    ]);
  },

  async "spend and refusals are summed by the minute in which they happened"({ start, call, clock, get }) {
    const run = await start({ rules: [{ allow: "a" }] });
    const spend = (usd) =>
      run.ledger.settle({
        run: run.id,
        action: 0,
        name: "m",
        status: "ok",
        usd,
        usage: { inputTokens: 3, outputTokens: 4 },
      });
    await spend(100);
    await call(run, "b");
    clock.advance(2 * MINUTE);
    await spend(5);
    await call(run, "a");
    await call(await start({ agent: "billing", rules: [] }), "a");
    const sums = async (query) =>
      (await get(`activity?${query}`)).points.map(({ steps, refused, tokens, usd }) => [steps, refused, tokens, usd]);
    assert.deepEqual(await sums(`span=${3 * MINUTE}`), [
      [1, 1, 7, 100],
      [0, 0, 0, 0],
      [2, 1, 7, 5],
    ]);
    assert.deepEqual(await sums(`span=${MINUTE}&agent=billing`), [[1, 1, 0, 0]]);
  },

  async "a stop shows which runs have confirmed it, and a silent run never has"({ start, stop, clock, get }) {
    await (await start({}, { id: "earlier" })).end("completed");
    clock.advance(1);
    const [ends, survives] = [await start({}, { id: "ends" }), await start({}, { id: "survives" })];
    await start({}, { id: "busy" });
    await (await start({}, { id: "silent", lease: 1000 })).leave();
    assert.deepEqual(await get("confirmations?target=all"), { latch: null, runs: [] });
    await stop("all");
    await ends.end("halted");
    await survives.note("survived", { verified: false }, { merge: true });
    await survives.end("halted");
    clock.advance(2000);
    const { runs } = await get("confirmations?target=all");
    assert.deepEqual(Object.fromEntries(runs.map(({ id, confirmation }) => [id, confirmation])), {
      ends: "confirmed",
      survives: "survived",
      busy: "waiting",
      silent: "lost",
    });
  },

  async "an act is recorded under the token's name, whatever the client says"({ server, operator, start, call, walk }) {
    await call(await start({ rules: [{ halt: "wipe" }] }), "wipe");
    await operator.latch({ target: "all", level: "pause", by: "grace", reason: "looks wrong" });
    await operator.reset({ target: "all", by: "grace", reason: "it was not" });
    await operator.abandon({ thread: "t", kept: [], by: "grace" });
    const { id } = await server.ok("admin", "POST", "keys", { name: "billing", role: "agent" });
    await server.ok("admin", "POST", `keys/${id}/revoke`, { reason: "It leaked." });
    const acts = (await walk("acts")).filter(({ by }) => by !== "setup");
    assert.deepEqual(
      acts.map(({ type, by }) => `${type} ${by}`),
      ["key admin", "key admin", "rewind ada", "reset ada", "pause ada"],
    );
    assert.deepEqual(
      [acts[0].reason, acts[4].reason],
      [`Revoked key ${id} of the agent billing. It leaked.`, "looks wrong"],
    );
    const { link } = await server.ok("viewer", "POST", "session/link", {});
    assert.equal((await server.ok(undefined, "POST", "session", { token: link.split("=")[1] })).name, "viewer");
  },
};

for (const [title, body] of Object.entries(READS)) test(title, async (t) => body(await fleet(t)));

test("the same reads on Postgres", needsPostgres, async (t) => {
  const { postgresStore } = await import("../../dist/ledger/postgres/store.js");
  const postgres = await startPostgres(t);
  async function storeOf(t, clock) {
    const store = await postgresStore(await postgres.database(), clock);
    t.after(() => store.close());
    return store;
  }
  for (const [title, body] of Object.entries(READS)) await t.test(title, async (t) => body(await fleet(t, storeOf)));
});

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
