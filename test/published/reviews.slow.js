import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { keyringOn, openGate, SqliteStore } from "../support/internals.js";
import { startNode } from "../support/processes.js";
import { ask, spawnServer, testServer } from "../support/server.js";
import { until } from "../support/until.js";

const APP = fileURLToPath(new URL("refunds.js", import.meta.url));

test("a graph's reviews hold through a server that is killed, and an agent that starts anew", async (t) => {
  const home = scrubbedEnv(scratch(t));
  const store = new SqliteStore(join(home.KILLCORD_HOME, "ledger.db"));
  const add = async (role, name) => (await keyringOn(store).add({ role, name, by: "setup" })).key;
  const [agentKey, adaKey] = [await add("agent", "support"), await add("operator", "ada")];
  await store.close();
  let server = await spawnServer(t, home);
  const operator = async (name, body) => {
    const answer = await ask(server.url, adaKey, "POST", `ledger/${name}`, body);
    assert.equal(answer.status, 200, JSON.stringify(answer.body));
    return answer.body;
  };
  const cwd = scratch(t);
  async function turns(...all) {
    const env = scrubbedEnv(cwd, { KILLCORD_URL: server.url, KILLCORD_KEY: agentKey });
    const { stdout, stderr } = await startNode(t, [APP, ...all.map((round) => JSON.stringify(round))], { env, cwd })
      .done;
    assert.ok(stdout, stderr);
    return JSON.parse(stdout);
  }
  const ran = () => readFileSync(join(cwd, "ran.txt"), "utf8").trim().split("\n").sort();

  await operator("publish", { name: "money", text: "rules: [{ review: refund }]" });
  await operator("assign", { agent: "support", node: "tools", policies: [{ policy: "money" }] });
  const [first] = await turns([
    ...["changed", "rewound", "rejected"].map((thread) => ({ thread, calls: { refund: 600 } })),
    { thread: "parallel", calls: { look: 1, refund: 600, mail: 2 } },
  ]);
  assert.deepEqual(ran(), ["parallel look 1", "parallel mail 2"]);
  for (const [thread, { review }] of Object.entries(first)) {
    assert.equal((await operator("decide", { id: review, approve: thread !== "rejected" })).by, "ada");
  }

  server.child.kill("SIGKILL");
  await server.done;
  server = await spawnServer(t, home);
  const resumed = ["rewound", "rejected", "parallel"].map((thread) => ({ thread }));
  const rewound = ["rewound", "rejected"].map((thread) => ({ thread, rewind: true }));
  const [second, third] = await turns([{ thread: "changed", edit: { refund: 6000 } }, ...resumed], rewound);
  assert.deepEqual((await operator("reviews", { id: second.changed.review }))[0].args, { cents: 6000 });
  assert.match(second.rejected.last, /A person rejected/);

  assert.equal((await operator("reviews", { id: third.rewound.review }))[0].state, "pending");
  assert.match(third.rejected.last, /A person rejected/);
  assert.deepEqual(ran(), ["parallel look 1", "parallel mail 2", "parallel refund 600", "rewound refund 600"]);
});

test("a waiting call outlasts its server, and of two operators who decide at once, one is told of the other", async (t) => {
  const server = await testServer(t);
  const connected = await server.connect("agent:support");
  let failures = 0;
  const admit = (claim) =>
    connected.admit(claim).catch((error) => {
      failures++;
      throw error;
    });
  const policy = { agent: "support", rules: [{ review: "refund" }] };
  const run = await (await openGate({ policy, ledger: { ...connected, admit } })).startRun({ door: "test" });
  let ran = 0;
  const call = run.perform({ scope: "tool", name: "refund", args: {} }, () => ++ran).catch((error) => error.cause);
  await until("the call waits", () => run.status.waiting);
  await server.stop();
  await until("the agent misses the server", () => failures > 0);
  await server.restart();

  const [{ id }] = await server.ledger.reviews({});
  const names = ["ada", "bob"];
  for (const name of names) await server.keyOf(`operator:${name}`);
  const decide = (name) => server.request(`operator:${name}`, "POST", "ledger/decide", { id, approve: name === "ada" });
  const answers = await Promise.all(names.map(decide));
  const [won, lost] = answers.toSorted((a, b) => a.status - b.status);
  assert.deepEqual([won.status, lost.status], [200, 409]);
  assert.match(lost.body.error.message, new RegExp(`already ${won.body.state} by ${won.body.by}`));
  assert.deepEqual([await call, ran], won.body.by === "ada" ? [1, 1] : ["review", 0]);
  await run.end("completed");
});
