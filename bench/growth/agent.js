// A guarded graph that is invoked as many times as each message says, each time on a new thread.
import { tool } from "@langchain/core/tools";
import { Annotation, START, StateGraph } from "@langchain/langgraph";
import { z } from "zod";
import { guard } from "../../dist/doors/langgraph/index.js";
import { POLICY } from "./ledgers.js";

const search = tool(({ order }) => `Order ${order} has shipped.`, {
  name: "search",
  schema: z.object({ order: z.number() }),
});
const graph = new StateGraph(Annotation.Root({ order: Annotation(), found: Annotation() }))
  .addNode("look", async ({ order }) => ({ found: await search.invoke({ order }) }))
  .addEdge(START, "look")
  .compile();
const agent = guard(graph, { policy: POLICY });

let order = 0;
process.on("message", async (count) => {
  if (typeof count !== "number") return;
  for (let n = 0; n < count; n++) await agent.invoke({ order: ++order }, { configurable: { thread_id: `t${order}` } });
  process.send("done");
});
process.send("ready");
