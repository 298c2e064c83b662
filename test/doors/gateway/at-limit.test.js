import assert from "node:assert/strict";
import { test } from "node:test";
import { POSIX } from "../../supervisor/escapees.js";
import { CLI, startNode } from "../../support/processes.js";
import { until } from "../../support/until.js";
import { startUpstream } from "../../support/upstream.js";
import { workplace } from "../../support/workplace.js";
import { HELLO, MODEL, rig } from "./rig.js";

/** Makes 40 calls of 3 cents, and prints the length of each answer. */
const AGENT = `const { OPENAI_BASE_URL: base, OPENAI_API_KEY: key } = process.env;
  const body = JSON.stringify({ model: "gpt-4o", max_tokens: 3000, messages: [{ role: "user", content: "Write." }] });
  const request = { method: "POST", headers: { authorization: "Bearer " + key }, body };
  (async () => {
    for (let call = 1; call <= 40; call++) {
      const reply = await (await fetch(base + "/chat/completions", request)).json();
      console.log(call, reply.usage.completion_tokens);
    }
  })();`;

async function paused(t) {
  const upstream = await startUpstream(t, [{ text: "At length.", usage: { input: 10, output: 3000 } }]);
  const place = workplace(t);
  const flags = ["--usd", "1", "--at-limit", "pause", "--no-snapshot"];
  const options = { env: { ...place.env, ...upstream.env }, cwd: place.folder };
  const run = startNode(t, [CLI, "run", ...flags, "--", process.execPath, "-e", AGENT], options);
  const pauses = () => run.output.stderr.match(/Paused\./g)?.length;
  await until("it is paused", pauses);
  return { upstream, place, run, pauses };
}

test("a run that pauses at its cap goes on after a top-up, and no answer is cut short or lost", POSIX, async (t) => {
  const { upstream, place, run, pauses } = await paused(t);
  assert.equal(upstream.requests.length, 33);
  const [, hint] = /To continue: killcord (.*)/.exec(run.output.stderr);
  await place.ok(...hint.replace("AMOUNT", "0.05").split(" "));
  await until("it is paused again", () => pauses() === 2);
  assert.equal(upstream.requests.length, 34);

  await place.ok("pause", "last");
  assert.equal((await place.ok("topup", "usd", "1", "--json")).holds.latches[0].cause, "operator");
  assert.equal(upstream.requests.length, 34);
  await place.ok("reset", "last", "--yes");
  const { code, stdout, stderr } = await run.done;
  assert.equal(code, 0, stderr);
  const answers = Array.from({ length: 40 }, (_, index) => `${index + 1} 3000`);
  assert.deepEqual(stdout.trim().split("\n"), answers);
  assert.equal(upstream.requests.length, 40);
});

test("a run that is paused at its cap can be stopped, and spends no more", POSIX, async (t) => {
  const { upstream, place, run } = await paused(t);
  const status = await startNode(t, [CLI, "status"], { env: place.env, cwd: place.folder }).done;
  assert.match(status.stderr, /Next: killcord topup --usd AMOUNT --for run:\w+\n$/);
  await place.ok("stop", "last");
  assert.deepEqual([(await run.done).code, upstream.requests.length], [3, 33]);
});

test("under a small cap too, a run pauses before an answer of the usual length is cut", async (t) => {
  const policy = { budgets: [{ id: "cap", usd: 0.15, then: "pause" }] };
  const { run, post, upstream } = await rig(t, { policy, script: [{ text: "At length.", usage: { output: 6000 } }] });
  const client = new AbortController();
  const ask = () => post("/v1/chat/completions", { model: MODEL, messages: HELLO }, { signal: client.signal });
  await ask();
  await ask();
  const held = ask();
  await until("it is paused", () => run.status.latch);
  client.abort();
  await assert.rejects(held);
  assert.equal(upstream.billed.output, 12_000);
});

test("a held call is not sent if its client hangs up as the pause ends", async (t) => {
  const policy = { budgets: [{ id: "cap", usd: 0.000001, then: "pause" }] };
  const { gate, run, post, upstream, total, records } = await rig(t, { policy });
  const client = new AbortController();
  const asked = post("/v1/chat/completions", { model: MODEL, messages: HELLO }, { signal: client.signal });
  await until("it is paused", () => run.status.latch);
  run.onStatus(() => client.abort());
  await gate.ledger.topup({ total: (await total("cap")).id, amount: 1_000_000, by: "test" });
  await assert.rejects(asked, { name: "AbortError" });
  await until("it is settled", async () => (await records("outcome")).length > 0);
  await until("nothing is reserved", async () => (await total("cap")).reserved === 0);
  assert.deepEqual([upstream.requests.length, (await total("cap")).spent], [0, 0]);
});

test("--at-limit says what is wrong with it", async (t) => {
  const place = workplace(t);
  for (const [flags, message] of [
    [["--usd", "1", "--at-limit", "wait"], /"stop" or "pause", not "wait"/],
    [["--at-limit", "pause"], /needs --usd or --tokens/],
  ]) {
    const { code, stderr } = await startNode(t, [CLI, "run", ...flags, "--", "true"], { env: place.env }).done;
    assert.equal(code, 2);
    assert.match(stderr, message);
  }
});
