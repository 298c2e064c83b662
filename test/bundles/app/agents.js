// A support agent on each door. Its model answers the message "300" with a refund of 300 cents, and then repeats what
// the tool said. The modules are passed in, so that an app can import them or require them.
import { appendFileSync } from "node:fs";
import { ScriptedModel } from "../../support/scripted-model.js";
import { agentsModel, aiModel } from "../../support/sdk-models.js";

const schema = { type: "object", properties: { cents: { type: "number" } }, additionalProperties: true };
const refundOf = (text) => ({ name: "refund", args: { cents: Number(text) } });

/** A refund of 499 cents never ends, so that a stop finds it in flight. */
function refund({ cents }) {
  appendFileSync(process.env.EFFECTS, `${cents}\n`);
  return cents === 499 ? new Promise(() => {}) : "Refunded.";
}

export function graphOn({ langgraph, prebuilt, tools }, checkpointer) {
  const reply = (messages) => (messages.at(-1).type === "tool" ? messages.at(-1).text : refundOf(messages.at(-1).text));
  const model = new ScriptedModel(reply, { model: "gpt-4o" });
  return new langgraph.StateGraph(langgraph.MessagesAnnotation)
    .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
    .addNode("tools", new prebuilt.ToolNode([tools.tool(refund, { name: "refund", schema })]))
    .addEdge(langgraph.START, "model")
    .addConditionalEdges("model", prebuilt.toolsCondition)
    .addEdge("tools", "model")
    .compile({ checkpointer });
}

/** Each door takes a message, or none to go on after a review. It gives the model's answer, or `{ held: true }`. */
const DOORS = {
  langgraph(modules, options) {
    const { langgraph, graphDoor } = modules;
    const graph = graphDoor.guard(graphOn(modules, new langgraph.MemorySaver()), options);
    return async (thread, text) => {
      const input = text ? { messages: [text] } : new langgraph.Command({ resume: true });
      const state = await graph.invoke(input, { configurable: { thread_id: thread } });
      return state.__interrupt__ ? { held: true } : { answer: state.messages.at(-1).text };
    };
  },

  "ai-sdk"({ ai, aiDoor }, options) {
    const model = aiModel(({ prompt }) => {
      const [part] = prompt.at(-1).content;
      return part.text ? refundOf(part.text) : JSON.stringify(part.output);
    });
    const tools = { refund: { inputSchema: ai.jsonSchema(schema), execute: refund } };
    const streamText = aiDoor.guard(ai.streamText, { ...options, thread: ({ headers }) => headers.thread });
    let next;
    return async (thread, text) => {
      const messages = text ? [{ role: "user", content: text }] : next;
      const stopWhen = ai.stepCountIs(5);
      const result = streamText({ model, tools, messages, stopWhen, headers: { thread }, onError() {} });
      let approvalId;
      for await (const part of result.fullStream) {
        if (part.type === "error") throw part.error;
        approvalId ??= part.approvalId;
      }
      if (!text || !approvalId) return { answer: await result.text };
      const approval = { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved: true }] };
      next = [...messages, ...((await result.responseMessages) ?? (await result.response).messages), approval];
      return { held: true };
    };
  },

  "openai-agents"({ agents, agentsDoor }, options) {
    agents.setTracingDisabled(true);
    const model = agentsModel(({ input }) => {
      const { content, output } = input.at(-1);
      return output ? JSON.stringify(output) : refundOf(content);
    });
    const tool = agents.tool({ name: "refund", description: "", strict: false, parameters: schema, execute: refund });
    const agent = new agents.Agent({ name: "clerk", model, tools: [tool] });
    const runner = agentsDoor.guard(new agents.Runner(), { ...options, thread: ({ context }) => context.thread });
    let state;
    return async (thread, text) => {
      const result = await runner.run(agent, text ?? state, { stream: true, context: { thread } });
      for await (const _event of result);
      state = result.state;
      for (const asked of result.interruptions) state.approve(asked);
      return result.interruptions.length > 0 ? { held: true } : { answer: result.finalOutput };
    };
  },
};

/** Answers `{ door, thread, text }`. */
export function agentsOn(modules, options) {
  const opened = {};
  return async ({ door, thread, text }) => {
    try {
      opened[door] ??= DOORS[door](modules, options);
      return await opened[door](thread, text);
    } catch (error) {
      return error instanceof modules.killcord.Halted ? { halted: true } : { error: String(error.stack) };
    }
  };
}
