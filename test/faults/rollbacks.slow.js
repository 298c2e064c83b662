import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { startNode } from "../support/processes.js";
import { LAW } from "./checker/rollback.js";
import { addTo, missingFrom } from "./checker/tally.js";
import { SABOTAGE } from "./rollbacks/sabotage.js";
import { runSchedule } from "./rollbacks/schedule.js";
import * as steps from "./rollbacks/steps.js";

const MAIN = fileURLToPath(new URL("rollbacks/main.js", import.meta.url));

test("25 seeded rollbacks lose no byte that existed nowhere else", async (t) => {
  const { code, stdout, stderr } = await startNode(t, [MAIN, "--seeds", "25"], { input: "" }).done;
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout, /^25 rollbacks, 0 with a law broken/m);
});

test("a rollback to any of 16 seeded runs' steps gives its bytes and the user's edits, even if killed", async () => {
  const tally = {};
  for (let seed = 1; seed <= 16; seed++) {
    const { journal, breaches } = await steps.runSchedule(seed);
    assert.deepEqual(breaches, [], `seed ${seed}`);
    addTo(tally, journal);
  }
  assert.deepEqual(missingFrom(tally, steps.EXPECTED), []);
});

test("the checker catches a rollback that loses a byte, corrupts a database or cannot be undone", async (t) => {
  const { stdout, stderr } = await startNode(t, [MAIN, "--sabotage"], { input: "" }).done;
  for (const name of Object.keys(SABOTAGE)) assert.match(stdout + stderr, RegExp(`When ${name}, .* breaks "${LAW}"`));
});

test("a copy is kept of what may hold a file that the run replaced and the user then edited", async () => {
  const { report, breaches } = await runSchedule(990);
  assert.deepEqual([report.left, breaches], [[{ path: "data/tracked", why: "changed-later" }], []]);
});
