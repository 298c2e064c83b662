import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream";
import { test } from "node:test";
import tls from "node:tls";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { scratch, scrubbedEnv } from "../../support/environment.js";
import { Authority, superviseModels } from "../../support/heavy-internals.js";
import { CLI, killcord, startNode } from "../../support/processes.js";
import { startProviders } from "../../support/providers.js";
import { needsPython, PYTHON } from "../../support/python.js";
import { needsBubblewrap, witness } from "../../support/sandboxed.js";
import { until } from "../../support/until.js";
import { REAL_KEY, startUpstream } from "../../support/upstream.js";
import { HELLO, MODEL, rig } from "./rig.js";

const AGENT = fileURLToPath(new URL("agents/hard-coded.js", import.meta.url));
const CHAT = { model: MODEL, max_tokens: 100, messages: HELLO };
const posix = { skip: process.platform === "win32" };
const read = (path) => readFileSync(path, "utf8");

async function listening(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return server.address().port;
}

/** A connection to `url`'s host, as a program makes it that obeys the variables in `env`. */
async function dial(env, url, headers) {
  const { hostname, port } = new URL(env.HTTPS_PROXY);
  const asking = request({ hostname, port, headers, method: "CONNECT", path: `${url.hostname}:${url.port || 443}` });
  const [{ statusCode }, socket] = await once(asking.end(), "connect");
  if (statusCode !== 200) throw Object.assign(new Error(`CONNECT: ${statusCode}`), { closed: socket.destroy() });
  if (url.protocol === "http:") return socket;
  const secure = tls.connect({ socket, servername: url.hostname, ca: read(env.SSL_CERT_FILE) });
  await once(secure, "secureConnect");
  return secure;
}

async function proxied(
  t,
  {
    script,
    listed,
    command = ["agent"],
    env: extra,
    files = {},
    policy = { budgets: [{ id: "cap", usd: 1, per: "agent" }] },
  } = {},
) {
  const { run, total, gate } = await rig(t, { policy });
  const providers = await startProviders(t, script);
  const home = scratch(t);
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), text);
  }
  const keys = { OPENAI_API_KEY: REAL_KEY, GROQ_API_KEY: `${REAL_KEY.toUpperCase()}` };
  const given = scrubbedEnv(home, { ...keys, ...providers.env, ...(await extra?.(providers)) });
  const warnings = [];
  const start = async (run, env) => {
    const models = await superviseModels({ run, command, env, listed, warn: (text) => warnings.push(text) });
    t.after(() => models.close());
    return models;
  };
  const models = await start(run, given);
  const send = async (address, body, { env = models.env, headers, proxyHeaders } = {}) => {
    const url = new URL(address);
    const socket = await dial(env, url, proxyHeaders);
    const issuer = socket.getPeerCertificate?.().issuer.CN;
    const asking = request({
      method: body ? "POST" : "GET",
      path: url.pathname + url.search,
      headers: { host: url.host, authorization: `Bearer ${env.OPENAI_API_KEY}`, connection: "close", ...headers },
      createConnection: () => socket,
    });
    const [reply] = await once(asking.end(Buffer.isBuffer(body) ? body : JSON.stringify(body)), "response");
    const text = Buffer.concat(await reply.toArray()).toString();
    return { status: reply.statusCode, headers: reply.headers, text, issuer };
  };
  const spent = async () => (await total("cap")).spent;
  return { ...models, providers, run, gate, given, warnings, send, spent, start };
}

test("a model call is counted at every kind of host, which alone gets the real key", async (t) => {
  const { send, spent, providers, env } = await proxied(t, {
    env: () => ({ KILLCORD_MODEL_HOSTS: "llm.corp.test:8443", AWS_REGION: "xx-north-9" }),
    files: {
      ".codex/config.toml": '\ufeff[model_providers.mine]\r\nbase_url = "https://relay.corp.test/ai" # ours\r\n',
    },
  });
  const calls = [
    ["https://api.openai.com/v1/responses", { model: MODEL, input: "Hi.", max_output_tokens: 100 }],
    ["https://api.anthropic.com/v1/messages?beta=true", CHAT],
    ["https://openrouter.ai/api/v1/chat/completions", CHAT],
    ["https://api.deepseek.com/anthropic/v1/messages", CHAT],
    ["https://mine.openai.azure.com/openai/deployments/a/chat/completions?api-version=1", CHAT],
    [`https://generativelanguage.googleapis.com/v1beta/models/${MODEL}:generateContent`, { contents: [] }],
    [`https://europe-west4-aiplatform.googleapis.com/v1/publishers/google/models/${MODEL}:generateContent`, {}],
    [`https://bedrock-runtime.xx-north-9.amazonaws.com/model/${MODEL}/converse`, { messages: [] }],
    ["https://llm.corp.test:8443/v1/chat/completions", CHAT],
    ["https://relay.corp.test/ai/chat/completions", CHAT],
  ];
  for (const [url, body] of calls) {
    const before = await spent();
    const { status, text } = await send(url, body);
    const { headers, path } = providers.requests.at(-1);
    assert.deepEqual(
      [status, `https://${headers.host}${path}`, headers.authorization],
      [200, url, `Bearer ${REAL_KEY}`],
      text,
    );
    assert.ok((await spent()) > before, url);
  }
  for (const [key, arrives] of [
    [env.GROQ_API_KEY, REAL_KEY.toUpperCase()],
    ["sk-from-a-file", "sk-from-a-file"],
  ]) {
    await send("https://api.groq.com/openai/v1/chat/completions", CHAT, { headers: { authorization: key } });
    assert.equal(providers.requests.at(-1).headers.authorization, arrives);
    await fetch(`${env.OPENAI_BASE_URL}/models`, { headers: { "api-key": key } });
    assert.equal(providers.requests.at(-1).headers["api-key"], arrives);
  }
  assert.doesNotMatch(JSON.stringify(env), new RegExp(REAL_KEY, "i"));
});

test("a request that is compressed with zstd, as Codex's are, is counted, and a bomb is refused", async (t) => {
  const { send, spent, providers } = await proxied(t);
  const frame = (window, ...blocks) => Buffer.concat([Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, window]), ...blocks]);
  const block = (head, content) => Buffer.concat([Buffer.from([head, head >> 8, head >> 16]), Buffer.from(content)]);
  const text = JSON.stringify(CHAT);
  const [last, run] = [block((text.length << 3) | 1, text), block(((2 ** 17) << 3) | 2, " ")];
  const post = (body) =>
    send("https://chatgpt.com/v1/chat/completions", body, { headers: { "content-encoding": "zstd" } });
  for (const body of [frame(0xa0, run, last), frame(0x38, ...Array(5000).fill(run), last), frame(0x38, run)]) {
    assert.match(String((await post(body)).status), /^(400|413)$/);
  }
  assert.equal((await post(frame(0x38, run, last))).status, 200);
  assert.deepEqual([providers.requests.length, (await spent()) > 0], [1, true]);
});

test("logins, telemetry and downloads pass at a model host, and other hosts are not opened", async (t) => {
  const { send, spent, providers } = await proxied(t, {
    script: ({ path, text }) =>
      path.includes("blobs") ? { status: 307, headers: { location: "https://cdn.test/a" } } : { raw: `${text.length}` },
  });
  const ours = (await send("https://api.openai.com/v1/models")).issuer;
  for (const url of [
    "https://api.anthropic.com/api/event_logging/batch",
    "https://api.anthropic.com/v1/oauth/token",
    "https://api.openai.com/v1/traces/ingest",
    "https://openrouter.ai/api/v1/auth/keys",
    "https://chatgpt.com/backend-api/codex/analytics-events/events",
    "https://cloudcode-pa.googleapis.com/v1internal:loadCodeAssist",
    "https://mine.snowflakecomputing.com/queries/v1/query-request",
  ]) {
    assert.deepEqual((({ status, text }) => [status, text])(await send(url, { a: 1 })), [200, "7"], url);
  }
  const large = Buffer.alloc(33 * 2 ** 20, "a");
  assert.equal((await send("https://api.openai.com/v1/files", large)).text, `${large.length}`);
  assert.equal((await send("https://ollama.com/v2/library/a/blobs/b")).headers.location, "https://cdn.test/a");

  for (const host of ["example.com", "api.openai.com.evil.test", "notopenrouter.ai", "storage.googleapis.com"]) {
    const { issuer } = await send(`https://${host}/v1/chat/completions`, CHAT);
    assert.notEqual(issuer, ours, host);
    assert.match(providers.requests.at(-1).headers.authorization, /sk-killcord-/);
  }
  assert.equal(await spent(), 0);
});

test("in a sandbox, a host that could be anyone's is reached only if it is listed or in a variable", async (t) => {
  const { proxy } = await proxied(t, {
    listed: ["listed.openai.azure.com", "listed.test"],
    env: () => ({ AZURE_API_BASE: "https://mine.openai.azure.com" }),
    files: { ".codex/config.toml": 'base_url = "https://planted.test"\nbase_url = "https://listed.test"' },
  });
  const reached = ["openrouter.ai", "listed.openai.azure.com", "mine.openai.azure.com", "listed.test"];
  const all = [...reached, "theirs.openai.azure.com", "api.portkey.ai", "planted.test"];
  assert.deepEqual(
    all.filter((name) => proxy.interceptor.tunnelFor({ name, port: 443 })),
    reached,
  );
});

test("a host that the user lets through is not opened, and its key is left with the command", async (t) => {
  const { send, spent, env } = await proxied(t, {
    env: () => ({ KILLCORD_UNMETERED: "audio, mine.openai.azure.com" }),
  });
  const matches = (host) => new RegExp(env.KILLCORD_PROXY_HOSTS).test(`${host}.openai.azure.com:443`);
  assert.equal((await send("https://mine.openai.azure.com/openai/v1/chat/completions", CHAT)).status, 200);
  assert.deepEqual([await spent(), matches("mine"), matches("other")], [0, false, true]);
  assert.equal(env.GROQ_API_KEY, REAL_KEY.toUpperCase());
});

test("a call that cannot be counted is refused, and an agent that only repeats it is stopped", async (t) => {
  const { send, providers, warnings, run } = await proxied(t);
  const upgrade = { connection: "Upgrade", upgrade: "websocket" };
  for (const path of ["responses", "realtime"]) {
    assert.equal((await send(`https://api.openai.com/v1/${path}`, undefined, { headers: upgrade })).status, 426);
  }
  for (const url of [
    "https://api.openai.com/v1/images/generations",
    "https://api.openai.com//V1/%69mages/generations",
    "https://api.x.ai/v2/something-new",
    "https://api2.cursor.sh/agent.v1.AgentService/Run",
  ]) {
    assert.equal((await send(url, CHAT)).status, 402, url);
  }
  const elsewhere = await send("https://api.openai.com/v1/models", undefined, { headers: { host: "evil.test" } });
  assert.deepEqual([elsewhere.status, providers.requests.length, run.halted], [421, 0, undefined]);
  assert.match(warnings.join(), /api\.openai\.com was refused.*KILLCORD_UNMETERED/);

  await send("https://api.anthropic.com/api/ws/voice", undefined, { headers: upgrade });
  assert.equal(providers.requests[0].headers.upgrade, "websocket");
  for (let n = 0; n < 6; n++) await send("https://api.openai.com/v1/batches", { n });
  await until("the run is stopped", () => run.halted);
});

test("the run's authority can vouch for no other name, and the bundles keep what was trusted", async (t) => {
  const authority = new Authority(["api.openai.com"]);
  const verdicts = [];
  for (const servername of ["api.openai.com", "bank.example.com"]) {
    const port = await listening(
      t,
      tls.createServer(authority.issue(servername), (socket) => socket.end()),
    );
    const socket = tls.connect({
      host: "127.0.0.1",
      port,
      servername,
      ca: authority.certificate,
      rejectUnauthorized: false,
    });
    await once(socket, "secureConnect");
    verdicts.push(socket.authorized);
    socket.destroy();
  }
  assert.deepEqual(verdicts, [true, false]);

  const own = join(scratch(t), "company's roots.pem");
  writeFileSync(own, authority.certificate.trim());
  const { env, providers, close } = await proxied(t, { env: () => ({ REQUESTS_CA_BUNDLE: own, AWS_CA_BUNDLE: own }) });
  for (const [names, kept] of [
    [["REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE"], authority],
    [["SSL_CERT_FILE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"], providers.authority],
  ]) {
    for (const text of names.map((name) => read(env[name]))) {
      assert.deepEqual([text.includes(kept.certificate), text.match(/^-----BEGIN.*/gm).length], [true, 2]);
      assert.doesNotMatch(text, /PRIVATE/);
    }
  }
  await close();
  assert.ok(!existsSync(env.SSL_CERT_FILE));
  const bare = await proxied(t, { env: () => ({ SSL_CERT_FILE: undefined }) });
  assert.ok(read(bare.env.SSL_CERT_FILE).match(/BEGIN/g).length > 50);
});

test("the user's own proxy is used, with its password and its exceptions, which hide no model host", async (t) => {
  const local = await witness(t);
  const { env, send, providers } = await proxied(t, {
    env: ({ env }) => ({
      HTTPS_PROXY: env.HTTPS_PROXY.replace("//", "//me:p%40ss@"),
      NO_PROXY: "intranet.test, .anthropic.com,mine.openai.azure.com:443,10.0.0.0/8",
    }),
  });
  assert.equal(env.no_proxy, "intranet.test,10.0.0.0/8,localhost,127.0.0.1,::1");
  await assert.rejects(send("https://example.com/"), /407/);
  const { username, password } = new URL(env.HTTPS_PROXY);
  const proxyHeaders = { "proxy-authorization": `Basic ${btoa(`${username}:${password}`)}` };
  for (const url of ["https://example.com/", "https://api.openai.com/v1/models", `http://127.0.0.1:${local.port}/`]) {
    assert.equal((await send(url, undefined, { proxyHeaders })).status, 200);
  }
  assert.deepEqual(
    providers.tunnels.map(({ target, headers }) => [target, atob(headers["proxy-authorization"].slice(6))]),
    ["example.com:443", "api.openai.com:443"].map((target) => [target, "me:p@ss"]),
  );
  await assert.rejects(proxied(t, { env: () => ({ HTTPS_PROXY: "ftp://a" }) }), {
    name: "InputError",
    message: /HTTPS_PROXY/,
  });
});

test("a SOCKS proxy of the user's carries the calls", async (t) => {
  const asked = [];
  const socksTo = (env) =>
    createServer(async (socket) => {
      await once(socket, "data");
      socket.write(Buffer.from([5, 0]));
      const [bytes] = await once(socket, "data");
      asked.push(bytes.subarray(5, -2).toString());
      const onward = await dial(env, new URL(`http://${asked.at(-1)}`));
      socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      pipeline(socket, onward, socket, () => {});
    });
  const { send } = await proxied(t, {
    env: async ({ env }) => ({ HTTPS_PROXY: "", all_proxy: `socks5h://127.0.0.1:${await listening(t, socksTo(env))}` }),
  });
  assert.equal((await send("https://api.openai.com/v1/chat/completions", CHAT)).status, 200);
  assert.equal((await send("https://example.com/")).status, 200);
  assert.deepEqual(asked, ["api.openai.com", "example.com"]);
});

test("a relay without TLS in a client's settings is counted, and a run inside a run charges once", async (t) => {
  const { upstream } = await rig(t);
  const settings = JSON.stringify({ env: { ANTHROPIC_BASE_URL: upstream.origin } });
  const outer = await proxied(t, { files: { ".claude/settings.json": settings } });
  assert.deepEqual([outer.env.HTTP_PROXY, outer.env.NO_PROXY], [outer.env.HTTPS_PROXY, "localhost,::1"]);
  assert.equal((await outer.send(`${upstream.origin}/v1/messages`, CHAT)).status, 200);
  const one = await outer.spent();
  assert.ok(one > 0);

  const { env } = await outer.start(await outer.gate.startRun({ door: "supervisor", parent: outer.run }), outer.env);
  assert.equal((await outer.send("https://api.openai.com/v1/chat/completions", CHAT, { env })).status, 200);
  assert.deepEqual(
    [await outer.spent(), outer.providers.requests[0].headers.authorization],
    [2 * one, `Bearer ${REAL_KEY}`],
  );
});

test("a final dot in a model host's name makes no difference", async (t) => {
  const { send, spent } = await proxied(t);
  assert.equal((await send("https://API.openai.com./v1/chat/completions", CHAT)).status, 200);
  assert.ok((await spent()) > 0);
});

test(
  "Python clients that ignore HTTPS_PROXY are counted, and the user's own modules load",
  needsPython(),
  async (t) => {
    const { upstream } = await rig(t);
    const own = scratch(t);
    writeFileSync(join(own, "sitecustomize.py"), "MINE = True");
    // A name that no resolver knows, so that nothing is dialled if the preload fails.
    const hosts = `llm.corp.test,${upstream.origin}`;
    const { env, spent, providers } = await proxied(t, {
      env: () => ({ KILLCORD_MODEL_HOSTS: hosts, PYTHONPATH: own }),
    });
    const script = `import http.client as h, sitecustomize, socket, sys
assert sitecustomize.MINE and "killcord-trust" not in str(sys.path)
assert socket.getaddrinfo("127.0.0.1", int(sys.argv[2]))[0][4][0] == "127.0.0.1"
for client in h.HTTPSConnection("llm.corp.test"), h.HTTPConnection("localhost", int(sys.argv[2])):
    client.request("POST", "/v1/chat/completions", sys.argv[1])
    print(client.getresponse().read())`;
    const python = () =>
      promisify(execFile)(PYTHON, ["-c", script, JSON.stringify(CHAT), new URL(upstream.origin).port], { env });
    await python();
    assert.deepEqual([providers.requests.length, upstream.requests.length], [1, 1]);
    const single = await proxied(t);
    await single.send("https://api.openai.com/v1/chat/completions", CHAT);
    assert.equal(await spent(), 2 * (await single.spent()));
  },
);

test("a command that hands its work to a session elsewhere is refused under a budget", async (t) => {
  for (const line of ["claude attach 1", "npx -y @anthropic-ai/claude-code@2 -p hi --bg", "/bin/codex cloud exec"]) {
    await assert.rejects(proxied(t, { command: line.split(" ") }), { name: "InputError", message: /outside this run/ });
  }
  await proxied(t, { command: ["claude", "-p", "attach"] });
  await proxied(t, { command: ["claude", "attach"], policy: {} });
  await proxied(t, { command: ["claude", "attach"], env: () => ({ KILLCORD_UNMETERED: "attach" }) });
});

for (const [where, client, flagsFor, options] of [
  ["by Node's fetch", "", () => [], {}],
  [
    "in a sandbox, with no preload",
    "NODE_OPTIONS=",
    (port) => ["--sandbox", "--network", `localhost:${port}`],
    needsBubblewrap,
  ],
]) {
  test(`a relay on localhost without TLS is capped when it is called ${where}`, { ...posix, ...options }, async (t) => {
    const upstream = await startUpstream(t, [{ text: "At length.", usage: { input: 20, output: 9000 } }]);
    const { port } = new URL(upstream.origin);
    const env = scrubbedEnv(scratch(t), { KILLCORD_MODEL_HOSTS: `http://localhost:${port}` });
    const command = ["env", client || [], process.execPath, AGENT, "8", upstream.origin].flat();
    const words = ["run", "--usd", "0.2", "--no-snapshot", ...flagsFor(port), "--", ...command];
    const { code, stderr } = await killcord(t, words, { env, cwd: scratch(t) });
    assert.ok(code === 3 && upstream.billed.output > 0 && upstream.billed.output <= 20_000, stderr);
  });
}

test("a client that does not trust the authority is named, and let through only without a budget", async (t) => {
  for (const [policy, passes] of [
    [undefined, false],
    [{}, true],
  ]) {
    const { send, env, given, warnings } = await proxied(t, { policy });
    const distrustful = { env: { ...env, SSL_CERT_FILE: given.SSL_CERT_FILE } };
    const call = () => send("https://api.x.ai/v1/chat/completions", CHAT, distrustful).then(Boolean, () => false);
    for (let tries = 0; tries < 3; tries++) assert.equal(await call(), false);
    await until("it is named", () => /trust.*api\.x\.ai/.test(warnings.join()));
    assert.equal(await call(), passes);
  }
});

test("the key that Claude Code is given ends alike in every run, so that it asks only once", async (t) => {
  const real = `sk-ant-api03-${"0123456789".repeat(9)}`;
  const keyOf = async (files) =>
    (await proxied(t, { files, env: () => ({ ANTHROPIC_API_KEY: real }) })).env.ANTHROPIC_API_KEY;
  const [first, second] = [await keyOf(), await keyOf()];
  assert.deepEqual(
    [first === second, first.slice(-20), real.includes(first.slice(-20))],
    [false, second.slice(-20), false],
  );
  const answered = JSON.stringify({ customApiKeyResponses: { rejected: [real.slice(-20)] } });
  assert.ok((await keyOf({ ".claude.json": answered })).endsWith(real.slice(-20)));
});

for (const [where, flags, options] of [
  ["", [], {}],
  [" in a sandbox", ["--sandbox"], needsBubblewrap],
]) {
  test(`Node's fetch to a host in the code spends at most $1 under --usd 1${where}`, options, async (t) => {
    const providers = await startProviders(t, [{ text: "At length.", usage: { input: 20, output: 9000 } }]);
    const env = scrubbedEnv(scratch(t), { ...providers.env, OPENROUTER_API_KEY: REAL_KEY });
    const words = ["run", "--usd", "1", "--no-snapshot", ...flags, "--", process.execPath, AGENT, "40"];
    const { code, stdout, stderr } = await killcord(t, words, { env, cwd: scratch(t) });
    const usd = (providers.billed.input * 2.5 + providers.billed.output * 10) / 1e6;
    assert.ok(code === 3 && usd > 0.85 && usd <= 1, `$${usd}, ${code}: ${stderr}`);
    assert.match(stdout, /^sk-killcord-.*\nAt length/);
    assert.equal(providers.requests[0].headers.authorization, `Bearer ${REAL_KEY}`);
  });
}

test("GOOGLE_API_KEY reaches Gemini and not the command, unless it is for Custom Search too", async (t) => {
  const providers = await startProviders(t);
  const script = `const key = process.env.GOOGLE_API_KEY;
    const url = "https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-pro:generateContent?key=" + key;
    const body = JSON.stringify({ contents: [{ parts: [{ text: "Hi" }] }] });
    fetch(url, { method: "POST", body }).then(({ status }) => console.log(status, key));`;
  const seen = async (more) => {
    const env = scrubbedEnv(scratch(t), { ...providers.env, GOOGLE_API_KEY: REAL_KEY, ...more });
    const words = ["run", "--usd", "1", "--no-snapshot", "--", process.execPath, "-e", script];
    return (await killcord(t, words, { env, cwd: scratch(t) })).stdout;
  };
  assert.match(await seen({}), /^200 sk-killcord-/);
  assert.equal(await seen({ GOOGLE_CSE_ID: "engine" }), `200 ${REAL_KEY}\n`);
  assert.ok(providers.requests.every(({ path }) => path.endsWith(REAL_KEY)));
});

test("a process that outlives the run reaches other hosts and no model, until it ends", posix, async (t) => {
  const providers = await startProviders(t);
  const cwd = scratch(t);
  const waits = "for n in $(seq 1200); do [ -e running ] || break; sleep 0.1; done";
  const script = `echo "$HTTPS_PROXY $SSL_CERT_FILE"; touch running; (${waits}) >/dev/null 2>&1 &`;
  const words = ["run", "--usd", "1", "--no-snapshot", "--", "sh", "-c", script];
  const { stdout } = await killcord(t, words, { env: scrubbedEnv(scratch(t), providers.env), cwd });
  const [HTTPS_PROXY, SSL_CERT_FILE] = stdout.trim().split(" ");
  const reach = (host) => dial({ HTTPS_PROXY, SSL_CERT_FILE }, new URL(`https://${host}`));
  (await until("the address answers again", () => reach("example.com").catch(() => {}))).destroy();
  await assert.rejects(reach("openrouter.ai"), /403/);
  assert.deepEqual(
    providers.tunnels.map(({ target }) => target),
    ["example.com:443"],
  );
  rmSync(join(cwd, "running"));
  await until("its files are removed", () => !existsSync(SSL_CERT_FILE));
});

test("a direct connection ends the run only if its address is the model host's own", {
  skip: process.platform !== "linux",
}, async (t) => {
  const authority = new Authority(["localhost", "test"]);
  const serving = (name) =>
    listening(
      t,
      tls.createServer(authority.issue(name), (socket) => socket.on("error", () => {}).resume()),
    );
  const [shared, own] = [await serving("cdn.test"), await serving("localhost")];
  const agent = `const open = (port) => require("net").connect(port, "127.0.0.1");
    open(${shared});
    process.stdin.once("data", () => open(${own}));
    setTimeout(process.exit, 120000);`;
  const env = scrubbedEnv(scratch(t), { KILLCORD_MODEL_HOSTS: `localhost:${shared},localhost:${own}` });
  const words = [CLI, "run", "--usd", "1", "--no-snapshot", "--", process.execPath, "-e", agent];
  const { child, output, done } = startNode(t, words, { env, cwd: scratch(t) });
  await until("the shared address is only warned of", () => /may serve other things/.test(output.stderr));
  child.stdin.write("\n");
  const { code, stderr } = await done;
  assert.equal(code, 3);
  assert.match(stderr, /connected straight to localhost, where/);
});
