// Runs the apps that real-apps.js has installed. An app's file exports:
//   install(folder, tarball)   writes the app, and may download
//   build(folder)              optional: a command to run first
//   command(folder, port)      the command that serves it
//   api                        "route" or "langgraph": a key of CLIENTS
//   local                      optional: it uses the local ledger, and no server
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { Killcord } from "killcord";
import { refusesHoldsAndStops } from "../../../test/bundles/checks.js";
import { scratch, scrubbedEnv } from "../../../test/support/environment.js";
import { testServer } from "../../../test/support/server.js";
import { until } from "../../../test/support/until.js";
import { root } from "../../root.js";

const QUIET = { NEXT_TELEMETRY_DISABLED: "1", LANGGRAPH_CLI_NO_ANALYTICS: "1", LANGSMITH_TRACING: "false" };

async function post(url, body) {
  const headers = { "content-type": "application/json" };
  return (await fetch(url, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** For each kind of server, how to talk to the agent of each door. */
const CLIENTS = {
  route: (url) =>
    ["langgraph", "ai-sdk", "openai-agents"].map((door) => ({
      send: (thread, text) => post(`${url}/agent`, { door, thread, text }),
    })),
  langgraph(url) {
    async function send(thread, text) {
      const turn = text ? { input: { messages: [{ role: "user", content: text }] } } : { command: { resume: true } };
      const body = { assistant_id: "agent", if_not_exists: "create", ...turn };
      const state = await post(`${url}/threads/${thread}/runs/wait`, body);
      if (/Stopped by killcord/.test(state.__error__?.message)) return { halted: true };
      if (!state.messages && !state.__interrupt__) return state;
      return state.__interrupt__ ? { held: true } : { answer: state.messages.at(-1).content };
    }
    return [{ send }];
  },
};

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Starts a command in a process group of its own, which ends with the test. */
function start(t, [program, ...args], cwd, env) {
  const child = spawn(program, args, { cwd, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  t.after(() => child.exitCode === null && process.kill(-child.pid, "SIGKILL"));
  return { child, output: () => output };
}

const [parent, ...names] = process.argv.slice(2);
for (const name of names) {
  const app = await import(`../${name}.js`);
  test(name, { timeout: 1_800_000 }, async (t) => {
    const folder = join(parent, name);
    const effects = join(scratch(t), "effects");
    writeFileSync(effects, "");
    copyFileSync(join(root, "test/bundles/app/killcord.yaml"), join(folder, "killcord.yaml"));
    const server = app.local ? undefined : await testServer(t);
    const own = (await server?.envOf("agent:shop")) ?? scrubbedEnv(scratch(t));
    const env = { ...own, ...QUIET, EFFECTS: effects };
    process.env = (await server?.envOf("operator")) ?? own;
    const cord = await Killcord.open();
    t.after(() => cord.close());

    if (app.build) {
      const { child, output } = start(t, app.build(folder), folder, env);
      assert.equal((await once(child, "close"))[0], 0, output());
      if (/warning/i.test(output())) t.diagnostic(output());
    }
    const port = await freePort();
    const url = `http://127.0.0.1:${port}`;
    const { child, output } = start(t, app.command(folder, port), folder, env);
    try {
      await until("it listens", () => child.exitCode !== null || fetch(`${url}/ok`).catch(() => false), 300_000);
      for (const client of CLIENTS[app.api](url)) await refusesHoldsAndStops({ ...client, cord, effects });
    } catch (error) {
      t.diagnostic(output().slice(-10_000));
      throw error;
    }
  });
}
