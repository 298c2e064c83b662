// In this folder, with AI_GATEWAY_API_KEY set: node agent.js "Refund $300 on order 7 and $12,000 on order 8."
import { generateText, stepCountIs, tool } from "ai";
import { guard } from "killcord/ai-sdk";
import { z } from "zod";

const issue_refund = tool({
  description: "Refunds an order.",
  inputSchema: z.object({ order: z.number(), cents: z.number() }),
  execute({ order, cents }) {
    console.log(`Refunded ${cents} cents on order ${order}.`);
    return "Refunded.";
  },
});

const generate = guard(generateText, { thread: "ticket-7" });
const { text } = await generate({
  model: "openai/gpt-4o",
  tools: { issue_refund },
  stopWhen: stepCountIs(10),
  prompt: process.argv[2],
});
console.log(text);
