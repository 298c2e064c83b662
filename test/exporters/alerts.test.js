import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Webhook } from "standardwebhooks";
import { alertDestination, RunExporters } from "../support/heavy-internals.js";
import { httpLedger, loadPolicy, openGate, openLedger, serveAgentLedger } from "../support/internals.js";
import { CLI, startNode } from "../support/processes.js";
import { receiver } from "../support/receiver.js";
import { spawnServer, testServer } from "../support/server.js";
import { until } from "../support/until.js";
import { memoryCord, policyOf, workplace } from "../support/workplace.js";

const SECRET = `whsec_${Buffer.from("a key of twenty-four byt").toString("base64")}`;
const HALTING = `import { Killcord } from "killcord";
    await (await Killcord.open()).run((run) => run.tool("drop", {}, () => {})).catch(() => {});`;

/** A gate as an agent on another machine has it. */
async function agentOf(server, fields, variables) {
  const env = { ...(await server.envOf("agent:support")), ...variables };
  const warnings = [];
  const observer = new RunExporters({ env, warn: (text) => warnings.push(text) });
  return Object.assign(await openGate({ policy: policyOf(fields), env, observer }), { warnings });
}

test("a review is told as a signed webhook, on Slack with its link, and as plain text, once each", async (t) => {
  const [server, { url, got }] = [await testServer(t), await receiver(t)];
  const alerts = [
    { url: "$HOOK", secret: "$SECRET" },
    { url: `${url}/slack`, format: "slack" },
    { url: `${url}/text`, format: "text", on: "review" },
  ];
  const fields = { rules: [{ review: "*" }], alerts };
  const gates = await Promise.all([1, 2, 3].map(() => agentOf(server, fields, { HOOK: `${url}/hook`, SECRET })));
  const [run] = await Promise.all(gates.map((gate) => gate.startRun({ door: "test", thread: "t" })));
  const { review } = await run.admit(
    { scope: "tool", name: "<!channel>", args: { card: "4242-x" } },
    { reviews: "return" },
  );
  await until("all three come", () => got.length >= 3);
  await Promise.all(gates.map((gate) => gate.close()));

  const [hook, slack, text, ...more] = got.toSorted((a, b) => a.path.localeCompare(b.path));
  const link = `${server.url}/reviews/${review}`;
  const { type, data, url: linked } = new Webhook(SECRET).verify(hook.body, hook.headers);
  assert.deepEqual([type, data.review, data.agent, linked, more], ["review", review, "support", link, []]);
  assert.ok(slack.json().text.endsWith(`<${link}|Open the review>`));
  assert.match(slack.json().text, /support \(thread t\) waits for a review of &lt;!channel&gt;/);
  assert.match(text.headers["content-type"], /^text\/plain/);
  assert.ok(text.body.endsWith(`\n${link}`));
  assert.ok(got.every(({ body }) => !body.includes("4242-x")));
});

test("a review that nobody decides is told of when it expires", async (t) => {
  const [server, { url, got }] = [await testServer(t), await receiver(t)];
  const alerts = [{ url, format: "text" }];
  const gate = await agentOf(server, { rules: [{ review: "*" }], reviews: { expires: "1ms" }, alerts });
  const run = await gate.startRun({ door: "test", thread: "t" });
  await run.admit({ scope: "tool", name: "refund" }, { reviews: "return" });
  await until("both come", () => got.length >= 2);
  await gate.close();
  assert.match(got[1].body, /review of refund for support \(thread t\) has expired\. Nobody decided in time/);
});

test("an alert is retried with its id and as late as asked, and given up at a redirect", async (t) => {
  const answers = { "/flaky": [[429, { "retry-after": "1" }], 200], "/moved/secret": [[302, { location: "/flaky" }]] };
  const { url, got } = await receiver(t, ({ path }) => answers[path].shift());
  const server = await testServer(t);
  const gate = await agentOf(server, { alerts: [`${url}/flaky`, `${url}/moved/secret`, "$UNSET"] });
  await gate.startRun({ door: "test" });
  await server.ledger.latch({ target: "all", level: "stop", by: "ada", reason: "Too costly." });
  await until("it gets through", () => got.some(({ status }) => status === 200));
  await gate.close();
  const [first, second] = got.filter(({ path }) => path === "/flaky");
  assert.deepEqual([got.length, second.headers["webhook-id"]], [3, first.headers["webhook-id"]]);
  assert.ok(second.at - first.at >= 990);
  assert.match(second.json().text, /^killcord: Stopped all agents, by ada\. Too costly\./);
  assert.match(gate.warnings.toSorted().join("\n"), /UNSET is not set.*\n.*302.*given up.*\n.*429.*tried again/);
  assert.doesNotMatch(gate.warnings.join(), /secret/);
});

test("a receiver that hangs holds up neither the agent nor another receiver", async (t) => {
  const { url, got } = await receiver(t, ({ path }) => (path === "/live" ? 200 : undefined));
  const cord = await workplace(t).open({
    alerts: ["dead", "live"].map((path) => ({ url: `${url}/${path}`, on: "end" })),
  });
  const count = (wanted) => got.filter(({ path }) => path === wanted).length;
  await cord.run(() => {});
  await until("the dead one is tried", () => count("/dead") === 1);
  for (const n of [1, 2, 3]) await cord.run((run) => run.tool("read", { n }, () => n));
  await until("the live one has all", () => count("/live") === 4);
  assert.equal(count("/dead"), 1, "all that happened within its first try");
});

test("a supervisor sends a kill and the end before it exits, and the address is kept nowhere", async (t) => {
  const { url, got } = await receiver(t, (_, count) => (count === 1 ? 503 : 200));
  const place = workplace(t);
  place.write("killcord.yaml", policyOf({ alerts: [{ url: `${url}/T0/s3cret`, on: ["stop", "end"] }] }));
  const command = [process.execPath, "-e", "setTimeout(() => {}, 60000)"];
  const { code, stderr } = await place.cli("run", "--timeout", "200ms", "--no-snapshot", "--", ...command);
  assert.equal(code, 3, stderr);
  const sent = got.filter(({ status }) => status === 200).map((request) => request.json().data);
  assert.deepEqual(sent.map(({ type, cause }) => `${type} ${cause}`).sort(), ["end timeout", "stop timeout"]);
  assert.doesNotMatch(stderr, /s3cret/);
  for (const file of readdirSync(place.env.KILLCORD_HOME, { recursive: true, withFileTypes: true })) {
    if (file.isFile()) assert.ok(!readFileSync(join(file.parentPath, file.name)).includes("s3cret"), file.name);
  }

  await place.ok("revoke", "support");
  await place.ok("stop", "agent:support");
  assert.deepEqual(await place.ok("send", "--json"), [{ id: "127.0.0.1", sent: 1, dropped: 0, waiting: 0 }]);
});

test("a script that never closes still sends, and a hook leaves the sending to another process", async (t) => {
  const { url, got } = await receiver(t);
  const place = workplace(t);
  place.write("killcord.yaml", policyOf({ rules: [{ halt: "*" }], alerts: [url] }));
  assert.equal((await place.script("agent.mjs", HALTING).done).stderr, "");
  assert.equal(got.length, 1);
  const event = {
    session_id: "s",
    cwd: place.folder,
    hook_event_name: "PreToolUse",
    tool_name: "Read",
    tool_input: {},
    tool_use_id: "1",
  };
  const options = { env: place.env, cwd: place.folder, input: JSON.stringify(event) };
  assert.match((await startNode(t, [CLI, "hook", "claude-code"], options).done).stdout, /"continue":false/);
  await until("the hook's stop comes", () => got.length === 2);
  assert.equal(got[1].json().data.thread, "s");
  await until("its sender is done", async () => (await place.cli("send")).code === 0);
});

test("a gateway, an MCP proxy and a watcher each tell of their agent's stop", async (t) => {
  const { url, got } = await receiver(t);
  const place = workplace(t);
  const options = { env: place.env, cwd: place.folder };
  const idle = ["-e", "process.stdin.resume()"];
  const watched = startNode(t, idle, options);
  const doors = {
    gateway: ["gateway", "--port", "0"],
    mcp: ["mcp", "--", process.execPath, ...idle],
    watch: ["watch", String(watched.child.pid), "--no-snapshot"],
  };
  if (process.platform === "win32") delete doors.watch;
  const started = Object.entries(doors).map(([agent, [command, ...rest]]) => {
    place.write(`${agent}.json`, policyOf({ agent, alerts: [`${url}/${agent}`] }));
    return startNode(t, [CLI, command, "--policy", `${agent}.json`, ...rest], options);
  });
  const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "read", arguments: {} } };
  started[1].child.stdin.write(`${JSON.stringify(call)}\n`);
  const ledger = await openLedger({ env: place.env });
  t.after(() => ledger.close());
  // The proxy has its address by its first action, and the others when they say that they are ready.
  const ready = ({ output }, i) => i === 1 || output.stdout !== "";
  await until("all are ready", async () => started.every(ready) && (await ledger.records({ name: "read" }))[0]);
  await ledger.latch({ target: "all", level: "kill", by: "ada" });
  await until("each has told", () => got.length === started.length);
  assert.deepEqual(
    got.map(({ path, json }) => `${path} ${json().type}`).sort(),
    Object.keys(doors).map((agent) => `/${agent} stop`),
  );
});

test("no name pings a channel or is fetched, and plain text fits a phone's message with its link", async (t) => {
  const { url, got } = await receiver(t);
  const notice = { type: "stop", agent: "@here <@U1> & co", thread: "🧯".repeat(250), reason: "\u202e".repeat(900) };
  for (const format of ["slack", "text"]) {
    const outlet = alertDestination({ url: url.replace("//", "//ada:pw@"), format }, {}, "https://kc.example");
    await outlet.deliver([{ id: "1", at: Date.now(), notice }], undefined, new AbortController().signal);
  }
  const [{ text: said, ...flags }, { body, headers }] = [got[0].json(), got[1]];
  assert.match(said, /^killcord: Stopped @\u200bhere &lt;@U1&gt; &amp; co /);
  assert.deepEqual(flags, { unfurl_links: false, unfurl_media: false });
  assert.deepEqual([Buffer.byteLength(body), body.endsWith("\nhttps://kc.example/")], [4096, true]);
  assert.equal(headers.authorization, `Basic ${btoa("ada:pw")}`);
});

test("two servers send one alert between them, for an agent that has no process", async (t) => {
  const { url, got } = await receiver(t);
  const { sinks } = loadPolicy(policyOf({ alerts: [url] }));
  const one = await testServer(t, { sinks });
  const other = await testServer(t, { sinks, store: one.store });
  await one.ledger.latch({ target: "agent:gone", level: "stop", by: "ada" });
  await until("it comes", () => got.length > 0);
  await Promise.all([one.stop(), other.stop()]);
  assert.deepEqual(
    got.map((request) => request.json().data.agent),
    ["gone"],
  );
});

test("serve --export tells of a stop at the command line, and an agent under a supervisor is told of once", async (t) => {
  const { url, got } = await receiver(t);
  const place = workplace(t);
  place.write("killcord.yaml", policyOf({ rules: [{ halt: "*" }], alerts: [{ url, on: ["stop", "end"] }] }));
  place.write("agent.mjs", HALTING);
  await place.cli("run", "--no-snapshot", "--", process.execPath, "agent.mjs");
  assert.deepEqual(
    got.map((request) => request.json().type),
    ["stop", "end"],
  );

  const server = await spawnServer(t, place.env, ["--port", "0", "--export", join(place.folder, "killcord.yaml")]);
  await place.ok("stop", "agent:other");
  await until("the server sends it", () => got.length === 3);
  assert.equal(got[2].json().url, `${server.url}/`);
});

test("a policy with its address written out is not published", async (t) => {
  const { ledger } = await testServer(t);
  const publish = (url) => ledger.publish({ name: "page", text: `alerts: [{ url: "${url}" }]`, by: "ada" });
  await assert.rejects(
    publish("https://example.com/s3cret"),
    ({ message }) => /Name a variable/.test(message) && !/s3cret/.test(message),
  );
  assert.equal((await publish("$PAGER")).name, "page");
});

test("a test's ledger pages nobody, and a sandboxed agent cannot take its supervisor's letters", async (t) => {
  const { url, got } = await receiver(t);
  const cord = await memoryCord(t, { alerts: [url] });
  await cord.run(() => cord.stop("all"));
  await cord.close();
  assert.deepEqual(got, []);

  const gate = await openGate({ policy: policyOf(), ledger: "memory" });
  const served = await serveAgentLedger({ ledger: gate.ledger, run: "r", listen: { port: 0 } });
  const ledger = await httpLedger({ KILLCORD_URL: served.url, KILLCORD_KEY: served.key });
  t.after(() => Promise.all([ledger.close(), served.close(), gate.close()]));
  await assert.rejects(ledger.collect({ agent: "support", sink: "s", limit: 1 }), /only the supervisor/);
});

test("the drill reaches the real receiver, and a mistake near an address does not print it", async (t) => {
  const { url, got } = await receiver(t, (_, count) => (count === 1 ? 200 : 404));
  const place = workplace(t);
  place.write("killcord.yaml", policyOf({ alerts: [{ url: `${url}/s3cret`, on: "review" }] }));
  assert.match(await place.ok("drill", "alerts"), /alerts +fired/);
  assert.match(got[0].json().text, /This is a drill/);
  const { code, stdout } = await place.cli("drill", "alerts");
  assert.deepEqual([code, /FAILED.*status 404/.test(stdout), stdout.includes("s3cret")], [1, true, false]);

  const secret = "https://hooks.slack.com/services/s3cret";
  for (const wrong of [
    `[{ url: ${secret}, on: [stpo] }]`,
    secret,
    `[{ ${secret} }]`,
    `[{ url: $A, secret: s3cret, o: 1 }]`,
    `[{ url: "${secret}`,
  ]) {
    place.write("killcord.yaml", `alerts: ${wrong}\n`);
    assert.throws(
      () => loadPolicy(join(place.folder, "killcord.yaml")),
      ({ message }) => /killcord.yaml:\d/.test(message) && !message.includes("s3cret"),
      wrong,
    );
  }
});
