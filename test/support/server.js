import assert from "node:assert/strict";
import { once } from "node:events";
import { request as send } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { stringifyJson } from "../../dist/text/json.js";
import { scratch, scrubbedEnv } from "./environment.js";
import { ROUTES, startServer } from "./heavy-internals.js";
import { httpLedger, SqliteStore } from "./internals.js";
import { reservePort } from "./ports.js";
import { CLI, killcord, startNode } from "./processes.js";
import { until } from "./until.js";

/** The routes, failing if an answer is not what the OpenAPI document promises. */
const CHECKED = ROUTES.map((route) => ({
  ...route,
  async handle(input, call) {
    const answer = await route.handle(input, call);
    if (!route.writes) route.output.parse(JSON.parse(stringifyJson(answer ?? null)));
    return answer;
  },
}));

const joined = ([name, value]) => [name, [value].flat().join(", ")];

/** One request. A path with no leading slash is under /api/v1/. */
export async function ask(url, key, method, path, body, headers = {}) {
  const options = { method, headers: { ...(key && { authorization: `Bearer ${key}` }), ...headers } };
  const outgoing = send(url + (path.startsWith("/") ? path : `/api/v1/${path}`), options);
  const [response] = await once(outgoing.end(body === undefined ? undefined : JSON.stringify(body)), "response");
  const type = response.headers["content-type"] ?? "";
  const answer = { status: response.statusCode, headers: new Map(Object.entries(response.headers).map(joined)) };
  if (type.includes("event-stream")) return { ...answer, body: void response.destroy() };
  const content = await text(response);
  return { ...answer, body: type.includes("json") ? JSON.parse(content) : content };
}

/**
 * A real server in this process, on loopback and on a new SQLite ledger, unless given a `store`. It is closed when the
 * test `t` ends. A `who` is `viewer`, `operator`, `admin`, or `ROLE:NAME` such as `agent:support`.
 */
export async function testServer(t, { store, clock, ...options } = {}) {
  const closers = [];
  t.after(async () => {
    for (const close of closers.reverse()) await close();
  });
  const home = scratch(t);
  const env = scrubbedEnv(home);
  if (!store) {
    store = new SqliteStore(join(env.KILLCORD_HOME, "ledger.db"), clock);
    closers.push(() => store.close());
  }
  const port = await reservePort();
  const start = () => startServer({ store, port, env, routes: CHECKED, warn: console.error, ...options });
  let server = await start();
  closers.push(() => server.close());
  const url = server.address;
  const keys = new Map();

  /** An operator's name is the same as the role. */
  async function keyOf(who) {
    const [role, name = role] = who.split(/:(.*)/s);
    if (!keys.has(who)) keys.set(who, server.keyring.add({ role, name, by: "setup" }));
    return keys.get(who).then(({ key }) => key);
  }
  /** The environment of a process on another machine. */
  const envOf = async (who) => scrubbedEnv(scratch(t), { KILLCORD_URL: url, KILLCORD_KEY: await keyOf(who) });
  const request = async (who, ...rest) => ask(url, who && (await keyOf(who)), ...rest);

  return {
    url,
    /** The server's own environment, ledger, store and keyring. */
    env,
    ledger: server.ledger,
    store,
    keyring: server.keyring,
    keyOf,
    envOf,
    /** `(who, method, path, body?, headers?)` resolves with `{ status, headers, body }`. */
    request,
    /** The same, for a request that must succeed. It resolves with the body. */
    async ok(...args) {
      const { status, body } = await request(...args);
      assert.equal(status, 200, JSON.stringify(body));
      return body;
    },
    /** An HTTP ledger, as for `openGate({ policy, ledger })`. */
    async connect(who) {
      const ledger = await httpLedger({ KILLCORD_URL: url, KILLCORD_KEY: await keyOf(who) });
      closers.push(() => ledger.close());
      return ledger;
    },
    cli: async (who, ...args) => killcord(t, args, { env: await envOf(who), cwd: home }),
    stop: () => server.close(),
    /** Starts it again, at the same address. */
    async restart() {
      await server.close();
      server = await start();
    },
  };
}

/** `killcord serve` in a process of its own. Resolves with `{ url, link, child, output, done }`. */
export async function spawnServer(t, env, args = ["--port", "0"]) {
  const started = startNode(t, [CLI, "serve", "--json", ...args], { env });
  await until("the server listens", () => started.output.stdout.includes("\n") || started.child.exitCode !== null);
  assert.equal(started.child.exitCode, null, started.output.stderr);
  return { ...started, ...JSON.parse(started.output.stdout) };
}
