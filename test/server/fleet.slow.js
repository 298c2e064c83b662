import assert from "node:assert/strict";
import { test } from "node:test";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { postgresStore } from "../support/heavy-internals.js";
import { keyringOn, ledgerOn, verify } from "../support/internals.js";
import { needsPostgres, startPostgres } from "../support/postgres.js";
import { startNode } from "../support/processes.js";
import { spawnServer } from "../support/server.js";
import { until } from "../support/until.js";

const [LIMIT, AMOUNT] = [500, 7];
const policy = {
  ...{ version: 1, agent: "billing", rules: [{ allow: "*" }], loops: "off" },
  budgets: [{ id: "cents", tools: "pay", sum: "args.cents", limit: LIMIT, per: "agent", then: "deny" }],
};

// It pays until the budget refuses. Until its input ends it pays only 3 times for each byte of it, so that the
// budget outlasts the failures however fast the machine is.
const AGENT = `
  import { openGate } from ${JSON.stringify(import.meta.resolve("../support/internals.js"))};
  const run = await (await openGate({ policy: ${JSON.stringify(policy)} })).startRun({ door: "test" });
  let allowance = 0;
  let wake;
  const allow = (more) => { allowance += more; wake?.(); };
  process.stdin.on("data", ({ length }) => allow(3 * length)).on("end", () => allow(Infinity));
  console.log("ready", run.id);
  for (;;) {
    if (allowance <= 0) await new Promise((resolve) => { wake = resolve; });
    const admission = await run.admit({ scope: "tool", name: "pay", args: { cents: ${AMOUNT} } });
    if (admission.kind === "allow") {
      allowance--;
      console.log("paid", admission.ticket.id);
      await run.settle(admission.ticket, { status: "ok" });
    } else if (admission.error.cause === "budget") break;
  }
  await run.end("completed");
  process.exit();`;

test(
  "8 agents on 2 servers never pass one budget, while a server is killed and Postgres crashes",
  needsPostgres,
  async (t) => {
    const cluster = await startPostgres(t);
    const store = await postgresStore(cluster.url);
    t.after(() => store.close());
    const { key } = await keyringOn(store).add({ role: "agent", name: "billing", by: "ada" });
    const home = scratch(t);
    const serve = (port) => spawnServer(t, scrubbedEnv(home), ["--port", port, "--database", cluster.url]);
    const servers = await Promise.all([serve("0"), serve("0")]);
    const agents = Array.from({ length: 8 }, (_, i) => {
      const env = scrubbedEnv(home, { KILLCORD_URL: servers[i % 2].url, KILLCORD_KEY: key });
      return startNode(t, ["--input-type=module", "-e", AGENT], { env });
    });
    const paidBy = ({ output }) => [...output.stdout.matchAll(/paid (\d+)/g)].map(([, seq]) => Number(seq));
    await until("all are ready", () => agents.every(({ output }) => output.stdout.includes("ready")), 90_000);

    /** Lets each agent pay 3 times more, and strikes while they are at it. */
    async function amid(strike) {
      const before = agents.flatMap(paidBy).length;
      const struck = Promise.any(
        agents.map(({ child }) => new Promise((resolve) => child.stdout.once("data", resolve))),
      ).then(strike);
      for (const { child } of agents) child.stdin.write(".");
      await struck;
      await until("all have carried on", () => agents.flatMap(paidBy).length === before + 24, 90_000);
    }
    await amid(async () => {
      servers[0].child.kill("SIGKILL");
      await servers[0].done;
      await serve(new URL(servers[0].url).port);
    });
    await amid(async () => {
      await cluster.crash();
      await cluster.start();
    });
    for (const { child } of agents) child.stdin.end();
    for (const { code, stderr } of await Promise.all(agents.map(({ done }) => done))) assert.equal(code, 0, stderr);

    const ledger = ledgerOn(store);
    const allowed = (await ledger.records({ limit: 10_000 })).filter(({ decision }) => decision === "allow");
    const [{ spent }] = await ledger.totals({ budget: "cents" });
    assert.deepEqual([spent, allowed.length * AMOUNT], Array(2).fill(LIMIT - (LIMIT % AMOUNT)));
    for (const agent of agents) {
      const [, id] = /ready (\S+)/.exec(agent.output.stdout);
      const recorded = allowed.filter(({ run }) => run === id).map(({ seq }) => seq);
      const paid = paidBy(agent);
      assert.deepEqual(
        recorded.filter((seq) => paid.includes(seq)),
        paid,
      );
      // An admission whose answer was lost for longer than the client retries stays charged: at most one for each failure.
      assert.ok(recorded.length - paid.length <= 2);
    }
    assert.deepEqual((await verify(ledger, {})).faults, []);
  },
);
