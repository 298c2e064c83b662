import { once } from "node:events";
import { createServer } from "node:http";

/**
 * Stands in for a webhook, a collector or Langfuse, on loopback. `answer(request, count)` gives a status, a pair of a
 * status and headers, or nothing for a receiver that hangs. `got` has each request, with its `status`.
 */
export async function receiver(t, answer = () => 200) {
  const got = [];
  // Closing an idle connection could cross with the next request on it.
  const server = createServer({ keepAliveTimeout: 0 }, async (incoming, response) => {
    const body = Buffer.concat(await incoming.toArray().catch(() => [])).toString();
    const request = {
      path: incoming.url,
      headers: incoming.headers,
      body,
      at: Date.now(),
      json: () => JSON.parse(body),
    };
    const [status, headers] = [answer(request, got.push(request))].flat();
    request.status = status;
    if (status) response.writeHead(status, { "content-type": "application/json", ...headers }).end("{}");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, got };
}
