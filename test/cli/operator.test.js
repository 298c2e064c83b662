import assert from "node:assert/strict";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { DatabaseSync } from "@photostructure/sqlite";
import { Halted } from "killcord";
import { ground } from "../supervisor/ground.js";
import { CLI, killcord, startNode } from "../support/processes.js";
import { until } from "../support/until.js";
import { policyOf, tryTool, workplace } from "../support/workplace.js";

test("reset all brings back all but an agent with a stop of its own, and says so", async (t) => {
  const place = workplace(t);
  const [support, billing] = [await place.open(), await place.open({ agent: "billing" })];
  assert.match(await place.ok("stop", "all", "--dry-run"), /Would stop all/);
  assert.equal(await tryTool(support, {}, "search"), "ran");
  await support.stop("all");
  await support.stop("agent:billing");

  const unasked = await place.cli("reset", "all");
  assert.equal(unasked.code, 2);
  assert.match(unasked.stderr, /--yes/);
  assert.ok((await tryTool(support, {}, "search")) instanceof Halted);

  assert.match(await place.ok("reset", "all", "--yes"), /Still blocked by:\n.*killcord reset agent:billing/);
  assert.equal(await tryTool(support, {}, "search"), "ran");
  assert.ok((await tryTool(billing, {}, "search")) instanceof Halted);
});

test("at a terminal, a reset goes ahead only on a yes", async (t) => {
  const place = workplace(t);
  const cord = await place.open();
  await cord.stop("all");
  place.write("terminal.cjs", "process.stdin.isTTY = true;");
  const answer = async (input) => {
    const args = ["--require", "./terminal.cjs", CLI, "reset", "all"];
    const { code } = await startNode(t, args, { env: place.env, cwd: place.folder, input }).done;
    return [code, (await cord.status()).latches.length];
  };
  assert.deepEqual(await answer(""), [1, 1]);
  assert.deepEqual(await answer("y\n"), [0, 0]);
});

test("an ambiguous target exits 2 and stops nothing, and an unheard-of one is warned of", async (t) => {
  const place = workplace(t);
  const cord = await place.open();
  await tryTool(cord, { thread: "support" }, "search");
  assert.equal((await place.cli("stop", "support")).code, 2);
  assert.deepEqual((await cord.status()).latches, []);
  assert.match((await place.cli("pause", "agent:suport")).stderr, /never seen/);
});

test("inside a supervised run, the commands that loosen refuse", async (t) => {
  const place = workplace(t);
  const cord = await place.open();
  await cord.stop("all");
  const env = { ...place.env, KILLCORD_RUN: "outer" };
  for (const line of [
    "reset all --yes",
    "grant support",
    "topup b 1",
    "approve a",
    "resolve e --ran",
    "init --force",
  ]) {
    const { code, stderr } = await killcord(t, line.split(" "), { env, cwd: place.folder });
    assert.equal(code, 2);
    assert.match(stderr, /inside a supervised run/);
  }
  assert.equal((await cord.status()).latches.length, 1);
});

test("revoke and grant take a tool away and give it back", async (t) => {
  const place = workplace(t);
  const cord = await place.open();
  await place.ok("revoke", "support");
  assert.match(
    await place.ok("grant", "support", "search", "--expires", "2h"),
    /Still blocked by:\n +revoked +\* for support/,
  );
  assert.equal(await tryTool(cord, {}, "search"), "ran");
  assert.equal((await tryTool(cord, {}, "refund")).cause, "grant");
});

test("a top-up is read in its budget's unit, and a bad one changes nothing", async (t) => {
  const budgets = [{ id: "spend", usd: 1, per: "agent" }];
  const cord = await workplace(t).open({ budgets, prices: { m: { input: 1, output: 1 } } });
  await cord.run((run) => run.model("m", { inputTokens: 10, outputTokens: 10 }, () => {}));
  for (const amount of [-1, 0, Number.NaN, "", "lots", "1e99"])
    await assert.rejects(cord.topup("spend", amount), /above zero/);
  await assert.rejects(cord.topup("spned", 1), /Did you mean spend/);
  assert.equal((await cord.topup("spend", "$0.50")).total.limit, 1_500_000);
});

test("approve --args runs an editable call with those arguments, and --by names who decided", async (t) => {
  const place = workplace(t);
  const cord = await place.open({ rules: [{ review: "pay" }] });
  const paid = cord.run({ labels: { customer: "acme" } }, (run) =>
    run.tool("pay", { cents: 600 }, (_signal, args) => [args, ...run.notes()], { editable: true }),
  );
  const { id } = await until("a review is open", async () => (await cord.reviews())[0]);
  const { code, stderr } = await place.cli("approve", id, "--args", "{cents: 5}");
  assert.deepEqual([code, /--args is not valid JSON/.test(stderr)], [2, true]);
  const shown = await place.ok("approve", id, "--args", '{"cents": 5}', "--by", "Maria");
  assert.match(shown, /labels +customer=acme.*by Maria, through .*edited +\{\s+"cents": 5/s);
  const [args, note] = await paid;
  assert.deepEqual(args, { cents: 5 });
  assert.match(note, /edited arguments: \{"cents":5\}/);
});

test("a reviewer sees the whole action, and no name, reason or argument can drive the terminal", async (t) => {
  const place = workplace(t);
  const cord = await place.open({ rules: [{ review: "*" }], capture: true, effects: ["*"] });
  const trick = "\x1b[2K\r\u202e\x9b\nallow";
  const args = { to: `ann${trick}`, body: `${"x".repeat(5000)} the end` };
  const outcome = tryTool(cord, { thread: `t${trick}` }, `pay${trick}`, args);
  const { id } = await until("a review is open", async () => (await cord.reviews())[0]);
  assert.deepEqual((await place.ok("reviews", "--json"))[0].args, args);
  assert.equal((await place.cli("approve", "")).code, 2);

  const shown = [await place.ok("reviews"), await place.ok("status"), await place.ok("approve", id.slice(0, 6))];
  for (const text of [shown[0], shown[2]]) assert.ok(text.includes(args.body));
  assert.equal(await outcome, "ran");
  const stop = await place.cli("stop", "last", "--reason", trick);
  shown.push(stop.stdout, stop.stderr, await place.ok("log"), await place.ok("effects"));
  for (const text of shown) {
    assert.doesNotMatch(text, /[^\n -~]|^allow/m);
    assert.match(text, /\\u001b|\\x1b/);
  }
  assert.equal((await place.cli("reject", id)).code, 2);
});

test("the log filters by target, tool, refusal and time, and shows an operator's acts", async (t) => {
  const place = workplace(t);
  const cord = await place.open({ rules: [{ allow: "search" }] });
  await tryTool(cord, { thread: "t1" }, "search", { secret: "hunter2" });
  await tryTool(cord, { thread: "t2" }, "refund");
  await cord.stop("t2", { reason: "looks wrong" });
  const actions = (entries) => entries.filter(({ kind }) => kind === "action").map(({ name }) => name);
  assert.deepEqual(actions(await place.ok("log", "--refused", "--since", "1h", "--json")), ["refund"]);
  assert.deepEqual(actions(await cord.log(undefined, { tool: "search" })), ["search"]);
  assert.deepEqual(await cord.log("all", { since: "2999-01-01" }), []);
  assert.deepEqual(
    (await cord.log("t1")).map(({ kind }) => kind),
    ["start", "action", "outcome", "end"],
  );
  assert.deepEqual(
    (await cord.log("t1", { limit: 2 })).map(({ kind }) => kind),
    ["outcome", "end"],
  );
  const text = await place.ok("log");
  assert.match(text, /allow +tool search\n[\s\S]*deny +tool refund[\s\S]*stop +thread:t2 +by \S+ +looks wrong\n$/);
  assert.doesNotMatch(text, /hunter2/);
  for (const entry of await place.ok("status", "--json")) assert.ok(entry.id && entry.kind);
});

test("log --follow prints each new entry once, and ends quietly when its reader goes", async (t) => {
  const place = workplace(t);
  const cord = await place.open();
  await tryTool(cord, {}, "first");
  const follower = startNode(t, [CLI, "log", "--follow", "--json"], { env: place.env });
  await until("the past is printed", () => follower.output.stdout.includes("first"));
  await tryTool(cord, {}, "second");
  await until("the new run is printed", () => follower.output.stdout.match(/"completed".*\n/g)?.length === 2);
  const ids = follower.output.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).id);
  assert.deepEqual(
    ids,
    (await cord.log()).map(({ id }) => id),
  );
  follower.child.stdout.destroy();
  await tryTool(cord, {}, "third");
  const { code, stderr } = await follower.done;
  assert.deepEqual([code, stderr], [0, ""]);
});

test("log --verify exits 1 once a record has been edited", async (t) => {
  const place = workplace(t);
  const cord = await place.open();
  await tryTool(cord, {}, "refund");
  await cord.close();
  assert.match(await place.ok("log", "--verify"), /^Intact: checked 4 records of 1 run/);
  const home = place.env.KILLCORD_HOME;
  const database = new DatabaseSync(
    join(
      home,
      readdirSync(home).find((name) => /\.(db|sqlite)$/.test(name)),
    ),
  );
  database.exec("UPDATE records SET body = replace(body, 'refund', 'search')");
  database.close();
  assert.equal((await place.cli("log", "--verify")).code, 1);
});

test("kill all and reset all do not reach every agent when --agent names one", async (t) => {
  const place = ground(t);
  const healthy = place.run(["--agent", "support"], "for i in $(seq 1200); do [ -e done ] && exit; sleep 0.05; done");
  await healthy.id();
  const ledger = await place.ledger();
  const killed = await place.cli("kill", "all", "--agent", "billing", "--grace", "0");
  writeFileSync(join(place.cwd, "done"), "");
  assert.equal((await healthy.done).code, 0);
  assert.equal(killed.code, 2);
  assert.match(killed.stderr, /make the target agent:billing/);

  await ledger.latch({ target: "all", level: "stop", by: "ada" });
  assert.equal((await place.cli("reset", "all", "--agent", "billing", "--yes")).code, 2);
  assert.equal((await ledger.latches({})).length, 1);
});

test("policy check lists the rules and budgets, and prints no alert's address or secret", async (t) => {
  const place = workplace(t);
  const rules = [{ id: "funded", allow: "pay", when: "args.cents > 0", predicate: "has_funds@2" }];
  const alerts = [{ url: "http://127.0.0.1:9/hook/private-path", secret: "private-secret" }];
  place.write("killcord.json", policyOf({ rules, budgets: [{ id: "few", calls: 3 }], alerts }));
  const [text, json] = await Promise.all([place.ok("policy", "check"), place.ok("policy", "check", "--json")]);
  assert.match(text, /funded +allow pay +args.cents > 0 and has_funds@2\n[\s\S]*few +3 calls per thread +stop/);
  assert.deepEqual(Object.keys(json), ["path", "version", "agent", "mode", "rules", "budgets", "effects", "warnings"]);
  assert.doesNotMatch(text + JSON.stringify(json), /private-/);
});
