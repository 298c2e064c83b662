import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { test } from "node:test";
import { Egress, isListed, sandboxSettings, startProxy } from "../../support/internals.js";
import { witness } from "../../support/sandboxed.js";

const hostsOf = (...network) => sandboxSettings({ sandbox: true, network }).network;

/** A proxy to which every name is this machine or is unknown, so that nothing here can leave it. */
async function proxyTo(t, list, env = {}) {
  const [refused, looked] = [[], []];
  const proxy = await startProxy({
    hosts: hostsOf(list),
    at: { host: "127.0.0.1", port: 0 },
    onRefused: (destination) => refused.push(destination),
    egress: new Egress(env),
    async resolve(name) {
      looked.push(name);
      if (name.startsWith("unknown.")) throw new Error("no such name");
      return [{ address: "127.0.0.1", family: 4 }];
    },
  });
  t.after(proxy.close);
  const send = async (text) => {
    const socket = connect(proxy.server.address().port, "127.0.0.1");
    socket.write(text);
    return Buffer.concat(await socket.toArray()).toString();
  };
  return { refused, looked, send };
}

const CLOSE = "Host: elsewhere.test\r\nConnection: close\r\n";

test("a listed host is reached by a tunnel or a plain request, with its body and its own Host", async (t) => {
  const server = await witness(t);
  const there = `127.0.0.1:${server.port}`;
  const { send } = await proxyTo(t, there);
  assert.match(
    await send(`CONNECT ${there} HTTP/1.1\r\n\r\nGET /in HTTP/1.1\r\n${CLOSE}\r\n`),
    /^HTTP\/1.1 200.*GET \/in$/s,
  );
  const post = `POST http://${there}/a?b HTTP/1.1\r\n${CLOSE}Proxy-Authorization: x\r\nContent-Length: 4\r\n\r\nbody`;
  assert.match(await send(post), /POST \/a\?b body$/);
  assert.deepEqual([server.headers[1].host, server.headers[1]["proxy-authorization"]], [there, undefined]);
});

test("a host that is not listed gets no connection, and its name is not even looked up", async (t) => {
  const [listed, other] = await Promise.all([witness(t), witness(t)]);
  const { send, refused, looked } = await proxyTo(t, `127.0.0.1:${listed.port}`);
  for (const there of [`127.0.0.1:${other.port}`, `localhost:${other.port}`, `secret.test:${other.port}`]) {
    assert.match(await send(`CONNECT ${there} HTTP/1.1\r\n\r\n`), /^HTTP\/1.1 403.*not among the hosts/s);
    assert.match(
      await send(`GET http://127.0.0.1:${listed.port}@${there}/ HTTP/1.1\r\n${CLOSE}\r\n`),
      /^HTTP\/1.1 403/,
    );
  }
  for (const line of ["GET / HTTP/1.1", "CONNECT nonsense HTTP/1.1", "nonsense"]) {
    assert.match(await send(`${line}\r\n${CLOSE}\r\n`), /^HTTP\/1.1 40[03]/);
  }
  assert.deepEqual([listed.connections, other.connections, looked], [0, 0, []]);
  assert.ok(refused.includes(`secret.test:${other.port}`));
});

test("a listed name that resolves to this machine is refused", async (t) => {
  const server = await witness(t);
  const { send } = await proxyTo(t, `*.listed.test:${server.port}`);
  assert.match(await send(`CONNECT a.listed.test:${server.port} HTTP/1.1\r\n\r\n`), /^HTTP\/1.1 403.*leads back/s);
  assert.equal(server.connections, 0);
});

test("the user's own proxy is asked for listed hosts, and for no other", async (t) => {
  const asked = [];
  const note = ({ method, url, headers }) => asked.push(`${method} ${url} ${headers["proxy-authorization"]}`);
  const own = createServer((request, reply) => note(request) && reply.end("plain"));
  own.on("connect", (request, socket) => note(request) && socket.end("HTTP/1.1 200 OK\r\n\r\ntunnelled"));
  await once(own.listen(0, "127.0.0.1"), "listening");
  t.after(() => own.close());
  const env = { ALL_PROXY: `http://me:pw@127.0.0.1:${own.address().port}`, NO_PROXY: "unknown.inner.listed.test" };
  const { send } = await proxyTo(t, "*.listed.test", env);
  const tunnel = (name) => send(`CONNECT ${name}:443 HTTP/1.1\r\n\r\n`);
  assert.match(await tunnel("unknown.listed.test"), /^HTTP\/1.1 200.*tunnelled$/s);
  assert.match(await send(`GET http://unknown.listed.test/a HTTP/1.1\r\n${CLOSE}\r\n`), /plain$/);
  assert.match(await tunnel("unknown.other.test"), /^HTTP\/1.1 403.*not among the hosts/s);
  assert.match(await tunnel("a.listed.test"), /^HTTP\/1.1 403.*leads back/s);
  assert.match(await tunnel("unknown.inner.listed.test"), /^HTTP\/1.1 502.*no such name/s);
  // SOCKS has one byte for a name's length, and a proxy may end a name at a semicolon.
  const long = `unknown.other.test${".a".repeat(122)}.listed.test`;
  assert.match(await tunnel(long), /^HTTP\/1.1 403/);
  for (const name of [long, "unknown.other.test;.listed.test"])
    assert.match(await send(`GET http://${name}/ HTTP/1.1\r\n${CLOSE}\r\n`), /^HTTP\/1.1 403/);
  assert.deepEqual(asked, [
    "CONNECT unknown.listed.test:443 Basic bWU6cHc=",
    "GET http://unknown.listed.test/a Basic bWU6cHc=",
  ]);
});

test("a host matches by whole labels and by port, which is 80 or 443 unless given", () => {
  const hosts = hostsOf("Example.TEST., *.pkg.test", "bücher.test:8443");
  const listed = ["example.test 443", "example.test 80", "a.b.pkg.test 443", "xn--bcher-kva.test 8443"];
  const others = [
    "example.test 22",
    "a.example.test 443",
    "pkg.test 443",
    "evilpkg.test 443",
    "xn--bcher-kva.test 443",
  ];
  const fits = (pair) => isListed(hosts, pair.split(" ")[0], Number(pair.split(" ")[1]));
  assert.deepEqual([...listed, ...others].filter(fits), listed);
});

test("flags that would silently limit nothing, or cannot be understood, are refused", () => {
  assert.equal(sandboxSettings({}), undefined);
  assert.deepEqual([hostsOf(), hostsOf("off"), hostsOf("open")], [[], [], "open"]);
  assert.throws(() => sandboxSettings({ network: ["off"] }), /--network limits nothing without --sandbox/);
  assert.throws(() => hostsOf("open,example.test"), /stands alone/);
  assert.throws(() => hostsOf("localhost"), /needs a port/);
  for (const bad of ["https://example.test", "", "*", "a b", "a:0", "a:70000"])
    assert.throws(() => hostsOf(bad), /not a host/);
});
