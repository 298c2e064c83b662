import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { startNode } from "../support/processes.js";
import { SABOTAGE } from "./seeded/sabotage.js";

const MAIN = fileURLToPath(new URL("seeded/main.js", import.meta.url));

async function schedules(t, ...flags) {
  const { code, stdout, stderr } = await startNode(t, [MAIN, ...flags], { input: "" }).done;
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}

test("100 fault schedules break no law, and the last of them goes the same way by itself", async (t) => {
  const survey = await schedules(t, "--seeds", "100");
  assert.match(survey, /^100 schedules, 0 with a law broken/m);
  const digest = /^Seed 100 has the digest \w+/m;
  assert.equal(digest.exec(await schedules(t, "--seed", "100"))[0], digest.exec(survey)[0]);
});

test("the checker catches each law being broken", async (t) => {
  const said = await schedules(t, "--sabotage");
  for (const [name, { law }] of Object.entries(SABOTAGE))
    assert.match(said, RegExp(`When ${name}, .* breaks "${law}"`));
});

test("the checker imports nothing but its own files and Node's", () => {
  const folder = new URL("checker/", import.meta.url);
  for (const file of readdirSync(folder)) {
    assert.doesNotMatch(readFileSync(new URL(file, folder), "utf8"), /(from |import\()"(?!node:|\.\/)/, file);
  }
});
