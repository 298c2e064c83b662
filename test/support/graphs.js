import { tool } from "@langchain/core/tools";
import { MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { guard } from "killcord/langgraph";
import { z } from "zod";
import { cordFor, gateOf } from "./cord.js";
import { ScriptedModel } from "./scripted-model.js";

/** The classic agent: a model, and a ToolNode that runs its calls. */
export function toolLoop(model, tools, options = {}) {
  return new StateGraph(MessagesAnnotation)
    .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
    .addNode("tools", new ToolNode(tools))
    .addEdge(START, "model")
    .addConditionalEdges("model", toolsCondition)
    .addEdge("tools", "model")
    .compile(options);
}

/** A graph of one node, named `work`. */
export function oneNode(work, { node, ...options } = {}) {
  return new StateGraph(MessagesAnnotation).addNode("work", work, node).addEdge(START, "work").compile(options);
}

/** Tools that take any arguments, and add `[name, args]` to `ran` when their bodies begin. */
export function recording(bodies) {
  const ran = [];
  const tools = Object.entries(bodies).map(([name, body]) => {
    const run = (args, config) => {
      ran.push([name, args]);
      return typeof body === "function" ? body(args, config) : body;
    };
    return tool(run, { name, schema: z.looseObject({}) });
  });
  return { ran, tools, names: () => ran.map(([name]) => name) };
}

export { cordFor };

/** A guarded `toolLoop` with a checkpointer, and all that a test needs to look into it. */
export async function guardedLoop(t, { policy, script, bodies = {}, model: modelOptions, build = toolLoop }) {
  const cord = await cordFor(t, policy);
  const model = new ScriptedModel(script, modelOptions);
  const { ran, tools, names } = recording(bodies);
  const agent = guard(build(model, tools, { checkpointer: new MemorySaver() }), { cord });
  return { cord, model, agent, ran, names };
}

export const on = (thread, config) => ({ configurable: { thread_id: thread }, recursionLimit: 200, ...config });
export const says = (text) => ({ messages: [{ role: "user", content: text }] });
export const resultsIn = (messages) => messages.filter((message) => message.type === "tool");

/** A promise that never settles, for work that ignores its signal. */
export const never = () => new Promise(() => {});

/** The runs in the cord's ledger, newest first. */
export async function runsOf(cord) {
  return gateOf(cord).ledger.runs({});
}

/** The records in the cord's ledger, oldest first. */
export async function recordsOf(cord, kind) {
  return (await gateOf(cord).ledger.records({})).filter((record) => record.kind === kind);
}
