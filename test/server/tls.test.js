import assert from "node:assert/strict";
import { test } from "node:test";
import { scratch } from "../support/environment.js";
import { httpLedger } from "../support/internals.js";
import { CLI, startNode } from "../support/processes.js";
import { testServer } from "../support/server.js";
import { needsOpenssl, tlsProxy } from "../support/tls-proxy.js";
import { until } from "../support/until.js";

test("behind TLS, a stop is pushed to a run, and no key goes to an untrusted certificate", needsOpenssl, async (t) => {
  const cwd = scratch(t);
  const server = await testServer(t);
  const asked = [];
  const proxy = await tlsProxy(t, [server.url], ({ url }, response) => {
    asked.push(url);
    // Without its heartbeat, only the stream can tell the run of a stop.
    return url.endsWith("/pulse") && response.writeHead(500).end();
  });
  const env = { ...(await server.envOf("agent:coder")), KILLCORD_URL: proxy.url };

  const wary = await httpLedger(env);
  t.after(() => wary.close());
  await assert.rejects(wary.runs({}), { name: "Unavailable", message: /certificate.*NODE_EXTRA_CA_CERTS/ });
  assert.deepEqual(asked, []);

  const command = [process.execPath, "-e", "console.log('up'); setTimeout(() => {}, 60_000)"];
  const { output, done } = startNode(t, [CLI, "run", "--agent", "coder", "--no-snapshot", "--", ...command], {
    ...{ env: { ...env, NODE_EXTRA_CA_CERTS: proxy.certificate }, cwd, input: "" },
  });
  await until("it runs and listens", () => output.stdout !== "" && asked.some((url) => url.endsWith("/signals")));
  await server.ok("operator", "POST", "ledger/latch", { target: "all", level: "kill" });
  assert.equal((await done).code, 3);
});
