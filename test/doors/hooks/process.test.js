// The hook as its own process, started as the package's `bin`.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { openDatabase } from "../../support/internals.js";
import { CLI, startNode } from "../../support/processes.js";
import { CLIENTS, obey, openProject } from "./session.js";

const READS = { rules: [{ allow: "read" }] };

async function fire(t, { env, cwd, session }, client, { name = "read", flags = [], node = [], ...options } = {}) {
  const input = JSON.stringify(session(client).before(name, {}));
  return obey(
    client,
    await startNode(t, [...node, CLI, "hook", client, ...flags], { env, cwd, input, ...options }).done,
  );
}

test("a hook whose ledger is locked refuses before its deadline", async (t) => {
  const project = await openProject(t, READS);
  await project.ledger.latch({ target: "agent:other", level: "stop", by: "test" });
  const database = openDatabase(project.ledger.where);
  database.exec("BEGIN IMMEDIATE");
  t.after(() => database.close());
  for (const { runs, text } of await Promise.all(
    CLIENTS.map((client) => fire(t, project, client, { flags: ["--deadline", "1s"] })),
  )) {
    assert.equal(runs, false);
    assert.match(text, /No answer came in 1s/);
  }
});

test("a hook whose server never answers refuses before its deadline", async (t) => {
  const server = createServer((socket) => socket.on("error", () => {}).resume());
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const project = await openProject(t, READS);
  const env = { ...project.env, KILLCORD_URL: `http://127.0.0.1:${server.address().port}`, KILLCORD_KEY: "key" };
  const { runs, text } = await fire(t, project, "gemini", { env, flags: ["--deadline", "1s"] });
  assert.equal(runs, false);
  assert.match(text, /No answer came in 1s/);
});

test("a hook whose input never ends refuses at its deadline", async (t) => {
  const project = await openProject(t, READS);
  assert.equal((await fire(t, project, "gemini", { input: undefined, flags: ["--deadline", "200ms"] })).runs, false);
});

test("a hook that crashes while it judges a call refuses it", async (t) => {
  const project = await openProject(t, READS);
  // The pause keeps the hook at work until the fault comes.
  await project.ledger.latch({ target: "all", level: "pause", by: "test" });
  const fault = join(project.home, "fault.cjs");
  writeFileSync(fault, 'process.stdin.on("end", () => setTimeout(() => { throw new Error("a bug") }, 50));');
  for (const client of CLIENTS) {
    const { runs, text } = await fire(t, project, client, { node: ["--require", fault] });
    assert.equal(runs, false);
    assert.match(text, /could not be judged.*a bug/);
  }
});

test("a mistake in the hook's own command line refuses the call", async (t) => {
  const project = await openProject(t, READS);
  for (const flags of [["--deadlin", "5s"], ["--deadline", "soon"], ["extra"]]) {
    assert.equal((await fire(t, project, "codex", { flags })).runs, false);
  }
});

test("a damaged cache changes no answer", async (t) => {
  const project = await openProject(t, READS);
  const answers = async () => [
    (await fire(t, project, "codex")).runs,
    (await fire(t, project, "codex", { name: "wipe" })).runs,
  ];
  assert.deepEqual(await answers(), [true, false]);
  const cache = join(project.env.KILLCORD_HOME, "cache");
  const files = readdirSync(cache).map((name) => join(cache, name));
  assert.ok(files.length > 0);
  for (const file of files) {
    const bytes = readFileSync(file);
    writeFileSync(file, bytes.fill(0, bytes.length >> 1));
  }
  assert.deepEqual(await answers(), [true, false]);
});

test("hooks that run at once share one budget", async (t) => {
  const { env, cwd, session } = await openProject(t, { ...READS, budgets: [{ calls: 2, then: "deny" }], loops: "off" });
  const { before } = session("claude-code");
  const start = (n) =>
    startNode(t, [CLI, "hook", "claude-code"], { env, cwd, input: JSON.stringify(before("read", { n })) }).done;
  const answers = (await Promise.all([1, 2, 3, 4, 5, 6].map(start))).map((output) => obey("claude-code", output));
  assert.equal(answers.filter(({ runs }) => runs).length, 2);
});

test("the bin hands every other command, and the hook's help, to the command line", async (t) => {
  const { env } = await openProject(t, READS);
  assert.match((await startNode(t, [CLI, "hook", "--help"], { env }).done).stdout, /--deadline/);
  assert.equal((await startNode(t, [CLI, "no-such-command"], { env }).done).code, 2);
});
