import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { promisify } from "node:util";
import { blocks } from "../support/docs.js";
import { scratch } from "../support/environment.js";
import { CLI, HANG_MS, startNode } from "../support/processes.js";
import { testServer } from "../support/server.js";

test("the server's first example runs an agent and stops all", { skip: process.platform === "win32" }, async (t) => {
  const server = await testServer(t);
  const script = blocks("server.md", "sh")[0].replace("http://127.0.0.1:4242", server.url);
  const env = { ...server.env, NODE: process.execPath, CLI };
  const shell = `set -e\nkillcord() { KILLCORD_KEY=$KILLCORD_KEY "$NODE" "$CLI" "$@"; }\n${script}`;
  const { stdout } = await promisify(execFile)("sh", ["-c", shell], { env, cwd: scratch(t), timeout: HANG_MS });
  assert.match(stdout, new RegExp(`^hello\n.*${server.url}`, "s"));
  const [[run], [latch]] = [await server.ledger.runs({}), await server.ledger.latches({})];
  assert.deepEqual([run.agent, run.state, latch.target, latch.by], ["support", "completed", "all", "ada"]);
});

test("the API's example stops an agent", async (t) => {
  const server = await testServer(t);
  const args = ["--input-type=module", "-e", blocks("http-api.md", "js")[0]];
  const { stdout, stderr } = await startNode(t, args, { env: await server.envOf("operator:ada") }).done;
  assert.deepEqual([stdout, stderr], ["ada 0\n", ""]);
});
