// The least that a push can cost. Usage: node broadcast.js serve | listen URL CLIENTS
import { createServer, get } from "node:http";

const [role, url, clients] = process.argv.slice(2);
process.on("disconnect", () => process.exit());

if (role === "serve") {
  const streams = [];
  const server = createServer((request, response) => {
    if (request.method === "GET") return streams.push(response) && response.flushHeaders();
    for (const stream of streams) stream.write("data: stop\n\n");
    response.end();
  }).listen(0, "127.0.0.1", () => process.send({ answer: `http://127.0.0.1:${server.address().port}` }));
} else {
  const streams = [];
  for (let n = 0; n < Number(clients); n++) streams.push(await new Promise((resolve) => get(url, resolve)));
  const heard = (stream) =>
    new Promise((resolve) => stream.once("data", () => resolve(performance.timeOrigin + performance.now())));
  let pending;
  process.on("message", async (step) => {
    if (step === "start") pending = Promise.all(streams.map(heard));
    process.send({ answer: step === "aborts" ? await pending : undefined });
  });
  process.send({});
}
