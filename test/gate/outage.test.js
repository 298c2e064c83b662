// What is owed to a ledger that was away, and requests that reach it twice.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Unavailable } from "killcord";
import { by, manualClock, policyOf } from "../ledger/contract/world.js";
import { RemoteRun } from "../support/heavy-internals.js";
import { InputError, ledgerOn, openGate, SqliteStore } from "../support/internals.js";
import { until } from "../support/until.js";

const MODEL = { scope: "model", name: "m", estimate: { inputTokens: 100, outputTokens: 800 } };
const USED = { status: "ok", usage: { inputTokens: 100, outputTokens: 50 } };
const away = () => Promise.reject(new Unavailable("It is away."));

/** The gate's `line` to the ledger can have its requests replaced. */
async function open(t, keys) {
  const clock = manualClock();
  const ledger = ledgerOn(new SqliteStore(":memory:", clock));
  t.after(() => ledger.close());
  const line = { ...ledger };
  const gate = await openGate({ policy: policyOf(keys), ledger: line });
  const outcomes = async () => (await ledger.records({})).filter(({ kind }) => kind === "outcome");
  return { clock, ledger, line, gate, outcomes, mend: () => Object.assign(line, ledger) };
}

/** Puts the steady clock ahead, in this process and for this test. */
function skip(t, ms) {
  const now = performance.now.bind(performance);
  t.mock.method(performance, "now", () => now() + ms);
}

test("a run that ends while the ledger is away gives back its reservation and its effect's result later", async (t) => {
  const budgets = [{ tokens: 1000, per: "agent" }];
  const { ledger, line, gate, mend } = await open(t, { budgets, effects: ["send"] });
  const run = await gate.startRun({ door: "test", thread: "t1" });
  const [model, send] = [await run.admit(MODEL), await run.admit({ scope: "tool", name: "send", args: {} })];
  Object.assign(line, { settle: away, pulse: away, endRun: away });
  await run.settle(model.ticket, USED);
  await run.settle(send.ticket, { status: "ok", result: "sent" });
  await run.end("completed");
  assert.equal((await ledger.totals({}))[0].reserved, 900);

  mend();
  await until("the run has ended", async () => (await ledger.runs({}))[0].state === "completed");
  const [{ spent, reserved }] = await ledger.totals({});
  assert.deepEqual({ spent, reserved }, { spent: 150, reserved: 0 });
  assert.equal((await ledger.effects({}))[0].result, "sent");
});

test("a run whose opening was recorded and never answered does not stay open", async (t) => {
  const { ledger, line, gate } = await open(t);
  line.openRun = (opening) => ledger.openRun(opening).then(away);
  await assert.rejects(gate.startRun({ door: "test", id: "joined" }), Unavailable);
  await assert.rejects(gate.startRun({ door: "test" }), Unavailable);
  skip(t, 31_000);
  await until("the run has ended", async () => (await ledger.runs({}))[0].state === "failed");
  assert.equal((await ledger.runs({ id: "joined" }))[0].state, "running");
});

const LOOK = { scope: "tool", name: "look", args: {} };

test("observing sub-agents go on without the ledger, and join their parents in it once it is back", async (t) => {
  t.mock.method(process, "emitWarning", () => {});
  const { ledger, line, gate, mend } = await open(t, { mode: "observe" });
  line.openRun = away;
  const root = await gate.startRun({ door: "test" });
  const parent = await gate.startRun({ door: "test", parent: root });
  const child = await gate.startRun({ door: "test", parent });
  assert.equal((await child.admit(LOOK)).kind, "allow");
  await parent.end("completed");

  mend();
  await Promise.all([child.admit(LOOK), child.admit(LOOK)]);
  assert.deepEqual(
    (await ledger.runs({ target: `run:${root.id}` })).map(({ state, steps }) => `${state} ${steps}`),
    ["running 2", "completed 0", "running 0"],
  );
});

test("an observing sub-agent does not go on without the ledger when its parent enforces, or may", async (t) => {
  const { line, gate } = await open(t);
  const enforcing = await gate.startRun({ door: "test" });
  const observing = await openGate({ policy: policyOf({ mode: "observe" }), ledger: line });
  line.openRun = away;
  for (const parent of [enforcing, enforcing.id]) {
    await assert.rejects(observing.startRun({ door: "test", parent }), Unavailable);
  }
});

test("an observing run goes on when the ledger no longer knows it", async (t) => {
  t.mock.method(process, "emitWarning", () => {});
  const answers = [];
  for (const mode of ["observe", "enforce"]) {
    const { line, gate } = await open(t, { mode });
    const run = await gate.startRun({ door: "test" });
    line.admit = () => Promise.reject(new InputError("There is no such run."));
    answers.push((await run.admit(LOOK)).kind);
  }
  assert.deepEqual(answers, ["allow", "deny"]);
});

test("an outcome counts once, though its first copy arrives after its second", async (t) => {
  const { ledger, line, gate, outcomes } = await open(t);
  const run = await gate.startRun({ door: "test" });
  let first;
  line.settle = (request) => {
    first = request;
    return away();
  };
  await run.settle((await run.admit(MODEL)).ticket, USED);
  await run.end("completed");
  await ledger.settle(first);
  assert.equal((await outcomes()).length, 1);
  assert.equal((await ledger.runs({}))[0].tokens, 150);
});

test("an outcome counts once, though an agent in another process reports it again on a new connection", async (t) => {
  const { gate, outcomes } = await open(t);
  const run = await gate.startRun({ door: "test" });
  const connect = () => new RemoteRun(run, { gate, live: 0 }, { cwd: "/" });
  const [before, action] = [connect(), { scope: "tool", name: "look", args: {} }];
  const { seq } = await before.admit(action, away, 1);
  await before.settle({ ticket: 1, status: "ok" }, away);
  await connect().settle({ ticket: 1, status: "ok", earlier: { seq, action } }, away);
  await run.end("completed");
  assert.equal((await outcomes()).length, 1);
});

test("a late copy of a reset does not undo the next stop when the clock has jumped, and its receipt goes in the end", async (t) => {
  const { clock, ledger } = await open(t);
  const reset = () => ledger.reset({ target: "all", by, receipt: "the reset" });
  let stops = 0;
  const stop = () => ledger.latch({ target: "all", level: "stop", by, receipt: `stop ${++stops}` });
  const heldAfter = async (ms) => {
    skip(t, ms);
    await stop();
    await new Promise(setImmediate);
    await reset();
    return (await ledger.latches({})).length;
  };
  await reset();
  await new Promise(setImmediate);
  clock.advance(48 * 3_600_000);
  assert.equal(await heldAfter(61_000), 1);
  assert.equal(await heldAfter(61_000), 0);
});
