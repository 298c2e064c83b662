import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { needsPostgres, startPostgres } from "../support/postgres.js";
import { killcord, startNode } from "../support/processes.js";
import { ask, spawnServer } from "../support/server.js";
import { needsOpenssl, tlsProxy } from "../support/tls-proxy.js";
import { until } from "../support/until.js";

const AGENT = fileURLToPath(new URL("replica-agent.js", import.meta.url));
const RUNS = 200;
/** How many of a round's 200 payments fit in its budget. */
const FIT = 150;
const POLICY = JSON.stringify({
  version: 1,
  agent: "shop",
  ledger: "server",
  rules: [{ allow: ["look_up", "pay", "hang"] }],
  budgets: [{ tools: "pay", sum: "args.cents", limit: FIT * 100, per: "agent", by: "args.round" }],
  effects: ["pay"],
});

test("two servers on one Postgres, behind TLS, are replaced in turn under 200 live runs", {
  skip: needsPostgres.skip || needsOpenssl.skip,
}, async (t) => {
  const postgres = await startPostgres(t);
  const onDatabase = () => scrubbedEnv(scratch(t), { KILLCORD_DATABASE_URL: postgres.url });
  const servers = await Promise.all([spawnServer(t, onDatabase()), spawnServer(t, onDatabase())]);
  const proxy = await tlsProxy(
    t,
    servers.map(({ url }) => url),
  );
  async function throughProxy(...key) {
    const { stdout } = await killcord(t, ["keys", "add", ...key], { env: onDatabase() });
    const settings = { KILLCORD_URL: proxy.url, KILLCORD_KEY: stdout.trim(), NODE_EXTRA_CA_CERTS: proxy.certificate };
    return scrubbedEnv(scratch(t), { ...settings, POLICY });
  }
  const [agent, operator] = [await throughProxy("shop"), await throughProxy("ada", "--role", "operator")];
  const apps = ["a", "b"].map((name) => startNode(t, [AGENT, name, String(RUNS / 2)], { env: agent }));
  const said = (start) =>
    apps.flatMap(({ output }) => output.stdout.split("\n")).filter((line) => line.startsWith(`${start} `));
  const tell = (line) => apps.map(({ child }) => child.stdin.write(`${line}\n`));
  const whileAllLive = (what, probe) => until(what, () => assert.deepEqual(said("ended"), []) ?? probe(), 120_000);

  /** The proxy goes on sending requests to the old server until the new one is up, as one with slow health checks does. */
  async function replace(index, signal) {
    servers[index].child.kill(signal);
    await servers[index].done;
    servers[index] = await spawnServer(t, onDatabase());
    proxy.servers[index] = servers[index].url;
  }

  await whileAllLive("all runs have begun", () => said("live").length === RUNS);
  for (const [round, signal] of ["SIGTERM", "SIGTERM", "SIGKILL", "SIGKILL"].entries()) {
    tell(round);
    await whileAllLive("payments are under way", () => said(`paid ${round}`).length > 0);
    await replace(round % 2, signal);
    const answered = () => said(`paid ${round}`).length + said(`refused ${round}`).length;
    await whileAllLive("every payment is answered", () => answered() === RUNS);
    // Fewer would mean that a request which was sent again was charged again.
    assert.equal(new Set(said(`paid ${round}`)).size, FIT);
    assert.equal(said(`paid ${round}`).length, FIT);
  }

  tell("hang");
  await whileAllLive("every run has a call in flight", () => said("hanging").length === RUNS);
  await replace(0, "SIGTERM");
  await replace(1, "SIGKILL");
  assert.deepEqual(said("aborted"), []);
  const stop = await killcord(t, ["stop", "all", "--reason", "Enough"], { env: operator });
  assert.equal(stop.code, 0, stop.stderr);
  for (const { done } of apps) assert.equal((await done).code, 0);
  assert.equal(said("aborted").length, RUNS);
  assert.equal(said("ended Halted").filter((line) => line.endsWith("Enough")).length, RUNS);

  const { body } = await ask(servers[0].url, operator.KILLCORD_KEY, "GET", `runs?limit=${RUNS + 1}`);
  assert.deepEqual(
    body.items.map(({ state }) => state),
    Array(RUNS).fill("halted"),
  );
  const verified = await killcord(t, ["log", "--verify"], { env: operator });
  assert.equal(verified.code, 0, verified.stdout + verified.stderr);
});
