import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import * as exported from "killcord";
import { until } from "../support/until.js";
import { memoryCord, tryTool, workplace } from "../support/workplace.js";

const { Denied, Halted, Killcord } = exported;

test("the package exports the cord and its four errors", () => {
  assert.deepEqual(Object.keys(exported), ["Denied", "Halted", "Killcord", "NotRun", "Unavailable"]);
});

test("a mistyped option is an error that suggests the right one", async (t) => {
  const cord = await memoryCord(t);
  await assert.rejects(cord.run({ threadId: "t1" }, assert.fail), /threadId.*thread/);
  await assert.rejects(cord.stop("all", { dryrun: true }), /Did you mean "dryRun"/);
  await assert.rejects(cord.grant("support", [], { expires: 60 }), /needs a duration/);
  await assert.rejects(Killcord.open({ ledger: "ledger.db" }), /KILLCORD_HOME/);
  await assert.rejects(Killcord.open("killcord.yaml"), /as an object/);
  assert.throws(() => cord.on("stopped", () => {}), /no event "stopped"/);
  assert.equal(await tryTool(cord, {}, "search"), "ran");
});

test("an option of the wrong type is an error, where it would quietly do something else", async (t) => {
  const cord = await memoryCord(t);
  await assert.rejects(cord.stop("all", { dryRun: "false" }), /dryRun must be true or false/);
  await assert.rejects(cord.rollback("last", { force: "false" }), /force must be true or false/);
  await assert.rejects(cord.grant("support", { expires: "1h" }), /options third/);
  await assert.rejects(cord.run({ thread: Promise.resolve("t1") }, assert.fail), /conversation's id/);
  await assert.rejects(cord.run({ labels: Promise.resolve({}) }, assert.fail), /labels must be an object/);
  assert.equal(await cord.run({ thread: 7 }, (run) => run.thread), "7");
});

test("a stop holds though its reason is an error", async (t) => {
  const cord = await memoryCord(t);
  await cord.stop("all", { reason: new Error("fraud") });
  await assert.rejects(cord.run(assert.fail), { name: "Halted", reason: "fraud" });
});

test("a run ends as completed, blocked or failed", async (t) => {
  const cord = await memoryCord(t, { rules: [{ allow: "search" }] });
  await tryTool(cord, {}, "search");
  await tryTool(cord, {}, "other");
  await assert.rejects(
    cord.run(() => JSON.parse("{")),
    SyntaxError,
  );
  assert.deepEqual(
    (await cord.status()).recent.map(({ state }) => state),
    ["failed", "blocked", "completed"],
  );
  assert.match(JSON.stringify(await cord.report("last")), /"failed"/);
});

test("a run that is kept past its end admits nothing", async (t) => {
  const cord = await memoryCord(t);
  const kept = await cord.run((run) => run);
  let ran = 0;
  await assert.rejects(
    kept.tool("search", {}, () => ran++),
    Denied,
  );
  assert.equal(ran, 0);
});

test("memory ledgers share nothing, so a test suite can reuse one thread id", async (t) => {
  for (const _ of [1, 2]) {
    const cord = await memoryCord(t, { budgets: [{ calls: 1 }] });
    assert.equal(await tryTool(cord, { thread: "t1" }, "search"), "ran");
    assert.ok((await tryTool(cord, { thread: "t1" }, "search")) instanceof Halted);
  }
});

test("a run's labels lie over the cord's, and one customer's cap and top-up touch no other's", async (t) => {
  const budgets = [{ id: "each", calls: 1, per: "agent", by: "labels.customer" }];
  const cord = await memoryCord(t, { budgets }, { labels: { customer: "ann" } });
  const bob = { labels: { customer: "bob" } };
  assert.deepEqual([await tryTool(cord, {}, "a"), await tryTool(cord, bob, "a")], ["ran", "ran"]);
  await assert.rejects(cord.topup("each", 1), /more than one total[\s\S]*--by (ann|bob)/);
  await cord.topup("each", 1, { by: "bob" });
  assert.ok((await tryTool(cord, {}, "a")) instanceof Denied);
  assert.equal(await tryTool(cord, bob, "a"), "ran");
});

test("a model call is charged what it reports, its estimate if it reports nothing, and nothing if it fails", async (t) => {
  const cord = await memoryCord(t, { budgets: [{ tokens: 1000 }] });
  const estimate = { inputTokens: 100, outputTokens: 100 };
  const spent = async () => (await cord.status()).budgets[0].spent;
  await cord.run({ thread: "t1" }, async (run) => {
    await run.model("m", estimate, ({ used }) => used({ inputTokens: 90, outputTokens: 10 }));
    await run.model("m", estimate, () => {});
    await assert.rejects(
      run.model("m", estimate, () => Promise.reject(new Error("overloaded"))),
      /overloaded/,
    );
    for (const inputTokens of [-1, Number.NaN, "5", undefined]) {
      await assert.rejects(run.model("m", { inputTokens, outputTokens: 1 }, assert.fail), /needs an estimate/);
    }
  });
  assert.equal(await spent(), 300);
  const large = { inputTokens: 100, outputTokens: 4000, leastOutputTokens: 10 };
  const granted = await cord.run({ thread: "t1" }, (run) => run.model("m", large, (call) => call.outputTokens));
  assert.ok(granted > 590 && granted <= 600, String(granted));
});

test("a warning reaches the model's notes, and the listeners by the time the run settles", async (t) => {
  const cord = await memoryCord(t, { budgets: [{ id: "few", calls: 2, warn: 0.5 }] });
  const heard = [];
  for (const type of ["warn", "stop"]) cord.on(type, (event) => heard.push([event.type, event.rule]));
  cord.on("stop", assert.fail)();
  const notes = [];
  const job = cord.run(async (run) => {
    for (let page = 0; ; page++) {
      await run.tool("search", { page }, () => page);
      notes.push(...run.notes());
    }
  });
  await assert.rejects(job, Halted);
  assert.deepEqual(heard, [
    ["warn", "few"],
    ["stop", "few"],
  ]);
  assert.match(notes[0], /few/);
});

test("a listener that throws harms neither the run nor the other listeners", async (t) => {
  const cord = await memoryCord(t);
  let heard = 0;
  cord.on("pause", () => Promise.reject(new Error("pager is down")));
  cord.on("pause", () => heard++);
  const warned = once(process, "warning");
  await cord.pause("thread:t1");
  assert.equal(heard, 1);
  assert.match((await warned)[0].message, /pager is down/);
});

test("a cord hears of its own agent and of all, from other processes, and not of the past", async (t) => {
  const place = workplace(t);
  await (await place.open()).stop("thread:before");
  const cord = await place.open();
  const heard = [];
  cord.on("stop", ({ target }) => heard.push(target));
  await place.ok("stop", "agent:billing");
  await place.ok("stop", "all");
  await until("the stop is heard", () => heard.length > 0);
  assert.deepEqual(heard, ["all"]);
});

test("a listener can decide a review, and a rejection's note reaches the caller", async (t) => {
  const cord = await memoryCord(t, { rules: [{ review: "refund" }] });
  cord.on("review", async ({ review: id }) => {
    const { args } = (await cord.reviews()).find((review) => review.id === id);
    await (args.cents < 1000 ? cord.approve(id) : cord.reject(id, { note: "Offer a voucher." }));
  });
  assert.equal(await tryTool(cord, {}, "refund", { cents: 600 }), "ran");
  assert.match((await tryTool(cord, {}, "refund", { cents: 6000 })).message, /Offer a voucher\./);
});

test("a revoked tool comes back with a grant, until the grant expires", async (t) => {
  const cord = await memoryCord(t, { loops: "off" });
  await cord.revoke("support", "refund");
  assert.equal((await tryTool(cord, {}, "refund")).cause, "grant");
  assert.equal(await tryTool(cord, {}, "search"), "ran");
  await cord.grant("agent:support", ["refund"], { expires: "1h" });
  assert.equal(await tryTool(cord, {}, "refund"), "ran");
  await cord.grant("support", ["refund"], { expires: "10ms" });
  await until("the grant expires", async () => (await tryTool(cord, {}, "refund")).cause === "grant");
  await assert.rejects(cord.revoke("all"), /one agent/);
});

test("inside a supervised run the API tightens and does not loosen", async (t) => {
  const cord = await workplace(t).open();
  process.env.KILLCORD_RUN = "outer";
  t.after(() => delete process.env.KILLCORD_RUN);
  await cord.stop("all");
  const acts = [
    cord.reset("all"),
    cord.grant("a"),
    cord.topup("b", 1),
    cord.approve("c"),
    cord.rollback("last"),
    cord.kill("all", { rollback: true }),
    cord.resolve("d", { ran: true }),
  ];
  for (const { reason } of await Promise.allSettled(acts)) assert.match(reason.message, /inside a supervised run/);
  assert.equal((await cord.status()).latches.length, 1);
});

test("the API watches a process, shows it in the status, and kills it, which a memory cord cannot", async (t) => {
  const place = workplace(t);
  const agent = place.script("agent.js", `console.log("up"); setTimeout(() => {}, 60000);`);
  await until("the agent is up", () => agent.output.stdout);
  const cord = await place.open();
  await cord.watch(agent.child.pid, { cwd: place.folder, snapshot: false });
  const [run] = (await cord.status()).runs;
  assert.equal(run.pid, agent.child.pid);
  assert.ok(run.memory > 1e6);
  assert.match(await place.ok("status"), new RegExp(`PID +MEMORY[\\s\\S]* ${run.pid} `));
  const ofATest = await memoryCord(t);
  assert.deepEqual((await ofATest.kill("all", { grace: "0s" })).trees, []);
  await cord.kill(agent.child.pid, { grace: "0s" });
  assert.equal((await agent.done).signal, "SIGKILL");
});
