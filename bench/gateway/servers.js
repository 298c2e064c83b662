// Usage: node servers.js upstream | proxy PORT | portkey. Serves on loopback until its parent goes, and sends its port.
import { Agent, createServer, request } from "node:http";
import { Server } from "node:net";
import { render } from "../../test/support/upstream-replies.js";

const [role, target] = process.argv.slice(2);
process.on("disconnect", () => process.exit());

// Portkey would listen on every interface.
const { listen } = Server.prototype;
Server.prototype.listen = function () {
  this.keepAliveTimeout = 600_000;
  return listen.call(this, 0, "127.0.0.1", () => process.send(this.address().port));
};

if (role === "upstream") {
  const usage = { input: 500, output: 40, cacheRead: 0 };
  const reply = (stream) => {
    const body = { model: "gpt-4o", stream, stream_options: { include_usage: true } };
    return render({ api: "chat", index: 0, body }, { text: "A word ".repeat(40) }, usage).join("");
  };
  const [whole, streamed] = [reply(false), reply(true)];
  createServer(async (incoming, response) => {
    const { stream } = JSON.parse(Buffer.concat(await incoming.toArray()));
    response
      .setHeader("content-type", stream ? "text/event-stream" : "application/json")
      .end(stream ? streamed : whole);
  }).listen();
} else if (role === "proxy") {
  const agent = new Agent({ keepAlive: true });
  createServer((incoming, response) => {
    const { url: path, method, headers } = incoming;
    const relay = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    incoming.pipe(request({ host: "127.0.0.1", port: target, path, method, headers, agent }, relay));
  }).listen();
} else {
  process.argv.push("--headless");
  await import("@portkey-ai/gateway/build/start-server.js");
}
