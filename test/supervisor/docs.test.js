import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { docsPage } from "../support/docs.js";
import { POSIX } from "./escapees.js";
import { ground, KILLCORD } from "./ground.js";

test("the examples in docs/supervisor.md exit as they say", POSIX, (t) => {
  const { cwd, env } = ground(t);
  const page = docsPage("supervisor.md");
  const examples = [...page.matchAll(/^killcord (.*?) +# exits with (\d)$/gm)];
  assert.equal(examples.length, 3);
  for (const [, rest, code] of examples) {
    const { status, stderr } = spawnSync("sh", ["-c", `${KILLCORD} ${rest}`], { cwd, env, encoding: "utf8" });
    assert.equal(status, Number(code), stderr);
  }
});
