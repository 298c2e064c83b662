// A support agent on the SQLite checkpointer. The files that load it supply LangChain as ES modules or as CommonJS.
const { appendFileSync } = require("node:fs");

module.exports = function shop(
  { tool, AIMessage, BaseChatModel, langgraph, ToolNode, toolsCondition, SqliteSaver, guard },
  liveModel,
) {
  /** Plays the calls that the user's last message lists, one a turn, so it needs no memory of its own. */
  class Scripted extends BaseChatModel {
    _llmType() {
      return "scripted";
    }
    async _generate(messages) {
      const asked = messages.findLastIndex(({ type }) => type === "human");
      const next = JSON.parse(messages[asked].text)[(messages.length - asked - 1) / 2];
      const tool_calls = next ? [{ id: crypto.randomUUID(), name: next[0], args: next[1] }] : [];
      return { generations: [{ text: "", message: new AIMessage({ content: "", tool_calls }) }] };
    }
  }

  const tools = ["issue_refund", "delete_account", "hang"].map((name) => {
    const body = (args) => {
      appendFileSync("ran.jsonl", `${JSON.stringify({ name, ...args })}\n`);
      return name === "hang" ? new Promise((resolve) => setTimeout(resolve, 60_000)) : `${name} ${args.order} done`;
    };
    return tool(body, { name, schema: { type: "object" } });
  });
  const model = liveModel ?? new Scripted({});
  const agent = guard(
    new langgraph.StateGraph(langgraph.MessagesAnnotation)
      .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
      .addNode("tools", new ToolNode(tools))
      .addEdge("__start__", "model")
      .addConditionalEdges("model", toolsCondition)
      .addEdge("tools", "model")
      .compile({ checkpointer: SqliteSaver.fromConnString("checkpoints.db") }),
  );

  async function invoke([thread, calls]) {
    const input = calls ? { messages: [JSON.stringify(calls)] } : new langgraph.Command({ resume: true });
    const config = { configurable: { thread_id: thread }, recursionLimit: 200 };
    const outcome = await agent.invoke(input, config).then(
      (state) => ({ reviews: state.__interrupt__?.[0].value.review_ids }),
      (error) => ({ error: error.name, cause: error.cause, message: error.message }),
    );
    const { values } = await agent.getState(config);
    return {
      ...outcome,
      results: (values.messages ?? []).filter(({ type }) => type === "tool").map(({ text }) => text),
    };
  }

  /** Runs `[thread, calls]` pairs at once, and prints what became of each. Without calls, it resumes the thread. */
  async function main(turns) {
    const outcomes = await Promise.all(JSON.parse(turns).map(invoke));
    process.stdout.write(JSON.stringify(outcomes), () => process.exit());
  }
  return { agent, main };
};
