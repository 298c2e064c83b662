import assert from "node:assert/strict";
import { test } from "node:test";
import { createAdapter, Denied, InputError, ReviewPending } from "killcord/adapter";
import { cordFor } from "../support/cord.js";

const start = async (t, policy, options) => {
  const cord = await cordFor(t, policy);
  return { cord, run: await createAdapter("tiny", { cord }).start({}, options) };
};

test("a model call gets the limit that the budget has left, is charged, and has its answer masked", async (t) => {
  const { run, cord } = await start(t, { rules: [{ mask: "*", scope: "model" }], budgets: [{ usd: 0.05 }] });
  const request = { model: "gpt-4o", messages: [{ role: "user", content: "Go." }], maxTokens: 16_000 };
  const send = async ({ maxTokens }) => ({
    text: "Write to ann@example.com.",
    usage: { inputTokens: 0, outputTokens: maxTokens },
  });
  const { text, usage } = await run.complete(() => run.model(request, send));
  assert.equal(text, "Write to [email].");
  assert.ok(usage.outputTokens > 4000 && usage.outputTokens <= 5000, `${usage.outputTokens}`);
  assert.equal((await cord.log()).find(({ usd }) => usd).usd, usage.outputTokens * 10);
});

test("a tool that the framework runs has its result judged, and a repeat of its effect is refused", async (t) => {
  const { run } = await start(t, { rules: [{ allow: "pay" }, { mask: "pay" }], effects: ["pay"] });
  const call = { name: "pay", args: { cents: 1 } };
  assert.equal(await (await run.startTool(call)).finish({ result: "Paid ann@example.com." }), "Paid [email].");
  await assert.rejects(run.startTool(call), (error) => error instanceof Denied && !/ann@example/.test(error.message));
  await run.end();
});

test("a loop is stopped in a run whose model calls the adapter does not see", async (t) => {
  const { run } = await start(t, { rules: [{ allow: "lookup" }] });
  let calls = 0;
  const looping = run.complete(async () => {
    for (; calls < 40; calls++) await run.tool({ name: "lookup", args: { query: "x" } }, () => "Nothing found.");
  });
  await assert.rejects(looping, { name: "Halted", cause: "loop" });
  assert.ok(calls <= 5, `${calls}`);
});

test("a resumable run hands a review back, and ends as paused", async (t) => {
  const { run, cord } = await start(t, { rules: [{ review: "pay" }] }, { thread: "t1", resumable: true });
  await assert.rejects(run.tool({ name: "pay", args: {} }, assert.fail), ReviewPending);
  await run.end();
  assert.equal((await cord.log()).find(({ kind }) => kind === "end").state, "paused");
});

test("a bad name or option is refused at once", () => {
  assert.throws(() => createAdapter("My Framework"), InputError);
  assert.throws(() => createAdapter("tiny", { threads: "t1" }), /Did you mean "thread"/);
});
