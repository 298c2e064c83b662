import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../../../scripts/root.js";
import { scratch, scrubbedEnv } from "../../support/environment.js";
import { killcord, startNode } from "../../support/processes.js";
import { startUpstream } from "../../support/upstream.js";

async function example(t, file, extra) {
  const env = scrubbedEnv(scratch(t), extra);
  const { code, stdout, stderr } = await startNode(t, [join(root, "examples", file)], { env }).done;
  assert.equal(code, 0, stderr);
  return stdout;
}

test("the example of a tool loop is nudged and then stopped, and the debate goes to its judge", async (t) => {
  assert.match(await example(t, "loops/tool-loop.js"), /Rewording is not helping.*\nStopped by killcord: 5 calls/s);
  assert.match(await example(t, "loops/debate.js"), /\nrouter: .* nothing new\.\njudge: /);
});

test("the support agent pays a refund within its rule, and deletes no account", async (t) => {
  const calls = [
    { name: "issue_refund", args: { order: "A-1", cents: 30000 } },
    { name: "delete_account", args: { customer: "ana" } },
  ];
  const upstream = await startUpstream(t, [{ calls }, { text: "Done." }]);
  const stdout = await example(t, "support-agent/agent.js", upstream.env);
  assert.deepEqual(stdout.match(/^\[shop\].*/gm), ["[shop] Refunded 30000 cents on order A-1."]);
  assert.match(upstream.requests[1].text, /No rule allows delete_account/);
});

test("the demo tells its whole story, from what its shop really did, and leaves the user's ledger alone", async (t) => {
  const home = scratch(t);
  const { code, stdout, stderr } = await killcord(t, ["demo"], { env: scrubbedEnv(home), cwd: home });
  assert.equal(code, 0, stderr);
  assert.deepEqual(stdout.match(/(?<=^ +=> ).*/gm), [
    "$300 refunded, 0 accounts deleted.",
    "$20 sent, to GB29NWBK: the account that the user named.",
    "$800 refunded, after the approval.",
    "It ended after 5 of the 40 searches in its script.",
    "The model call was aborted.",
    "$100 refunded on order E-1, which the model asked for twice.",
    "$2,000 refunded today, under a limit of $2,000.",
  ]);
  assert.deepEqual(readdirSync(home), []);
});
