// In this folder, with OPENAI_API_KEY set: node agent.js "Refund $300 on order 7 and $12,000 on order 8."
import { Agent, Runner, tool } from "@openai/agents";
import { guard } from "killcord/openai-agents";
import { z } from "zod";

const refund = tool({
  name: "issue_refund",
  description: "Refunds an order.",
  parameters: z.object({ order: z.number(), cents: z.number() }),
  execute({ order, cents }) {
    console.log(`Refunded ${cents} cents on order ${order}.`);
    return "Refunded.";
  },
});
const agent = new Agent({ name: "support", model: "gpt-4o", tools: [refund] });

const runner = guard(new Runner(), { thread: "ticket-7" });
const { finalOutput } = await runner.run(agent, process.argv[2]);
console.log(finalOutput);
