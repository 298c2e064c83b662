import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { test } from "node:test";
import { testServer } from "../../support/server.js";
import { until } from "../../support/until.js";
import { workplace } from "../../support/workplace.js";
import { startPayer } from "./payer.js";

async function onServer(t, env) {
  const server = await testServer(t);
  const place = workplace(t);
  Object.assign(place.env, await server.envOf("agent:payer"), env);
  return { server, place };
}

const waits = ({ output }) => until("it says that it waits", () => /Waiting up to 1m for it/.test(output.stderr));

test("a stop that was set while the server was down holds the action that waited", async (t) => {
  const { server, place } = await onServer(t);
  const payer = await startPayer(place);
  await server.stop();
  await waits(payer);
  const paid = payer.paid();
  await server.ledger.latch({ target: "all", level: "stop", by: "ada" });
  await server.restart();
  await payer.halts(/^Halted operator/);
  assert.equal(payer.paid(), paid);
});

test("an action whose answers are lost for a while is admitted and charged once", async (t) => {
  const { server, place } = await onServer(t);
  let lose = false;
  const proxy = createServer((incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const forward = request(server.url + url, { method, headers }, (answer) => {
      if (lose && url.endsWith("/admit")) outgoing.destroy(answer.resume() && undefined);
      else answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    });
    incoming.pipe(forward.on("error", () => outgoing.destroy()));
  }).listen(0, "127.0.0.1");
  t.after(() => proxy.close().closeAllConnections());
  await once(proxy, "listening");
  place.env.KILLCORD_URL = `http://127.0.0.1:${proxy.address().port}`;
  const payer = await startPayer(place, { budgets: [{ calls: 1000, per: "agent" }] });
  lose = true;
  await waits(payer);
  lose = false;
  await payer.paysMore();
  const records = await server.ledger.records({});
  const admitted = records.filter(({ decision }) => decision === "allow").map(({ fingerprint }) => fingerprint);
  assert.equal(new Set(admitted).size, admitted.length);
});

test("KILLCORD_LEDGER_WAIT sets the wait, after which the run does not start", async (t) => {
  const { server, place } = await onServer(t);
  await server.stop();
  const source = `import { Killcord } from "killcord";
    const cord = await Killcord.open({ policy: { version: 1, agent: "payer" } });
    await cord.run(() => console.log("ran")).catch((error) => console.log(error.name, error.message));`;
  const said = async (wait) => {
    place.env.KILLCORD_LEDGER_WAIT = wait;
    return (await place.script("wait.mjs", source).done).stdout;
  };
  assert.match(await said("0"), /^Unavailable .*ECONNREFUSED/);
  assert.match(await said("soon"), /^InputError KILLCORD_LEDGER_WAIT must be a time such as 30s/);
});

test("a run that the server's ledger no longer has halts", async (t) => {
  const { server, place } = await onServer(t);
  const payer = await startPayer(place);
  await server.store.transact("operator", function* () {
    for (const table of ["runs", "contexts"]) yield { op: "run", sql: `DELETE FROM ${table}`, values: [] };
  });
  await payer.halts(/^Halted unavailable .* no longer has this run/);
});
