import assert from "node:assert/strict";
import { test } from "node:test";
import { execute, openGate, push } from "../support/internals.js";
import { testServer } from "../support/server.js";

const CAP = "rules:\n  - deny: refund\n    id: large\n    when: args.cents > 500\n";

async function runOn(server, keys) {
  const ledger = await server.connect("agent:support");
  const policy = { agent: "support", rules: [{ allow: "*" }], ...keys };
  const run = await (await openGate({ policy, ledger })).startRun({ door: "test" });
  const call = (name, args, result = "ran") =>
    run.perform({ scope: "tool", name, args }, () => result).catch((error) => error);
  return { call, end: () => run.end("completed") };
}

test("an editor checks a draft, tries it, and publishes it without overwriting another's", async (t) => {
  const server = await testServer(t);
  const post = (path, body, who = "operator") => server.ok(who, "POST", path, body);
  const broken = await post("drafts/check", { text: `${CAP}  - alow: x\nbudgets:\n  - usd: many\n` }, "viewer");
  assert.deepEqual(
    broken.errors.map(({ line }) => line),
    [5, 7],
  );
  assert.deepEqual((await post("drafts/check", { text: CAP })).warnings, []);
  const { warnings } = await post("drafts/check", { text: "capture: true\nrules: [{ allow: a }]" });
  assert.match(warnings.join("\n"), /denies every tool call.*\ncapture does nothing/);

  const tried = (text, sample) => post("drafts/sample", { text, name: "cap", sample });
  assert.equal((await tried(CAP, { name: "refund", args: { cents: 900 } })).rule, "cap/large");
  assert.equal((await tried(CAP, { name: "other" })).decision, "allow");
  assert.doesNotMatch(
    (await tried("rules: [{ mask: read }]", { name: "read", result: "ada@example.com" })).result,
    /@/,
  );
  assert.equal(
    (await server.request("operator", "POST", "drafts/sample", { text: "[", sample: { name: "a" } })).status,
    400,
  );

  await post("ledger/publish", { name: "cap", text: CAP, base: 0 });
  await post("ledger/publish", { name: "cap", text: CAP.replace("500", "700"), base: 1 }, "operator:ada");
  const late = await server.request("operator:bob", "POST", "ledger/publish", { name: "cap", text: "{}", base: 1 });
  assert.deepEqual([late.status, /version 2, by ada/.test(late.body.error.message)], [409, true]);
  const { diff } = await server.ok("viewer", "GET", "policies/cap/diff");
  assert.match(
    diff,
    /^--- cap@1\n\+\+\+ cap@2\n@@ -1,4 \+1,4 @@\n[\s\S]*\n- +when: args.cents > 500\n\+ +when: args.cents > 700\n$/,
  );

  const mandate = { name: "cap", mandatory: "all" };
  assert.equal((await server.request("operator", "POST", "ledger/mandate", mandate)).status, 403);
  await post("ledger/mandate", mandate, "admin");
  assert.equal((await server.request("operator", "POST", "ledger/publish", { name: "cap", text: "{}" })).status, 400);
});

test("history shows what a draft would change, and counts apart what was not captured", async (t) => {
  const server = await testServer(t);
  await server.ledger.publish({ name: "cap", text: CAP, by: "ada" });
  await server.ledger.assign({ policies: [{ policy: "cap" }], by: "ada" });
  for (const capture of [true, false]) {
    const { call, end } = await runOn(server, { capture, rules: [{ allow: "*" }, { deny: "wipe" }] });
    for (const cents of [100, 400, 900]) await call("refund", { cents });
    await call("wipe", {});
    await end();
  }
  async function changes(name, text) {
    const { changes, actions, unjudged } = await server.ok("operator", "POST", "drafts/history", { name, text });
    return [actions, unjudged, ...changes.map(({ args, was, now }) => `${args?.cents} ${was} ${now}`)];
  }
  assert.deepEqual(await changes("cap", CAP), [8, 3]);
  assert.deepEqual(await changes("cap", CAP.replace("500", "300")), [8, 3, "400 allow deny"]);
  assert.deepEqual(await changes("cap", "{}"), [8, 0, "900 deny allow", "undefined deny allow"]);
  assert.deepEqual(await changes("another", "{}"), [8, 0]);
});

test("history says what would happen live, or why the record cannot tell", async (t) => {
  const CARD = "4111 1111 1111 1111";
  const [MASK, RANGE] = ["{ mask: pay }", "{ deny: pay, when: args.cents > 5 }"];
  const cases = [
    // The agent's capture, the call's arguments, the draft's rule, and the change or the reason.
    [true, {}, RANGE, "allow deny"],
    [["args.cents"], { to: "a" }, RANGE, "allow deny"],
    [["args.cents"], { cents: 1, to: "a" }, RANGE, ""],
    [["args.to"], { cents: 9, to: "a" }, RANGE, /reads args.cents, which the agent's policy did not capture/],
    [["args.to"], { card: CARD, to: "a" }, "{ deny: pay, when: pii(args) }", /reads args, which .* did not capture/],
    [true, { cents: 9, password: "x" }, RANGE, "allow deny"],
    [true, { password: "x" }, `{ deny: pay, when: 'args.password == "x"' }`, /with its secrets taken out/],
    [true, { text: "a ".repeat(50_000) }, "{ deny: pay, when: pii(args) }", /too long to be captured whole/],
    [true, { to: "a" }, "{ deny: pay, when: '!from_user(args.to)' }", /uses from_user\(\)/],
    [true, {}, "{ deny: pay, code: '({ args }) => args.a.b', timeout: 20s }", "allow deny"],
    [true, {}, "{ allow: pay, predicate: funded@1 }", /has a predicate that failed in this test/],
    [true, {}, MASK, "result allow mask"],
    [["args"], {}, MASK, /reads result, which the agent's policy did not capture/],
    [["result"], {}, "{ deny: pay, when: pii(result) }", "result allow deny"],
    [false, {}, "{ mask: other }", ""],
  ];
  const server = await testServer(t);
  async function tried(text, name = "p") {
    const { changes, reasons } = await server.ok("operator", "POST", "drafts/history", { name, text, runs: 1 });
    const said = changes.map(({ on = "", was, now }) => `${on} ${was} ${now}`.trim());
    return [...said, ...reasons.map(({ reason }) => reason)].join("\n");
  }
  async function record(capture, args) {
    const { call, end } = await runOn(server, { capture });
    await call("pay", args, `Paid with ${CARD}.`);
    await end();
  }
  for (const [capture, args, rule, expected] of cases) {
    await record(capture, args);
    assert[typeof expected === "string" ? "equal" : "match"](await tried(`rules: [${rule}]`), expected, rule);
  }

  await server.ledger.publish({ name: "p", text: `rules: [${MASK}]`, by: "ada" });
  await server.ledger.assign({ policies: [{ policy: "p" }], by: "ada" });
  await record(true, {});
  const outcomes = [await tried(`rules: [${MASK}]`), await tried("{}"), await tried("{}", "another")];
  assert.deepEqual(outcomes, ["", "result mask allow", ""]);
});

test("a killcord too old for a published policy refuses what the policy covers, and nothing else", async (t) => {
  const server = await testServer(t);
  await server.ledger.publish({ name: "new", text: CAP, by: "ada" });
  const newer = `${CAP}    invented_later: true\n`;
  await server.store.transact("operator", () => execute("UPDATE policy_versions SET text = ?", newer));
  await server.ledger.assign({ policies: [{ policy: "new", names: ["refund"] }], by: "ada" });
  const { call, end } = await runOn(server);
  const refused = await call("refund", { cents: 1 });
  assert.deepEqual([refused.name, /Upgrade killcord/.test(refused.message)], ["Unavailable", true]);
  assert.equal(await call("look", {}), "ran");
  await end();
});

test("a push says which agents it shuts out, and whom a mandatory policy has left", async (t) => {
  const server = await testServer(t);
  const predicates = { funded: { version: 1, check: () => true } };
  for (const [agent, door] of Object.entries({ shop: "test", coder: "hooks" })) {
    const gate = await openGate({ policy: { agent }, ledger: await server.connect(`agent:${agent}`) });
    await (await gate.startRun({ door, predicates: agent === "shop" ? predicates : undefined })).end("completed");
  }
  const ledger = await server.connect("admin");
  const warnings = async (text, more) => (await push(ledger, { name: "p", text, by: "ada", ...more })).warnings;
  const text = "rules: [{ allow: pay, id: a, predicate: funded@1 }, { mask: read, id: b }]";
  assert.deepEqual(await warnings(text, { point: { agent: "shop" } }), []);
  assert.deepEqual(await warnings(`mode: observe\n${text}`, { point: {} }), []);
  assert.deepEqual(await warnings(text.replace("@1", "@2"), { mandatory: true, point: {} }), [
    "The rule p/a now refuses all that it covers for coder, shop: the predicate funded@2 has not been declared there.",
    "The rule p/b now refuses all that it covers for coder: hooks cannot hold a result back.",
  ]);
  assert.deepEqual(await warnings("{}", { mandatory: true, point: { agent: "shop" } }), [
    "It was mandatory for all, and is now for agent:shop alone.",
  ]);
});

test("history does not call a rule on prompts harmless", async (t) => {
  const server = await testServer(t);
  const gate = await openGate({ policy: { agent: "a", capture: true }, ledger: await server.connect("agent:a") });
  const run = await gate.startRun({ door: "test" });
  await run.perform({ scope: "model", name: "m", args: { messages: ["ann@corp.test"] } }, () => "Hello");
  await run.end("completed");
  const text = 'rules: [{ deny: "*", scope: model, when: pii(args) }]';
  const { actions, unjudged } = await server.ok("operator", "POST", "drafts/history", { name: "p", text });
  assert.deepEqual([actions, unjudged], [1, 1]);
});
