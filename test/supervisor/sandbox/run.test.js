import assert from "node:assert/strict";
import * as fs from "node:fs";
import { test } from "node:test";
import { findProgram } from "../../support/internals.js";
import { CLI, killcord, startNode } from "../../support/processes.js";
import { needsBubblewrap, witness } from "../../support/sandboxed.js";
import { until } from "../../support/until.js";
import { startUpstream } from "../../support/upstream.js";
import { workspace } from "../../support/workspace.js";

const API = import.meta.resolve("killcord");
const linux = { skip: process.platform !== "linux" && "needs Linux" };

const run = (t, w, args, env) =>
  killcord(t, ["run", "--sandbox", ...args], { cwd: w.folder, env: { ...w.env, ...env } });

test("a sandboxed agent reaches the model through the gateway, and no server around it", needsBubblewrap, async (t) => {
  const [upstream, other] = [await startUpstream(t, [{ text: "hello" }]), await witness(t)];
  const w = workspace(t, {
    "agent.mjs": `const ask = (base) => fetch(base + "/chat/completions", {
        method: "POST",
        headers: { authorization: "Bearer " + process.env.OPENAI_API_KEY, "content-type": "application/json" },
        body: JSON.stringify({ model: "gpt-4o", messages: [{ role: "user", content: "hi" }] }),
      }).then(async (reply) => (await reply.json()).choices[0].message.content, () => "unreachable");
      for (const base of [process.env.OPENAI_BASE_URL, ...process.argv.slice(2)]) console.log(await ask(base));`,
  });
  const around = [`${upstream.origin}/v1`, `http://127.0.0.1:${other.port}`];
  const { stdout, stderr } = await run(t, w, ["--", process.execPath, "agent.mjs", ...around], upstream.env);
  assert.equal(stdout, "hello\nunreachable\nunreachable\n", stderr);
  assert.deepEqual([upstream.requests.length, other.connections], [1, 0]);
});

test(
  "a guarded agent inside can ask the ledger, but can neither read its file nor reset",
  needsBubblewrap,
  async (t) => {
    const w = workspace(t, {
      "killcord.yaml": "version: 1\nagent: inside\nrules:\n  - allow: search\n",
      "agent.mjs": `import { Killcord } from "${API}";
      const cord = await Killcord.open();
      await cord.run({}, async (run) => {
        for (const name of ["search", "wipe"]) console.log(await run.tool(name, {}, () => "ran").catch((error) => error.name));
      });`,
    });
    const outside = (...args) => killcord(t, args, { env: w.env, cwd: w.folder });
    await outside("stop", "agent:other");
    const script = `"$0" agent.mjs; cat "$KILLCORD_HOME/ledger.db"; unset KILLCORD_RUN
    "$0" "$1" reset agent:other --yes >&2 || echo refused
    unset KILLCORD_URL; "$0" "$1" reset agent:other --yes >&2 || echo refused`;
    const { stdout, stderr } = await run(t, w, ["--", "sh", "-c", script, process.execPath, CLI]);
    assert.equal(stdout, "ran\nDenied\nrefused\nrefused\n", stderr);
    assert.match((await outside("log", "--tool", "search")).stdout, /search/);
    assert.equal((await outside("run", "--agent", "other", "--", "true")).code, 3);
  },
);

test("a sandboxed agent that is killed gets its grace, and what it did is rolled back", needsBubblewrap, async (t) => {
  const w = workspace(t, { a: "old" });
  const script = "trap 'sleep 0.2; echo tidied; exit' TERM; echo agent > a; sh -c 'echo ready; exec sleep 60' & wait";
  const options = { env: w.env, cwd: w.folder, input: "" };
  const agent = startNode(
    t,
    [CLI, "run", "--sandbox", "--rollback", "--grace", "30s", "--", "sh", "-c", script],
    options,
  );
  await until("the agent is ready", () => agent.output.stdout.includes("ready"));
  await killcord(t, ["kill", "last"], options);
  const { code, stdout } = await agent.done;
  assert.deepEqual([code, stdout, w.read("a")], [3, "ready\ntidied\n", "old"]);
});

test("a signal to the supervisor reaches the sandboxed command, and nothing else", needsBubblewrap, async (t) => {
  const w = workspace(t);
  const script = `trap 'echo USR2' USR2; trap 'kill -0 $! && echo TERM; exit 7' TERM
    sleep 60 & echo ready; wait; wait; wait`;
  const options = { env: w.env, cwd: w.folder, input: "" };
  const agent = startNode(t, [CLI, "run", "--sandbox", "--no-snapshot", "--", "sh", "-c", script], options);
  const said = (word) => until(word, () => agent.output.stdout.includes(word) || agent.child.exitCode !== null);
  await said("ready");
  await until("the supervisor passes signals on", () => agent.output.stderr.includes("processes tracked by"));
  agent.child.kill("SIGUSR2");
  await said("USR2");
  agent.child.kill("SIGTERM");
  const { code, stdout } = await agent.done;
  assert.deepEqual([code, stdout], [7, "ready\nUSR2\nTERM\n"]);
});

test("where bubblewrap is missing or cannot start, the command is refused and never runs", linux, async (t) => {
  const w = workspace(t, { "../broken/bwrap": "#!/bin/sh\necho 'bwrap: no permission for a namespace' >&2; exit 1\n" });
  fs.chmodSync(w.at("../broken/bwrap"), 0o755);
  const command = ["--no-snapshot", "--", findProgram("touch"), "ran"];
  const [missing, broken] = await Promise.all(
    [".", "../broken"].map((path) => run(t, w, command, { PATH: w.at(path) })),
  );
  assert.deepEqual([missing.code, broken.code, w.has("ran")], [2, 2, false]);
  assert.match(missing.stderr, /needs bubblewrap/);
  assert.match(broken.stderr, /cannot start here.*no permission for a namespace/);
});
