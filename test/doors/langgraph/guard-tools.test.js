import assert from "node:assert/strict";
import { test } from "node:test";
import { RunnableLambda } from "@langchain/core/runnables";
import { tool } from "@langchain/core/tools";
import { convertToOpenAITool } from "@langchain/core/utils/function_calling";
import { Command, MemorySaver } from "@langchain/langgraph";
import { Denied, guard, guardTools, Halted } from "killcord/langgraph";
import { createAgent } from "langchain";
import { z } from "zod";
import { cordFor, on, oneNode, recording, recordsOf, resultsIn, runsOf, says, toolLoop } from "../../support/graphs.js";
import { call, ScriptedModel } from "../../support/scripted-model.js";

const rules = [{ allow: "refund", when: "args.cents <= 500" }];

test("guarded tools refuse, cap and stop in a graph that is not guarded", async (t) => {
  const cord = await cordFor(t, { rules, budgets: [{ tools: "refund", sum: "args.cents", limit: 800, then: "deny" }] });
  const { ran, tools } = recording({ refund: "refunded" });
  const guarded = guardTools(tools, { cord });
  const model = new ScriptedModel([500, 501, 400, 300].map((cents) => call("refund", { cents })));
  const { messages } = await createAgent({ model, tools: guarded }).invoke(says("hi"), on("t"));
  assert.deepEqual(
    ran.map(([, { cents }]) => cents),
    [500, 300],
  );
  assert.deepEqual(
    resultsIn(messages).map(({ status }) => status),
    ["success", "error", "error", "success"],
  );
  await cord.stop("thread:t");
  await assert.rejects(guarded[0].invoke({ cents: 0 }, on("t")), Halted);
  assert.equal(ran.length, 2);
});

test("a guarded tool looks the same to a model, and every way to call it sees its parsed arguments", async () => {
  const ran = [];
  const schema = z.object({ cents: z.number().default(9999) });
  const original = tool((args) => ran.push(args), { name: "refund", description: "Pays back.", schema });
  const [refund] = guardTools([original], { policy: { version: 1, agent: "a", rules }, ledger: "memory" });
  assert.deepEqual(convertToOpenAITool(refund), convertToOpenAITool(original));
  for (const way of [
    () => refund.invoke({}),
    () => refund.call({}),
    () => refund.batch([{}]),
    () => refund.stream({}),
    () => refund.withConfig({}).invoke({}),
  ]) {
    await assert.rejects(way, Denied);
  }
  assert.deepEqual(ran, []);
});

test("a runnable that was made a tool has no way around the gate", async () => {
  let ran = 0;
  const wipe = RunnableLambda.from(() => ++ran).asTool({ name: "wipe", schema: z.object({}) });
  const options = { policy: { version: 1, agent: "a", rules }, ledger: "memory" };
  async function drain(stream) {
    for await (const _ of await stream);
  }
  const calls = (one) => [
    () => one.batch([{}]),
    () => drain(one.stream({})),
    () => drain(one.pipe(String).stream({})),
    () => drain(one.streamEvents({}, { version: "v2" })),
  ];
  const [guarded] = guardTools([wipe], options);
  const copies = [guarded.withConfig({}), guarded.withRetry({ stopAfterAttempt: 1 }), guarded.withListeners({})];
  for (const way of [...calls(guarded), ...copies.map((copy) => () => copy.invoke({}))])
    await assert.rejects(way, Denied);
  for (const way of calls(wipe)) await assert.rejects(guard(oneNode(way), options).invoke(says("hi")), Denied);
  assert.equal(ran, 0);
});

test("inside a run a guarded tool joins it, and is admitted once", async (t) => {
  const cord = await cordFor(t, { rules });
  const { ran, tools } = recording({ refund: "refunded" });
  const guarded = guardTools(tools);
  await guard(toolLoop(new ScriptedModel([call("refund", { cents: 1 })]), guarded), { cord }).invoke(says("hi"));
  await cord.run(() => guarded[0].invoke({ cents: 2 }));
  assert.equal(ran.length, 2);
  assert.equal((await recordsOf(cord, "action")).filter(({ scope }) => scope === "tool").length, 2);
  assert.equal((await runsOf(cord)).length, 2);
});

test("a guarded tool interrupts for a review, and does not trust the resume value", async (t) => {
  const cord = await cordFor(t, { rules: [{ review: "refund" }] });
  const { ran, tools } = recording({ refund: "refunded" });
  const graph = toolLoop(new ScriptedModel([call("refund")]), guardTools(tools, { cord }), {
    checkpointer: new MemorySaver(),
  });
  await graph.invoke(says("hi"), on("t"));
  const held = await graph.invoke(new Command({ resume: true }), on("t"));
  assert.deepEqual(ran, []);
  await cord.approve(held.__interrupt__[0].value.review_ids[0]);
  await graph.invoke(new Command({ resume: true }), on("t"));
  assert.equal(ran.length, 1);
});

test("arguments that do not fit the schema do not use up an effect", async (t) => {
  const cord = await cordFor(t, { rules: [{ allow: "mail" }], effects: [{ tool: "mail", key: "args.to" }] });
  const [mail] = guardTools(
    [tool(() => "sent", { name: "mail", schema: z.object({ to: z.string(), text: z.string() }) })],
    { cord },
  );
  await assert.rejects(mail.invoke({ to: "ana" }, on("t")), /schema/);
  assert.equal(await mail.invoke({ to: "ana", text: "hi" }, on("t")), "sent");
});
