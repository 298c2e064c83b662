// An app under `killcord run` that catches `Halted` and starts again.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { policyOf, workplace } from "../support/workplace.js";

/** Runs `body` every 50 ms for `ms` and 50 rounds, with `job` at hand, and then exits with 0. */
async function supervised(t, ms, policy, body, prepare = () => {}) {
  const place = workplace(t);
  place.write("killcord.json", policyOf(policy));
  place.write(
    "app.mjs",
    `import { setTimeout as sleep } from "node:timers/promises";
     import { Halted, Killcord } from "killcord";
     const cord = await Killcord.open();
     const job = (thread, calls) =>
       cord.run({ thread }, async (run) => {
         for (let call = 0; call < calls; call++) await run.tool("look", {}, () => "nothing");
       }).catch((error) => (error instanceof Halted ? undefined : Promise.reject(error)));
     for (let round = 0, began = Date.now(); round < 50 || Date.now() < began + ${ms}; round++) {
       ${body}
       await sleep(50);
     }`,
  );
  await prepare(place);
  return place.cli("run", "--no-snapshot", "--agent", "app", "--", process.execPath, "app.mjs");
}

const stopping = (target) => (place) => place.ok("stop", target);

describe("killcord run", { concurrency: true }, () => {
  const SPINS = {
    "a stop of its thread": [{}, 'await job("t", 1);', stopping("thread:t")],
    "a stop of its agent, on a new thread each time": [{}, "await job(String(round), 1);", stopping("agent:support")],
    "a spent budget": [{ budgets: [{ calls: 3, per: "agent" }] }, "await job(String(round), 1);"],
    "a loop, on a new thread each time": [{}, "await job(String(round), 9);"],
  };
  for (const [name, scene] of Object.entries(SPINS)) {
    test(`ends an app that keeps starting again after ${name}`, async (t) => {
      const { code, stderr } = await supervised(t, 60_000, ...scene);
      assert.equal(code, 3, stderr);
      assert.match(stderr, /kept starting again after it was stopped/);
    });
  }

  test("spares a server whose other runs are healthy", async (t) => {
    const body = 'await job("t", 1); if (round % 40 === 0) await job(String(round), 1);';
    const { code, stderr } = await supervised(t, 8000, {}, body, stopping("thread:t"));
    assert.equal(code, 0, stderr);
  });
});
