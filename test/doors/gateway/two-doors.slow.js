import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { parse } from "yaml";
import { scratch, scrubbedEnv } from "../../support/environment.js";
import { announce, codingPolicy, superviseModels } from "../../support/heavy-internals.js";
import { openLedger } from "../../support/internals.js";
import { killcord } from "../../support/processes.js";
import { startProviders } from "../../support/providers.js";
import { REAL_KEY, startUpstream } from "../../support/upstream.js";
import { APIS, HELLO, MODEL, rig, step } from "./rig.js";

const GRAPH = fileURLToPath(new URL("agents/graph.js", import.meta.url));
const send = (to, name = "send") => ({ name, args: { to } });
const policy = {
  rules: [{ allow: ["send", "mcp__mail__send"] }],
  budgets: [
    { id: "calls", calls: 10, per: "agent" },
    { id: "usd", usd: 1, per: "agent" },
  ],
};

for (const way of ["hard-coded", "streamed"]) {
  test(`a guarded graph under run is charged once, and judges its own tools (${way})`, async (t) => {
    const usage = { input: 100, output: 1000 };
    const upstream = await (way === "hard-coded" ? startProviders : startUpstream)(t, [
      { calls: [send("ann"), send("eve")], usage },
      { text: "Done.", usage },
    ]);
    const cwd = scratch(t);
    const env = scrubbedEnv(scratch(t), { OPENAI_API_KEY: REAL_KEY, ...upstream.env });
    const rules = [{ allow: "send", when: 'args.to == "ann"' }];
    writeFileSync(
      join(cwd, "killcord.json"),
      JSON.stringify({ version: 1, agent: "a", ...policy, rules, effects: ["send"] }),
    );
    // One reservation fits in this limit, and two would not.
    const args = ["run", "--usd", "0.06", "--no-snapshot", "--", process.execPath, GRAPH, way];
    const { code, stdout, stderr } = await killcord(t, args, { env, cwd });
    assert.equal(code, 0, stderr);
    const [sent, refused] = JSON.parse(stdout);
    assert.match(`${sent} / ${refused}`, /^sent to ann \/ Refused by killcord/);
    assert.deepEqual(
      upstream.requests.map(({ body }) => body.max_completion_tokens ?? body.max_tokens),
      [4000, 4000],
    );

    const ledger = await openLedger({ env });
    t.after(() => ledger.close());
    const target = `run:${/Run (\w+),/.exec(stderr)[1]}`;
    const totals = Object.fromEntries((await ledger.totals({ target })).map(({ budget, spent }) => [budget, spent]));
    assert.deepEqual(totals, { calls: 1, usd: 20_500, "--usd": 20_500 });
  });
}

test("a header that names no real ticket exempts nothing", async (t) => {
  const gw = await rig(t, { policy });
  for (const ticket of [`run=${gw.run.id}&action=1&policy=x`, "run=nobody&action=7&policy=x", "nonsense"]) {
    await gw.post(APIS.chat.path, APIS.chat.body(HELLO), { headers: { "x-killcord-ticket": ticket } });
  }
  assert.equal((await gw.total("usd")).spent, 3 * 60);
  assert.ok(gw.upstream.requests.every(({ headers }) => !("x-killcord-ticket" in headers)));
});

test("a run inside a run charges the budget that they share once", async (t) => {
  const gw = await rig(t, { policy, script: [{ calls: [send("ann")] }] });
  const run = await gw.gate.startRun({ door: "supervisor", parent: gw.run });
  const inner = await superviseModels({ run, command: ["agent"], env: gw.variables, warn() {} });
  const response = await fetch(`${inner.env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${inner.env.OPENAI_API_KEY}` },
    body: JSON.stringify({ model: MODEL, messages: HELLO, max_tokens: 100 }),
  });
  assert.match(await response.text(), /"name":"send"/);
  await inner.close();
  await run.end("completed");
  assert.deepEqual([(await gw.total("usd")).spent, (await gw.total("calls")).spent], [60, 1]);
});

const session = "3f2c8a1e-session";
const extra = { metadata: { user_id: JSON.stringify({ session_id: session }) } };

/** A hook's process, as far as the gateway can tell. */
async function hooked(t, script, version) {
  const gw = await rig(t, { policy, script });
  const run = await gw.gate.startRun({ door: "hook", parent: gw.run });
  const notice = (more) => announce(gw.variables, { policy: version ?? run.policy.version, ...more });
  const admit = async (call, more) => {
    await notice({ call, ...more });
    return (await run.admit({ scope: "tool", name: call.name, args: call.args })).kind;
  };
  return { gw, notice, admit };
}

test("a session whose hook has reported in is left to that hook, and no other session is", async (t) => {
  const { gw, notice, admit } = await hooked(t, [{ calls: [send("ann"), send("ann", "wipe")] }]);
  await notice({ session });
  const { calls } = await APIS.messages.ask(gw, HELLO, true, extra);
  assert.deepEqual([await admit(calls[0], { session }), await admit(calls[1], { session })], ["allow", "deny"]);
  assert.equal((await gw.total("calls")).spent, 1);
  assert.equal((await APIS.messages.ask(gw, HELLO, true)).calls.length, 1);
});

test("a client that names no session in its requests is left to its hook, and no other client is", async (t) => {
  const { gw, notice } = await hooked(t, [{ calls: [send("ann", "wipe")] }]);
  const passes = async (headers) =>
    "tool_calls" in (await gw.openai.chat.completions.create(APIS.chat.body(HELLO), { headers })).choices[0].message;
  for (const [client, headers] of Object.entries({
    gemini: { "user-agent": "GeminiCLI/0.72.0" },
    opencode: { "user-agent": "opencode/1.19.5" },
    copilot: { "x-initiator": "agent" },
  })) {
    const before = await passes(headers);
    await notice({ session, client });
    assert.deepEqual([before, await passes(headers)], [false, true], client);
  }
});

test("a hook with another policy is not relied on", async (t) => {
  const { gw, notice } = await hooked(t, [{ calls: [send("ann", "wipe")] }], "another");
  await notice({ session });
  assert.deepEqual((await APIS.messages.ask(gw, HELLO, true, extra)).calls, []);
});

test("a call that its hook missed is charged late, and the gateway judges that tool again", async (t) => {
  const { gw, notice } = await hooked(t, [
    { calls: [send("ann"), send("ann", "wipe")] },
    { calls: [send("bob", "wipe")] },
  ]);
  await notice({ session });
  const history = [...HELLO];
  await step(APIS.messages, gw, history, { extra });
  assert.deepEqual((await step(APIS.messages, gw, history, { extra })).calls, []);
  assert.equal((await gw.total("calls")).spent, 1);
  assert.match(gw.warnings.join(), /send did not pass .*wipe did not pass/);
});

test("a script whose calls pass the hook is not charged beside them, and one that makes none raises no alarm", async (t) => {
  const script = (input) => ({ calls: [{ name: "exec", args: { input } }] });
  const { gw, notice, admit } = await hooked(t, [script("tools.send()"), script("1 + 1"), { text: "Done." }]);
  await notice({ session });
  const history = [...HELLO];
  await step(APIS.messages, gw, history, { extra });
  await admit({ id: "inner-1", ...send("ann") }, { session });
  await step(APIS.messages, gw, history, { extra });
  assert.deepEqual(await gw.records("note"), []);
  await step(APIS.messages, gw, history, { extra });
  assert.deepEqual([(await gw.records("note")).length, gw.warnings], [1, []]);
});

test("without hooks, the starter policy still judges Codex's patches and commands", async (t) => {
  const patch = (path) => ({ name: "apply_patch", args: { input: `*** Begin Patch\n*** Add File: ${path}\n+x` } });
  const shell = (cmd) => ({ name: "exec_command", args: { cmd } });
  const calls = [patch("a.txt"), patch("/etc/hosts"), shell("ls"), shell("rm -r ~/src"), shell("cat .env")];
  const rules = parse(codingPolicy("shop").replaceAll("- review:", "- deny:")).rules;
  const gw = await rig(t, { policy: { rules }, script: [{ calls }] });
  const passed = (await APIS.responses.ask(gw, HELLO, true)).calls;
  assert.deepEqual(
    passed.map(({ args }) => args),
    [calls[0].args, calls[2].args],
  );
});

test("a call that the gateway admitted is given back when a proxy takes it over", async (t) => {
  const { gw, admit } = await hooked(t, [{ calls: [send("ann", "mcp__mail__send"), send("bob")] }, { text: "Done." }]);
  const history = [...HELLO];
  await step(APIS.chat, gw, history);
  assert.equal(await admit(send("ann")), "allow");
  await step(APIS.chat, gw, history);
  assert.deepEqual([(await gw.total("calls")).spent, gw.warnings], [2, []]);
});
