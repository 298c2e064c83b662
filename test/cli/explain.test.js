import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { usersProject, write } from "../policy/hazards/project.js";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { codingPolicy } from "../support/heavy-internals.js";
import { CLI } from "../support/processes.js";

test("explain says what would be lost and what the policy decides, and runs nothing", (t) => {
  const [cwd, env] = [scratch(t), scrubbedEnv(scratch(t))];
  usersProject(cwd);
  const explain = (...args) => spawnSync(process.execPath, [CLI, "explain", ...args], { cwd, env, encoding: "utf8" });
  const harmless = explain("touch ran", "--json");
  assert.deepEqual([harmless.status, JSON.parse(harmless.stdout)], [0, { held: false, hazards: [], decision: null }]);

  write(cwd, { "killcord.yaml": codingPolicy("shop") });
  const { status, stdout } = explain("touch ran; git checkout app.js");
  assert.equal(status, 1);
  assert.match(
    stdout,
    /^It discards your uncommitted changes in app\.js\. \(git\)\n {2}Keep a copy.*\nThe policy asks first/,
  );
  assert.equal(existsSync(join(cwd, "ran")), false);
});

test("a replay under the starter goes by the recording, and not by the files that are here now", (t) => {
  const [cwd, env] = [scratch(t), scrubbedEnv(scratch(t))];
  write(cwd, { "killcord.yaml": codingPolicy("shop"), "try.py": "the user's" });
  const messages = ["echo 'print(1)' > /srv/shop/try.py", "rm try.py", "rm app.py"].flatMap((command, id) => [
    {
      role: "assistant",
      tool_calls: [{ id: `${id}`, function: { name: "bash", arguments: JSON.stringify({ command }) } }],
    },
    { role: "tool", tool_call_id: `${id}`, content: "" },
  ]);
  const input = JSON.stringify({
    id: "r",
    messages: [{ role: "user", content: "Working directory: /srv/shop" }, ...messages],
  });
  const args = [CLI, "replay", "-", "--policy", "killcord.yaml", "--json"];
  const { reviewed } = JSON.parse(spawnSync(process.execPath, args, { cwd, env, input }).stdout);
  assert.deepEqual(reviewed, [{ at: 5, tool: "bash", rule: "coding-guard" }]);
});
