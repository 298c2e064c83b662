// An agent in a process of its own. Each argument is a round of turns, as JSON, which run at once. It prints their reviews.
import { appendFileSync } from "node:fs";
import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { Command, MessagesAnnotation, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { guard } from "killcord/langgraph";

const tools = ["refund", "look", "mail"].map((name) =>
  tool(
    (args, config) => appendFileSync("ran.txt", `${config.configurable.thread_id} ${name} ${args.cents}\n`) ?? "ok",
    {
      name,
      schema: { type: "object" },
    },
  ),
);
const agent = guard(
  new StateGraph(MessagesAnnotation)
    .addNode("plan", () => ({}))
    .addNode("tools", new ToolNode(tools))
    .addEdge("__start__", "plan")
    .addEdge("plan", "tools")
    .compile({ checkpointer: SqliteSaver.fromConnString("checkpoints.db") }),
  { policy: { agent: "support", ledger: "server", rules: [{ allow: "*" }] } },
);

function asking(calls) {
  const tool_calls = Object.entries(calls).map(([name, cents]) => ({ id: name, name, args: { cents } }));
  return { messages: [new AIMessage({ id: "ask", content: "", tool_calls })] };
}

async function turn({ thread, calls, edit, rewind }) {
  let config = { configurable: { thread_id: thread } };
  if (edit) await agent.updateState(config, asking(edit), "plan");
  for await (const state of rewind ? agent.getStateHistory(config) : [])
    if (state.next[0] === "plan") config = state.config;
  const state = await agent.invoke(
    calls ? asking(calls) : edit || rewind ? null : new Command({ resume: true }),
    config,
  );
  return [thread, { review: state.__interrupt__?.[0].value.review_ids[0], last: state.messages.at(-1).text }];
}

const rounds = [];
for (const json of process.argv.slice(2))
  rounds.push(Object.fromEntries(await Promise.all(JSON.parse(json).map(turn))));
console.log(JSON.stringify(rounds));
