// What stands in front of a deployed server: it ends TLS, and spreads requests over the servers behind it.

import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { scratch } from "./environment.js";

export const needsOpenssl = {
  skip: spawnSync("openssl", ["version"]).error && !process.env.TEST_REQUIRE_ALL && "openssl is not installed",
};

/**
 * Starts a proxy on loopback, which ends with the test `t`. `servers` is a list of `http:` addresses that the test may
 * change at any time; each request goes to the next one in turn, and gets 502 if that one fails. `intercept(incoming,
 * response)` sees each request first, and returns something truthy if it has answered.
 *
 * It gives `url`, `servers`, and `certificate`, the path to put in a client's NODE_EXTRA_CA_CERTS.
 */
export async function tlsProxy(t, servers = [], intercept = () => false) {
  const cwd = scratch(t);
  const making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -keyout key -out cert";
  const names = ["-subj", "/CN=killcord-test", "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"];
  execFileSync("openssl", [...making.split(" "), ...names], { cwd, stdio: "pipe" });
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(cwd, name)));
  let turn = 0;
  const next = () => servers[turn++ % servers.length];

  // Closing an idle connection could cross with the next request on it.
  const proxy = createServer({ key, cert, keepAliveTimeout: 0 }, (incoming, response) => {
    if (intercept(incoming, response)) return;
    const fail = () => (response.headersSent ? response.destroy() : response.writeHead(502).end("Bad gateway"));
    if (servers.length === 0) return fail();
    const headers = { ...incoming.headers, "x-forwarded-proto": "https" };
    const outgoing = request(next() + incoming.url, { method: incoming.method, headers }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      pipeline(answer, response, () => {});
    });
    response.on("close", () => response.writableFinished || outgoing.destroy());
    incoming.pipe(outgoing.on("error", fail));
  });
  const upgraded = new Set();
  proxy.on("upgrade", (incoming, socket, head) => {
    if (servers.length === 0) return socket.on("error", () => {}).end("HTTP/1.1 502 Bad Gateway\r\n\r\n");
    const { hostname, port } = new URL(next());
    const server = connect(port, hostname);
    const headers = Object.entries(incoming.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    server.write(`${incoming.method} ${incoming.url} HTTP/1.1\r\n${headers.join("")}\r\n`);
    server.write(head);
    upgraded.add(socket);
    pipeline(socket, server, socket, () => upgraded.delete(socket));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    proxy.close().closeAllConnections();
    for (const socket of upgraded) socket.destroy();
  });
  return { url: `https://127.0.0.1:${proxy.address().port}`, servers, certificate: join(cwd, "cert") };
}
