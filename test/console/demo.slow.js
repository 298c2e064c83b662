import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { root } from "../../scripts/root.js";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { isAlive } from "../support/internals.js";
import { startNode } from "../support/processes.js";
import { ask } from "../support/server.js";
import { until } from "../support/until.js";

/** The package as it is installed: its own files and its dependencies, and no framework. */
function installed(t) {
  const folder = scratch(t);
  for (const name of ["dist", "package.json"]) cpSync(join(root, name), join(folder, name), { recursive: true });
  for (const name of Object.keys(JSON.parse(readFileSync(join(root, "package.json"))).dependencies)) {
    mkdirSync(dirname(join(folder, "node_modules", name)), { recursive: true });
    symlinkSync(join(root, "node_modules", name), join(folder, "node_modules", name), "junction");
  }
  return folder;
}

test("demo --console serves four live agents where LangGraph is not installed, and leaves nothing behind", async (t) => {
  const home = scratch(t);
  const command = [join(installed(t), "dist/cli/main.js"), "demo", "--console"];
  const { child, output, done } = startNode(t, command, { env: scrubbedEnv(home, { TMPDIR: home }), cwd: home });
  const [, url, token] = await until("it prints a link", () => /(http\S+)\/#link=(\S+)/.exec(output.stdout));
  const [cookie] = (await ask(url, undefined, "POST", "session", { token })).headers.get("set-cookie").split(";");
  const get = async (path) => (await ask(url, undefined, "GET", path, undefined, { cookie })).body;

  const runs = await until(
    "every agent has run, and the runaway has spent",
    async () => {
      const { items } = await get("runs");
      return (
        new Set(items.map(({ agent }) => agent)).size === 4 &&
        items.some(({ agent, usd }) => agent === "research" && usd > 0) &&
        items
      );
    },
    90_000,
  );
  assert.match(await get("/reviews/any"), /<div id="console">/);
  const notices = await get("/NOTICES.txt");
  for (const name of ["react", "@xyflow/react", "@dagrejs/dagre", "@codemirror/view", "uplot", "yaml"]) {
    assert.match(notices, new RegExp(`^${name} [\\d.]+ \\(\\w+\\)\\n\\n[^-]*Copyright`, "m"));
  }

  child.kill("SIGINT");
  const { code, stderr } = await done;
  assert.deepEqual({ code, stderr }, { code: 0, stderr: "" });
  assert.deepEqual(
    runs.filter((run) => isAlive(run.process)),
    [],
  );
  assert.deepEqual(readdirSync(home), []);
});
