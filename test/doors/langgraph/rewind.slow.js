import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { guard, Halted, rewind } from "killcord/langgraph";
import { createAgent } from "langchain";
import { scratch } from "../../support/environment.js";
import { guardedLoop, never, on, oneNode, recording, says, toolLoop } from "../../support/graphs.js";
import { loadGraph, safeWhen, toolNamesOf } from "../../support/heavy-internals.js";
import { call, ScriptedModel } from "../../support/scripted-model.js";
import { until } from "../../support/until.js";

const policy = { rules: [{ allow: "*" }], effects: ["mail"] };
const mail = (text) => call("mail", { text });
const ofLength = (length) => ({ safe: ({ messages }) => messages.length === length });
const onSqlite = (model, tools) => createAgent({ model, tools, checkpointer: SqliteSaver.fromConnString(":memory:") });
const mailing = (t, script) =>
  guardedLoop(t, { policy, script, bodies: { mail: ({ text }) => `sent ${text}` }, build: onSqlite });

test("a rewind lists the effects after its checkpoint, and no others, also when it is repeated", async (t) => {
  const { agent } = await mailing(t, [mail("a"), mail("b"), "done"]);
  await agent.invoke(says("hi"), on("t"));
  assert.deepEqual((await rewind(agent, "t", ofLength(5))).effects, []);
  const { effects, next, head } = await rewind(agent, "t", ofLength(4));
  assert.deepEqual([effects.map(({ result }) => result), next], [["sent b"], ["tools"]]);
  const state = await agent.getState(on("t"));
  assert.deepEqual([state.config.configurable.checkpoint_id, state.values.messages.length], [head, 4]);
  assert.deepEqual((await rewind(agent, "t", ofLength(1))).effects.map(({ result }) => result).sort(), [
    "sent a",
    "sent b",
  ]);
});

test("a rewind with no thread or a mistyped option changes no conversation", async (t) => {
  const { agent } = await mailing(t, [mail("a"), "done"]);
  await agent.invoke(says("hi"), on("t"));
  await assert.rejects(rewind(agent, ""), /the thread must be/);
  await assert.rejects(rewind(agent, undefined), /needs the thread's id/);
  await assert.rejects(rewind(agent, "t", { checkpoint: "1f" }), /no option "checkpoint"/);
  assert.equal((await agent.getState(on("t"))).values.messages.length, 4);
});

test("after a rewind, an effect that the model has reworded needs a review", async (t) => {
  const { agent, ran } = await mailing(t, [mail("Hello."), "done", mail("Hello!")]);
  await agent.invoke(says("hi"), on("t"));
  await rewind(agent, "t", ofLength(1));
  assert.equal((await agent.invoke(null, on("t"))).__interrupt__[0].value.type, "action_required");
  assert.equal(ran.length, 1);
});

test("a rewind goes to a named checkpoint, or else to the last one with no call waiting, and leaves a latch on", async (t) => {
  const { agent, cord } = await mailing(t, [mail("a"), "done"]);
  await agent.invoke(says("hi"), on("t"));
  const newest = (await agent.getState(on("t"))).config.configurable.checkpoint_id;
  await cord.stop("thread:t");
  const lengths = [];
  for (const options of [{}, {}, { to: newest }]) {
    await rewind(agent, "t", options);
    lengths.push((await agent.getState(on("t"))).values.messages.length);
  }
  assert.deepEqual(lengths, [3, 1, 4]);
  await assert.rejects(agent.invoke(null, on("t")), Halted);
});

test("a rewind that cannot be done says why, and changes nothing", async (t) => {
  const { agent, cord, ran } = await guardedLoop(t, { policy, script: [mail("a")], bodies: { mail: never } });
  const running = assert.rejects(agent.invoke(says("hi"), on("t")), Halted);
  await until("the tool runs", () => ran.length > 0);
  await assert.rejects(rewind(agent, "t"), /still running/);
  await cord.stop("thread:t");
  await running;
  const before = await agent.getState(on("t"));
  await assert.rejects(rewind(agent, "t", { safe: () => false }), /no checkpoint for which the condition holds/);
  await assert.rejects(rewind(agent, "t", { to: "nonsense" }), /no checkpoint nonsense.*\n.*next: tools/);
  await assert.rejects(rewind(agent, "other"), /no thread other/);
  await assert.rejects(
    rewind(
      guard(
        oneNode(() => ({})),
        { cord },
      ),
      "t",
    ),
    /no checkpointer/,
  );
  assert.deepEqual(await agent.getState(on("t")), before);
  assert.equal((await cord.effects())[0].abandoned, false);
});

test("a condition for the command line names its own mistakes", () => {
  assert.deepEqual([{ n: 1 }, { n: 5 }, {}].map(safeWhen("state.n < 3").holds), [true, false, false]);
  assert.throws(() => safeWhen("state.n <"), /--safe:/);
  assert.throws(() => safeWhen("args.n < 3"), /cannot use args/);
});

test("a graph is loaded from a default, a named or a lone export, or from a function, in either module format", async (t) => {
  const folder = scratch(t);
  const { tools } = recording({ look: "", mail: "" });
  globalThis.exported = {
    graph: oneNode(toolLoop(new ScriptedModel([]), tools)),
    agent: onSqlite(new ScriptedModel([]), tools),
  };
  const load = (file, text, name = "") => {
    writeFileSync(join(folder, file), text);
    return loadGraph(join(folder, file) + name);
  };
  const graphs = [
    await load("a.mjs", "export default exported.graph"),
    await load("b.mjs", "export const support = exported.agent, other = 1"),
    await load("c.mjs", "export const make = async () => exported.agent", ":make"),
    await load("d.cjs", "module.exports = { ...exported }", ":agent"),
    await load("e.cjs", "module.exports = exported.agent"),
    await load(
      "f.cjs",
      "Object.defineProperty(exports, '__esModule', { value: true }); exports.default = exported.graph",
    ),
  ];
  for (const graph of graphs) assert.deepEqual(toolNamesOf(graph), ["look", "mail"]);
  await assert.rejects(load("g.mjs", "export const { graph, agent } = exported"), /several graphs.*g\.mjs:agent/);
  await assert.rejects(load("h.mjs", "export const x = 1", ":y"), /does not export "y". It exports: x/);
  await assert.rejects(load("i.mjs", "throw new Error('no key')"), /could not be loaded: no key/);
  await assert.rejects(loadGraph(join(folder, "none.js")), /there is no file/);
});
