import assert from "node:assert/strict";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { describe, test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { alive, allGone, LINUX, written } from "../../supervisor/escapees.js";
import { blocks } from "../../support/docs.js";
import { scratch } from "../../support/environment.js";
import { idOf, isRunning, TreeRegistry, thisSystem } from "../../support/internals.js";
import { CLI, killcord, startNode } from "../../support/processes.js";
import { until } from "../../support/until.js";
import { openWorld, textOf } from "./rig.js";

const FILESYSTEM = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-filesystem/dist/index.js");
const CALL = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"work"}}\n';

test("the official client drives the reference filesystem server under the manual's policy, and a refused write leaves no file", async (t) => {
  const { env } = await openWorld(t, {});
  const folder = scratch(t);
  const policy = join(folder, "killcord.yaml");
  writeFileSync(policy, blocks("guides/mcp.md", "yaml")[0]);
  const settings = JSON.parse(blocks("guides/mcp.md", "json")[0].replaceAll("/home/you/shop", folder));
  const { args } = settings.mcpServers.files;
  const proxied = [CLI, ...args.slice(0, args.indexOf("--") + 1), process.execPath, FILESYSTEM, args.at(-1)];
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: process.execPath, args: proxied, env, stderr: "ignore" }));
  t.after(() => client.close());
  const call = (name, path, content) => client.callTool({ name, arguments: { path: `${folder}/${path}`, content } });

  const names = (await client.listTools()).tools.map(({ name }) => name);
  assert.ok(
    names.includes("write_file") && names.includes("read_text_file") && !names.includes("move_file"),
    `${names}`,
  );
  mkdirSync(join(folder, "drafts"));
  assert.equal((await call("write_file", "drafts/a.txt", "Hello.")).isError, undefined);
  assert.equal(textOf(await call("read_text_file", "drafts/a.txt")), "Hello.");
  for (const path of ["b.txt", "drafts/../b.txt"]) {
    const refused = await call("write_file", path, "No.");
    assert.equal(refused.isError, true);
    assert.match(textOf(refused), /^Refused by killcord/);
  }
  assert.equal(existsSync(join(folder, "b.txt")), false);
  await client.close();
});

test("a kill ends a server that ignores cancellation and signals, and its child too", async (t) => {
  const { env, policy, ledger } = await openWorld(t, { rules: [{ allow: "work" }] });
  const server = `
    process.on("SIGTERM", () => {}).on("SIGINT", () => {});
    setTimeout(() => process.exit(), 60000);
    process.stdin.once("data", () => {
      const child = require("child_process").spawn(process.execPath, ["-e", "setTimeout(() => {}, 60000)"], { detached: true });
      console.error("pids", process.pid, child.pid);
    });`;
  const proxy = startNode(t, [CLI, "mcp", "--policy", policy, "--", process.execPath, "-e", server], { env });
  proxy.child.stdin.write(CALL);
  const [, ...pids] = await until("the call has begun", () => proxy.output.stderr.match(/pids (\d+) (\d+)\n/));
  const processes = pids.map((pid) => idOf(thisSystem.find(Number(pid))));
  await ledger.latch({ target: "all", level: "kill", by: "test" });
  const { code, stdout } = await proxy.done;
  assert.equal(code, 3);
  assert.match(textOf(JSON.parse(stdout).result), /outcome is unknown/);
  assert.deepEqual(
    processes.filter((id) => isRunning(id, thisSystem)),
    [],
  );
  assert.equal((await ledger.runs({}))[0].state, "halted");
});

test("a server that dies in a call passes on its exit code, and the call is answered", async (t) => {
  const { env, policy, records } = await openWorld(t, { rules: [{ allow: "work" }] });
  const server = 'process.stdin.once("data", () => process.exit(7))';
  const args = ["mcp", "--policy", policy, "--", process.execPath, "-e", server];
  const { code, stdout } = await killcord(t, args, { env, input: CALL });
  assert.equal(code, 7);
  assert.match(textOf(JSON.parse(stdout).result), /ended before it answered/);
  assert.deepEqual(
    (await records("outcome")).map(({ status }) => status),
    ["unknown"],
  );
});

/** A proxy whose server has a child in a session of its own, and ignores the end of its input. */
async function proxyWithFamily(t, means, detached) {
  const { env, policy, home, ledger } = await openWorld(t, { rules: [{ allow: "work" }] });
  const server = `(setsid sleep 120 <&- >&- 2>&- & echo $! > child); echo $$ > server; read line && exit 7; exec sleep 120`;
  const options = { env: { ...env, KILLCORD_TREE: means }, cwd: home };
  const proxy = startNode(t, [CLI, "mcp", "--policy", policy, "--", "sh", "-c", server], { ...options, detached });
  const processes = await written(t, home, "server", "child");
  await until("the child has its own session", () => thisSystem.find(processes[1].pid)?.name === "sleep");
  await until("the proxy holds its server", () => new TreeRegistry(env).list().length > 0);
  return { proxy, processes, ledger, cli: (...args) => killcord(t, args, options) };
}

describe("a server's processes", { ...LINUX, concurrency: 3 }, () => {
  for (const means of ["cgroup", "subreaper", "lineage"]) {
    test(`die when the proxy gets SIGKILL (${means})`, async (t) => {
      const { proxy, processes } = await proxyWithFamily(t, means);
      proxy.child.kill("SIGKILL");
      await allGone(processes);
      assert.match((await proxy.done).stderr, /Its supervisor died/);
    });

    test(`die when the client sends SIGKILL to the proxy's whole group (${means})`, async (t) => {
      const { proxy, processes } = await proxyWithFamily(t, means, true);
      process.kill(-proxy.child.pid, "SIGKILL");
      await allGone(processes);
      assert.match((await proxy.done).stderr, /Its supervisor died/);
    });

    test(`die when the server exits (${means})`, async (t) => {
      const { proxy, processes } = await proxyWithFamily(t, means);
      proxy.child.stdin.write(CALL);
      const { code, stderr } = await proxy.done;
      assert.deepEqual([code, alive(processes)], [7, []]);
      assert.match(stderr, /Ended 1 process that the command left behind: sleep/);
    });

    test(`are gone when kill returns, and the run is halted (${means})`, async (t) => {
      const { proxy, processes, ledger, cli } = await proxyWithFamily(t, means);
      const { code, stdout } = await cli("kill", "all");
      assert.deepEqual([code, alive(processes)], [0, []]);
      assert.match(stdout, /Ended 2 processes/);
      assert.equal((await proxy.done).code, 3);
      assert.equal((await ledger.runs({}))[0].state, "halted");
    });
  }
});

describe("kill ends a proxy that does not exit", { ...LINUX, concurrency: 2 }, () => {
  for (const [what, fault] of [
    ["hangs", "for (const end = Date.now() + 60_000; Date.now() < end; ) Atomics.wait(cell, 0, 0, 1000)"],
    ["lingers after its run", "setTimeout(() => {}, 60_000); process.exit = () => {}"],
  ]) {
    test(`because it ${what}`, async (t) => {
      const { env, policy, home } = await openWorld(t, { rules: [] });
      const preload = `const cell = new Int32Array(new SharedArrayBuffer(4));
        process.on("SIGUSR2", () => { require("fs").writeFileSync("proxy", process.pid + "\\n"); ${fault} });`;
      writeFileSync(join(home, "fault.cjs"), preload);
      const args = ["--require", "./fault.cjs", CLI, "mcp", "--policy", policy, "--", "sleep", "60"];
      const proxy = startNode(t, args, { env, cwd: home });
      await until("the proxy holds its server", () => new TreeRegistry(env).list().length > 0);
      proxy.child.kill("SIGUSR2");
      const processes = await written(t, home, "proxy");
      const { code } = await killcord(t, ["kill", "all"], { env, cwd: home });
      assert.deepEqual([code, alive(processes)], [0, []]);
    });
  }
});

test("bad usage names its fix, and starts no server", async (t) => {
  const { env, policy, home } = await openWorld(t, { rules: [] });
  const server = ["--", process.execPath, "-e", 'require("fs").writeFileSync("started", "")'];
  for (const [args, expected] of [
    [["--policy", policy], /Name one server/],
    [["--policy", policy, "--url", "example"], /http:\/\//],
    [["--policy", "missing.yaml", ...server], /missing\.yaml/],
    [["--policy", policy, "--", "no-such-program"], /no-such-program.*could not be started/],
  ]) {
    const { code, stdout, stderr } = await killcord(t, ["mcp", ...args], { env, cwd: home });
    assert.deepEqual([code, stdout], [2, ""]);
    assert.match(stderr, expected);
  }
  assert.equal(existsSync(join(home, "started")), false);
});
