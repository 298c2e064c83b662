import assert from "node:assert/strict";
import { test } from "node:test";
import { httpLedger, openGate } from "../support/internals.js";
import { testServer } from "../support/server.js";
import { until } from "../support/until.js";
import { memoryCord, policyOf } from "../support/workplace.js";

test("one of an agent's keys is revoked by its secret, and the runs of its other key go on", async (t) => {
  const server = await testServer(t);
  const add = (note) => server.ok("admin", "POST", "keys", { name: "support", role: "agent", note });
  const [leaked, old] = [await add("laptop"), await add("eu-west")];
  const kept = await server.ok("admin", "POST", `keys/${old.id}/rotate`, {});
  async function runWith({ key }) {
    const ledger = await httpLedger({ KILLCORD_URL: server.url, KILLCORD_KEY: key });
    const run = await (await openGate({ policy: policyOf(), ledger })).startRun({ door: "test" });
    t.after(() => run.leave().then(() => ledger.close()));
    return run;
  }
  const runs = [await runWith(leaked), await runWith(kept)];

  const refused = async (id) => (await server.request("admin", "POST", `keys/${id}/revoke`, {})).body.error.message;
  assert.match(await refused("support"), new RegExp(`${kept.id} .* eu-west`));
  assert.doesNotMatch(await refused(`kca_${"x".repeat(32)}`), /xxx/);
  await assert.rejects((await memoryCord(t)).revoke(leaked.key), /killcord keys revoke$/);

  const { code, stdout, stderr } = await server.cli("admin", "keys", "revoke", `${leaked.key}\n`);
  assert.deepEqual([code, stdout.includes(leaked.id), (stdout + stderr).includes(leaked.key)], [0, true, false]);
  assert.match(stderr, /still has 1 working key/);
  assert.doesNotMatch(stderr, /kill agent:/);
  await until("the leaked key's run stops", () => runs[0].halted);
  assert.equal((await runs[1].admit({ scope: "tool", name: "pay" })).kind, "allow");
});
