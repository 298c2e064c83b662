// An agent that keeps rewording a search. guard() nudges it, and then stops it. It needs no key: the model is a script.
import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { guard, Halted } from "killcord/langgraph";
import { z } from "zod";

const QUERIES = ["refund policy", "policy for a refund", "refund policy details", "the policy on refund requests"];

const search = tool(() => "No results.", { name: "search", schema: z.object({ query: z.string() }) });

function model({ messages }) {
  const turn = (messages.length - 1) / 2;
  const query = `${QUERIES[turn % QUERIES.length]}${turn < QUERIES.length ? "" : " for customers"}`;
  if (turn > 0) console.log(`  ${messages.at(-1).text.replace("\n\n", "\n  ")}`);
  console.log(`search: ${query}`);
  return {
    messages: [new AIMessage({ content: "", tool_calls: [{ id: `call_${turn}`, name: "search", args: { query } }] })],
  };
}

const graph = new StateGraph(MessagesAnnotation)
  .addNode("model", model)
  .addNode("tools", new ToolNode([search]))
  .addEdge(START, "model")
  .addConditionalEdges("model", toolsCondition)
  .addEdge("tools", "model")
  .compile();

// Loop detection is on by default, so the policy need not mention it.
const agent = guard(graph, {
  policy: { version: 1, agent: "searcher", rules: [{ allow: "search" }] },
  ledger: "memory",
});

try {
  await agent.invoke({ messages: ["What is the refund policy?"] }, { recursionLimit: 1000 });
} catch (error) {
  if (!(error instanceof Halted)) throw error;
  console.log(error.message);
}
