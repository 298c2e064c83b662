import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { Endpoint } from "../support/internals.js";

test("after a freeze no earlier connection is used, not even one whose answer was on its way", async (t) => {
  const server = createServer((request, reply) => request.url !== "/slow" && reply.end(`${request.socket.remotePort}`));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const endpoint = await Endpoint.from({
    KILLCORD_URL: `http://127.0.0.1:${server.address().port}`,
    KILLCORD_KEY: "k",
  });
  t.after(() => {
    endpoint.close();
    server.close();
  });
  const connection = async () => (await endpoint.send("GET", "/")).body;
  const slow = endpoint.send("GET", "/slow").catch(({ code }) => code);
  const [, reply] = await once(server, "request");
  const idle = await connection();

  const { now } = Date;
  t.mock.method(Date, "now", () => now() + 3_600_000);
  const next = connection();
  reply.end("1");
  assert.equal(await slow, "ECONNRESET");
  assert.notEqual(await next, idle);
});
