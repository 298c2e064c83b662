import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { manualClock } from "../ledger/contract/world.js";
import { scratch } from "../support/environment.js";
import { testServer } from "../support/server.js";
import { until } from "../support/until.js";

async function signIn(server, token) {
  const { status, headers, body } = await server.request(
    undefined,
    "POST",
    "session",
    { token },
    { origin: server.url },
  );
  const set = headers.get("set-cookie");
  const cookie = set?.split(";")[0];
  const send = (method, path, json, more = { origin: server.url }) =>
    server.request(undefined, method, path, json, { cookie, ...more });
  return { status, body, set, send };
}

/** `fetch` would tidy the path, and lets nobody choose the host. */
async function raw({ url }, path, headers) {
  const [response] = await once(get(url, { path, headers }), "response");
  return { status: response.statusCode, headers: response.headers, text: (await response.toArray()).join("") };
}

test("a link signs in once, soon, as the operator who made it, and is no key", async (t) => {
  const clock = manualClock();
  const server = await testServer(t, { clock });
  const link = async () => (await server.ok("operator:ada", "POST", "session/link", {})).link.split("/#link=")[1];
  const [secret, stale] = [await link(), await link()];
  assert.equal(
    (await server.request(undefined, "GET", "session", undefined, { authorization: `Bearer ${secret}` })).status,
    401,
  );
  const tries = await Promise.all([signIn(server, secret), signIn(server, secret)]);
  assert.deepEqual(tries.map(({ status }) => status).sort(), [200, 401]);
  const { set, send } = tries.find(({ status }) => status === 200);
  assert.match(set, /; HttpOnly; SameSite=Strict$/);
  const { name, role } = (await send("GET", "session")).body;
  assert.deepEqual([name, role], ["ada", "operator"]);
  assert.equal((await send("POST", "session/link", {})).status, 403);
  clock.advance(15 * 60_000);
  assert.equal((await signIn(server, stale)).status, 401);
  assert.equal((await signIn(server, await server.keyOf("agent:support"))).status, 401);
  clock.advance(12 * 3_600_000);
  await until("the session ends", async () => (await send("GET", "session")).status === 401);
});

test("a session ends with signing out, and with its token", async (t) => {
  const server = await testServer(t);
  const token = await server.keyOf("viewer:ada");
  const [first, second] = [await signIn(server, token), await signIn(server, token)];
  const statuses = () => Promise.all([first, second].map(async ({ send }) => (await send("GET", "runs")).status));
  assert.deepEqual(await statuses(), [200, 200]);
  await first.send("DELETE", "session");
  assert.deepEqual(await statuses(), [401, 200]);
  await server.ok("admin", "POST", "keys/ada/revoke", {});
  assert.deepEqual(await statuses(), [401, 401]);
});

test("a session does nothing from another site or another port", async (t) => {
  const server = await testServer(t);
  const { send } = await signIn(server, await server.keyOf("operator"));
  const stop = (headers) => send("POST", "ledger/latch", { target: "all", level: "stop" }, headers);
  for (const origin of ["https://elsewhere.invalid", "http://127.0.0.1:1", "null"]) {
    assert.equal((await stop({ origin })).status, 403, origin);
  }
  assert.equal((await stop({})).status, 403);
  assert.equal((await send("GET", "runs", undefined, { "sec-fetch-site": "same-site" })).status, 403);
  assert.deepEqual(await server.ledger.latches({}), []);
  assert.equal((await stop({ origin: server.url, "sec-fetch-site": "same-origin" })).status, 200);
});

test("it answers only to its own names, and its cookie is Secure behind TLS", async (t) => {
  const server = await testServer(t, { urls: ["https://killcord.invalid"] });
  const authorization = `Bearer ${await server.keyOf("viewer")}`;
  const expected = {
    "localhost:1": 200,
    "[::1]:1": 200,
    "Killcord.invalid": 200,
    "other.invalid": 403,
    "127.0.0.1.invalid": 403,
  };
  for (const [host, status] of Object.entries(expected)) {
    assert.equal((await raw(server, "/api/v1/runs", { host, authorization })).status, status, host);
  }
  assert.equal((await raw(server, "/health", { host: "other.invalid" })).status, 200);
  const token = await server.keyOf("viewer");
  const { headers } = await server.request(
    undefined,
    "POST",
    "session",
    { token },
    { origin: "https://killcord.invalid" },
  );
  assert.match(headers.get("set-cookie"), /; Secure$/);
});

test("the console's files come under a strict policy, any other page is its index, and nothing else is served", async (t) => {
  const folder = scratch(t);
  const pages = join(folder, "console");
  mkdirSync(join(pages, "assets"), { recursive: true });
  const files = { "console/index.html": "index", "console/assets/a-1.js": "script", "private.txt": "private" };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const server = await testServer(t, { pages });
  const script = await raw(server, "/assets/a-1.js");
  assert.deepEqual([script.text, script.headers["content-type"]], ["script", "text/javascript; charset=utf-8"]);
  for (const path of [
    "/",
    "/runs/r1?tab=why",
    "/agents/a.js",
    "/../private.txt",
    "/%2e%2e/private.txt",
    "/..\\private.txt",
  ]) {
    const { text, headers } = await raw(server, path);
    assert.equal(text, "index", path);
    assert.match(
      headers["content-security-policy"],
      /^default-src 'none'; script-src 'self'; .*frame-ancestors 'none'$/,
    );
  }
  for (const path of ["/assets/gone.js", "/assets/../../private.txt"])
    assert.equal((await raw(server, path)).status, 404);
});
