// A scripted stand-in for the models' APIs, on loopback.
import { once } from "node:events";
import { createServer } from "node:http";
import { gzipSync } from "node:zlib";
import { render } from "./upstream-replies.js";

export const REAL_KEY = "sk-the-real-key-0123456789abcdef";

const APIS = [
  [/\/chat\/completions$/, "chat"],
  [/\/responses$/, "responses"],
  [/\/v1\/messages$/, "messages"],
  [/:(streamG|g)enerateContent$/, "gemini"],
  [/\/converse$/, "converse"],
];

function outputCapOf({ generationConfig, inferenceConfig, ...body }) {
  const named = body.max_completion_tokens ?? body.max_output_tokens ?? body.max_tokens;
  return named ?? generationConfig?.maxOutputTokens ?? inferenceConfig?.maxTokens ?? Infinity;
}

/**
 * Serves Chat Completions, Responses, Messages and Gemini, streamed or not, and Converse, until the test `t` ends.
 *
 * `script` is a list of replies, whose last repeats, or a function, maybe async, from a request to a reply. A request
 * is `{ api, method, path, headers, text, body, index }`, and gains the `usage` that it was billed, and `dropped: true`
 * if its caller hangs up. A reply has any of:
 * - `text`, `thinking`, `calls: [{ name, args, id }]`: what the model says. `args` may be raw text.
 * - `usage: { input, output, cacheRead, cacheWrite }`: `input` includes the cached. The request's cap lowers `output`.
 * - `hold: { after, until }`: the stream stops after so many events, until the promise `until` resolves, or for ever.
 * - `gzip: true`, and `split(bytes)`, which returns the pieces to write one by one.
 * - `status`, `headers`, `raw`: sent instead of a model's reply.
 *
 * Returns `{ origin, env, requests, billed, close }`. `env` points both official SDKs here, and `billed` counts the tokens.
 */
export async function startUpstream(t, script = [{ text: "Hello." }]) {
  const requests = [];
  const billed = { input: 0, output: 0 };

  async function answer(incoming, response) {
    const text = Buffer.concat(await incoming.toArray()).toString();
    const { method, url: path, headers } = incoming;
    const body = text.startsWith("{") ? JSON.parse(text) : undefined;
    const api = body && APIS.find(([pattern]) => pattern.test(path.split("?")[0]))?.[1];
    const request = { api, method, path, headers, text, body, index: requests.length };
    requests.push(request);
    response.on("close", () => {
      if (!response.writableEnded) request.dropped = true;
    });
    const reply = await (Array.isArray(script) ? script[Math.min(request.index, script.length - 1)] : script(request));

    let type = "application/json";
    let pieces = [reply.raw ?? "{}"];
    if (request.api && reply.raw === undefined && !reply.status) {
      const usage = { input: 10, output: 5, cacheRead: 0, cacheWrite: 0, ...reply.usage };
      usage.output = Math.min(usage.output, outputCapOf(body));
      request.usage = usage;
      billed.input += usage.input;
      billed.output += usage.output;
      pieces = render(request, reply, usage);
      if (body.stream || path.includes(":streamGenerateContent")) type = "text/event-stream";
    }
    request.sent = pieces.join("");
    if (reply.gzip) pieces = [gzipSync(request.sent)];
    if (reply.split) pieces = reply.split(Buffer.concat(pieces.map((piece) => Buffer.from(piece))));
    const encoding = reply.gzip ? { "content-encoding": "gzip" } : {};
    response.writeHead(reply.status ?? 200, { "content-type": type, ...encoding, ...reply.headers });
    for (const [index, piece] of pieces.entries()) {
      if (reply.hold?.after === index) await (reply.hold.until ?? once(response, "close"));
      response.write(piece);
      if (reply.split) await new Promise(setImmediate);
    }
    response.end();
  }

  // Closing an idle connection could cross with the next request on it.
  const server = createServer({ keepAliveTimeout: 0 }, (incoming, response) => {
    answer(incoming, response).catch((error) => response.destroy(error));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  t.after(close);
  const origin = `http://127.0.0.1:${server.address().port}`;
  const env = {
    OPENAI_BASE_URL: `${origin}/v1`,
    OPENAI_API_KEY: REAL_KEY,
    ANTHROPIC_BASE_URL: origin,
    ANTHROPIC_API_KEY: REAL_KEY,
  };
  return { origin, env, requests, billed, close };
}
