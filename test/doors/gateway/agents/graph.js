// A guarded graph with one tool. It prints what the tool's calls came to.
import { tool } from "@langchain/core/tools";
import { createReactAgent } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import { guard } from "killcord/langgraph";
import { z } from "zod";

const send = tool(async ({ to }) => `sent to ${to}`, { name: "send", schema: z.object({ to: z.string() }) });
const llm = new ChatOpenAI({ model: "gpt-4o", maxTokens: 4000, streaming: process.argv[2] === "streamed" });
const { messages } = await guard(createReactAgent({ llm, tools: [send] })).invoke({ messages: ["Send them."] });
console.log(JSON.stringify(messages.filter(({ type }) => type === "tool").map(({ content }) => content)));
