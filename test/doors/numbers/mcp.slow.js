import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { HttpUpstream, postgresStore } from "../../support/heavy-internals.js";
import { needsPostgres, startPostgres } from "../../support/postgres.js";
import { killcord } from "../../support/processes.js";
import { testServer } from "../../support/server.js";
import { until } from "../../support/until.js";
import { openWorld, startRaw } from "../mcp/rig.js";
import { ID, neighbours, POLICY, wire } from "./ids.js";

const request = (id, name, post) =>
  wire({ jsonrpc: "2.0", id, method: "tools/call", params: { name, arguments: { post } } });

/** A server's answer to a line, made without parsing it. */
function answerTo(line) {
  const [id, post] = [/"id":(\d+)/, /"post":(\d+)/].map((field) => BigInt(field.exec(line)[1]));
  return wire({ jsonrpc: "2.0", id, result: { content: [], structuredContent: { post } } });
}

async function overHttp(t, got) {
  const server = createServer(async (incoming, response) => {
    got.push(await text(incoming));
    response.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${answerTo(got.at(-1))}\n\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return async (receive) => new HttpUpstream(new URL(`http://127.0.0.1:${server.address().port}/`), {}, receive);
}

/** The environments of the proxy and of its operator. */
const onServer = async (server) => [await server.envOf("agent:tools"), await server.envOf("operator")];
const LEDGERS = {
  SQLite: async (_t, { env }) => [env, env],
  "a server": async (t) => onServer(await testServer(t)),
  async Postgres(t) {
    const store = await postgresStore((await startPostgres(t)).url);
    t.after(() => store.close());
    return onServer(await testServer(t, { store }));
  },
};

for (const [ledger, open] of Object.entries(LEDGERS)) {
  test(
    `neighbouring ids are different reviews, effects and steps (${ledger})`,
    ledger === "Postgres" ? needsPostgres : {},
    async (t) => {
      const world = await openWorld(t, POLICY);
      const [env, operator] = await open(t, world);
      const cli = async (...args) => (await killcord(t, args, { env: operator })).stdout;
      const got = [];
      const proxy = startRaw(t, { ...world, env }, { wait: 0, connect: await overHttp(t, got) });
      let id = ID;
      const call = (name, post) => {
        proxy.write(request(++id, name, post));
        return until("the call is answered", () => proxy.heard.find((line) => line.includes(`"id":${id},`)));
      };
      const served = (name) =>
        got.filter((line) => line.includes(name)).map((line) => BigInt(/"post":(\d+)/.exec(line)[1]));

      const [, review] = /killcord approve (\w+)/.exec(await call("delete_post", ID));
      for (const shown of await Promise.all([cli("reviews"), cli("reviews", "--json")]))
        assert.match(shown, RegExp(`${ID}`));
      await cli("approve", review);
      assert.match(await call("delete_post", ID + 1n), /killcord approve/);
      await call("delete_post", ID);
      assert.deepEqual(served("delete_post"), [ID]);

      for (const post of neighbours(3)) await call("share_post", post);
      assert.match(await call("share_post", ID + 1n), RegExp(`This is a repeat.*"post":${ID + 1n},`));
      assert.deepEqual(served("share_post"), neighbours(3));

      for (const post of neighbours(8)) assert.doesNotMatch(await call("read_post", post), /killcord/);
      const [effects, log] = await Promise.all([cli("effects", "--json"), cli("log", "--json", "--tool", "read_post")]);
      assert.match(effects, RegExp(`"post": ?${ID + 2n}`));
      assert.match(log, RegExp(`"post": ?${ID + 7n}`));
      await proxy.close();
    },
  );
}

test("requests with neighbouring ids are answered apart, in a batch too, and a masked result keeps its numbers", async (t) => {
  const proxy = startRaw(t, await openWorld(t, { rules: [{ allow: "*" }, { mask: "read_post", kinds: ["email"] }] }));
  const requests = neighbours(2).map((id) => request(id, "read_post", id));
  proxy.write(`[${requests}]`);
  await until("both are sent, or one is refused", () => proxy.got.length === 2 || proxy.heard.length > 0);
  assert.deepEqual(proxy.got, requests);
  await proxy.reply(answerTo(requests[0]));
  await proxy.reply(answerTo(requests[1]).replace(/"id":(\d+)/, '"id":"$1"'));
  await until("the batch is answered", () => proxy.heard.length > 0);
  assert.deepEqual(proxy.heard, [`[${requests.map(answerTo)}]`]);
});
