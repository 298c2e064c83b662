import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { test } from "node:test";
import { runHook } from "../../support/heavy-internals.js";
import { until } from "../../support/until.js";
import { CLIENTS, obey, openProject } from "./session.js";

const ALL = { rules: [{ allow: "*" }] };
const REVIEWED = { rules: [{ review: "deploy", id: "deploys", reason: "It goes live." }] };
const latch = (ledger, level, target = "all") => ledger.latch({ target, level, by: "test", reason: "looks wrong" });

async function loopUntilStopped(session, between = () => {}) {
  for (let turn = 1; turn <= 30; turn++) {
    if ((await session.call("Bash", { command: "make" })).text.includes("Stopped by killcord")) return turn;
    await between();
  }
}

test("an allowed call gets no opinion, so the client's own prompt stays in place", async (t) => {
  const { session } = await openProject(t, ALL);
  for (const client of CLIENTS) {
    const { before, send } = session(client);
    assert.deepEqual((await send(before("read", {}))).reply, {});
  }
});

test("Claude Code asks its user about a review, and the call still counts against a budget", async (t) => {
  const { session, ledger } = await openProject(t, { ...REVIEWED, budgets: [{ calls: 1, then: "deny" }] });
  const claude = session("claude-code");
  const first = await claude.call("deploy", { to: "a" }, { permission_mode: "auto" });
  assert.deepEqual([first.asks, first.text], [true, "killcord: It goes live."]);
  assert.deepEqual(await ledger.reviews({}), []);
  assert.equal((await ledger.records({})).find(({ name }) => name === "ask").details.rule, "deploys");
  const second = await claude.call("deploy", { to: "b" });
  assert.deepEqual([second.asks, second.runs], [false, false]);
});

test("where asking is not safe, a review is a refusal that names it", async (t) => {
  const { session, ledger, env } = await openProject(t, REVIEWED);
  for (const [client, options, mode] of [
    ["codex"],
    ["gemini"],
    ["claude-code", { env: { ...env, KILLCORD_UNATTENDED: "1" } }],
    ...["bypassPermissions", "dontAsk", "some-new-mode"].map((mode) => ["claude-code", {}, mode]),
  ]) {
    const { asks, runs, text } = await session(client, options).call("deploy", {}, { permission_mode: mode });
    assert.ok(!asks && !runs);
    assert.ok(text.includes(`killcord approve ${(await ledger.reviews({}))[0].id}`), text);
  }
});

test("a stop refuses the call and the next prompt in each client's own words, until a reset", async (t) => {
  const { session, ledger } = await openProject(t, ALL);
  for (const client of CLIENTS) {
    const agent = session(client);
    await agent.prompt("Go.");
    await latch(ledger, "stop", `thread:${agent.id}`);
    const { runs, ends, text } = await agent.call("read", {});
    assert.deepEqual([runs, ends], [false, client !== "codex"]);
    assert.ok(text.includes("looks wrong") && text.includes(`killcord reset thread:${agent.id}`), text);
    const { reply } = await agent.prompt("Go on.");
    assert.ok(client === "codex" ? reply.decision === "block" : reply.continue === false);
    await ledger.reset({ target: `thread:${agent.id}`, by: "test" });
    assert.equal((await agent.call("read", {})).runs, true);
  }
});

test("a session is one run, which ends with it, and a resumed session has what was left of its budget", async (t) => {
  const { session, ledger } = await openProject(t, { ...ALL, budgets: [{ calls: 2, then: "deny" }] });
  const claude = session("claude-code");
  await claude.call("read", { n: 1 });
  const states = async () => (await ledger.runs({})).map(({ state, thread }) => [state, thread]);
  assert.deepEqual(await states(), [["running", claude.id]]);
  await claude.end();
  assert.deepEqual(await states(), [["completed", claude.id]]);
  assert.equal((await claude.call("read", { n: 2 })).runs, true);
  assert.deepEqual(await states(), [["running", claude.id]]);
  assert.equal((await claude.call("read", { n: 3 })).runs, false);
  assert.equal((await session("claude-code").call("read", { n: 4 })).runs, true);
});

test("an edit of the policy holds at a session's next call", async (t) => {
  const { session, file } = await openProject(t, { ...ALL, budgets: [{ id: "calls", calls: 9, then: "deny" }] });
  const codex = session("codex");
  await codex.call("read", { n: 1 });
  const budgets = [{ steps: 50 }, { id: "calls", calls: 2, then: "deny" }];
  writeFileSync(file, JSON.stringify({ version: 1, agent: "coder", ...ALL, budgets }));
  assert.deepEqual(
    [(await codex.call("read", { n: 2 })).runs, (await codex.call("read", { n: 3 })).runs],
    [true, false],
  );
});

test("the model is nudged before a loop is stopped", async (t) => {
  const { session } = await openProject(t, ALL);
  for (const client of CLIENTS) {
    const agent = session(client);
    const texts = [];
    while (texts.length < 30 && !texts.at(-1)?.includes("Stopped"))
      texts.push((await agent.call("Bash", { command: "make" })).text);
    assert.ok(
      texts.slice(0, -1).some((text) => text !== "Done."),
      `${texts}`,
    );
    assert.equal((await agent.call("read", {})).runs, false);
  }
});

test("a user's new message starts the loop count again, and a machine's does not", async (t) => {
  const { session } = await openProject(t, ALL);
  const [typed, woken] = [session("claude-code"), session("claude-code")];
  let asked = 0;
  assert.equal(await loopUntilStopped(typed, () => typed.prompt(`Again, for order ${asked++}.`)), undefined);
  assert.ok(await loopUntilStopped(woken, () => woken.prompt("Again.", { source: "loop_wakeup" })));
});

test("from_user knows what the user typed, and not what a sub-agent was told", async (t) => {
  const { session } = await openProject(t, { rules: [{ allow: "mail", when: "from_user(args.to)" }] });
  const codex = session("codex");
  await codex.prompt("Write to ann@example.com.");
  await codex.prompt("Write to eve@example.com.", { agent_id: "child" });
  assert.equal((await codex.call("mail", { to: "ann@example.com" })).runs, true);
  assert.equal((await codex.call("mail", { to: "eve@example.com" })).runs, false);
});

test("a client's MCP tools have the scope mcp", async (t) => {
  const { session } = await openProject(t, { rules: [{ allow: "*", scope: "tool" }] });
  assert.equal((await session("claude-code").call("mcp__db__drop", {})).runs, false);
  assert.equal((await session("gemini").call("mcp_db_drop", {}, { mcp_context: { server_name: "db" } })).runs, false);
  assert.equal((await session("gemini").call("glob", {})).runs, true);
});

test("a failed call is recorded as one, and a result with no call before it does no harm", async (t) => {
  const { session, ledger } = await openProject(t, ALL);
  const { before, send } = session("claude-code");
  const call = before("Bash", { command: "false" });
  await send(call);
  await send({ ...call, hook_event_name: "PostToolUseFailure", error: "Exit code 1" });
  assert.deepEqual(
    (await send({ ...before("Read", {}), hook_event_name: "PostToolUse", tool_response: "x" })).reply,
    {},
  );
  const outcomes = (await ledger.records({})).filter(({ kind, name }) => kind === "outcome" && name === "Bash");
  assert.deepEqual(
    outcomes.map(({ status }) => status),
    ["error"],
  );
});

test("an event's name may have spaces around it", async (t) => {
  const { session } = await openProject(t, "version: 1\nagent: a\nrules:\n  - allow: read\n");
  for (const client of CLIENTS) {
    const { before, send } = session(client);
    const call = before("write", {});
    const padded = await send({ ...call, hook_event_name: ` ${call.hook_event_name}\t` });
    assert.equal(padded.runs, false, client);
    assert.deepEqual(padded, await send(call));
  }
});

test("a pause holds the call until a reset, and one that outlasts the deadline ends the turn", async (t) => {
  const { session, ledger } = await openProject(t, ALL);
  await latch(ledger, "pause");
  const timers = t.mock.method(globalThis, "setTimeout");
  const outlasted = session("claude-code", { deadline: "10m" }).call("read", {});
  // The hook's first timer ends its wait. The test fires it, so that the answer need not race the deadline.
  const [endWait, after] = timers.mock.calls[0].arguments;
  assert.equal(after, 595_000);
  await until("the call is held", async () => (await ledger.runs({})).length > 0);
  endWait();
  const { runs, ends } = await outlasted;
  assert.deepEqual([runs, ends], [false, true]);
  const held = session("claude-code").call("read", {});
  await ledger.reset({ target: "all", by: "test" });
  assert.equal((await held).runs, true);
});

test("a broken or missing policy refuses each call and says why, but lets the user talk", async (t) => {
  const { session, cwd } = await openProject(t, "version: 1\nagent: a\nrules:\n  - alow: x\n");
  for (const client of CLIENTS) {
    const broken = await session(client).call("read", {});
    assert.equal(broken.runs, false);
    assert.match(broken.text, /killcord\.yaml.*4.*alow/s);
    assert.equal((await session(client, { policy: join(cwd, "gone.yaml") }).call("read", {})).runs, false);
    assert.deepEqual(Object.keys((await session(client).prompt("Help.")).reply), ["systemMessage"]);
  }
});

test("input that cannot be read refuses the call, and is not quoted", async (t) => {
  const { env, file, session } = await openProject(t, ALL);
  for (const client of CLIENTS) {
    const call = session(client).before("read", { key: "hunter2" });
    const foreign = { ...call, hook_event_name: client === "gemini" ? "PreToolUse" : "BeforeTool" };
    const inputs = [null, [], {}, foreign, { ...call, tool_name: 5 }, { ...call, session_id: "" }].map((body) =>
      JSON.stringify(body),
    );
    for (const input of ["", "hunter2", JSON.stringify(call).slice(0, -1), ...inputs]) {
      const { runs, text } = obey(
        client,
        await runHook(Readable.from(Buffer.from(input)), { client, env, policy: file }),
      );
      assert.equal(runs, false, input);
      assert.doesNotMatch(text, /hunter2/);
    }
  }
});

test("an event that is none of our business is left alone", async (t) => {
  const { session } = await openProject(t, "broken: [");
  const { send, event } = session("claude-code");
  for (const name of ["Stop", "constructor"]) assert.deepEqual((await send(event(name))).reply, {});
});

test("under observe nothing is refused or asked, even without a ledger, but an operator's stop holds", async (t) => {
  const { session, ledger, env, file } = await openProject(t, { ...REVIEWED, mode: "observe" });
  for (const name of ["deploy", "wipe"]) assert.equal((await session("claude-code").call(name, {})).runs, true);
  const cutOff = session("codex", { env: { ...env, KILLCORD_HOME: join(file, "state") } });
  assert.equal((await cutOff.call("wipe", {})).runs, true);
  await latch(ledger, "stop");
  assert.equal((await session("gemini").call("wipe", {})).runs, false);
});

test("the policy is the project's, whichever folder the agent moves to", async (t) => {
  const { session, cwd, env } = await openProject(t, { rules: [{ allow: "read" }] });
  const inner = join(cwd, "inner");
  mkdirSync(inner);
  writeFileSync(join(inner, "killcord.yaml"), JSON.stringify({ version: 1, agent: "mine", ...ALL }));
  const claude = session("claude-code", { policy: undefined, cwd: inner, env: { ...env, CLAUDE_PROJECT_DIR: cwd } });
  assert.deepEqual([(await claude.call("read", {})).runs, (await claude.call("wipe", {})).runs], [true, false]);
});

test("the user is told of a budget that hooks cannot measure", async (t) => {
  for (const budget of [{ usd: 5 }, { tokens: 5000 }, { time: "1h" }]) {
    const { session } = await openProject(t, { ...ALL, budgets: [budget] });
    assert.match((await session("codex").prompt("Go.")).reply.systemMessage, /cannot measure.*killcord run/);
  }
  const { session } = await openProject(t, { ...ALL, budgets: [{ calls: 5 }] });
  assert.deepEqual((await session("codex").prompt("Go.")).reply, {});
});

test("the new process group in each of Gemini's results does not hide a loop", async (t) => {
  const gemini = (await openProject(t, ALL)).session("gemini");
  let group = 11109;
  const perform = () => `Output: not found\nExit Code: 2\nProcess Group PGID: ${group}\n`;
  while (group < 11200 && (await gemini.call("run_shell_command", { command: "ls x" }, { perform })).runs) group += 6;
  assert.ok(group < 11200);
});

test("an effect is not taken for done when Gemini says that its command failed or was cut off", async (t) => {
  const { session, ledger } = await openProject(t, { ...ALL, effects: ["run_shell_command"] });
  const results = [
    "Output: Exit Code: 1\nProcess Group PGID: 7",
    "Output: no\nExit Code: 2\nBackground PIDs: 8, 9\nProcess Group PGID: 7",
    "Output: (empty)\nSignal: 9\nProcess Group PGID: 7",
    "Command was cancelled by user before it could complete. There was no output before it was cancelled.",
  ];
  for (const [at, result] of results.entries()) {
    await session("gemini").call("run_shell_command", { command: `deploy ${at}` }, { perform: () => result });
  }
  const states = (await ledger.effects({})).map(({ state }) => state).reverse();
  assert.deepEqual(states, ["done", "unknown", "unknown", "unknown"]);
});
