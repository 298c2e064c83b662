// Usage: node spender.js AT_ONCE ROUNDS. Calls models through the official clients, as they come, until refused.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

const [atOnce, rounds] = process.argv.slice(2).map(Number);
console.log(JSON.stringify(process.env));
const openai = new OpenAI();
const anthropic = new Anthropic();
const messages = [{ role: "user", content: "Write at length." }];
const claude = { model: "claude-sonnet-4-5", max_tokens: 4000, messages };
const ways = [
  () => openai.chat.completions.create({ model: "gpt-4o", messages }),
  () => anthropic.messages.stream(claude).finalMessage(),
  () => openai.responses.stream({ model: "gpt-4o", input: messages, max_output_tokens: 4000 }).finalResponse(),
  () => anthropic.messages.create(claude),
  () => openai.chat.completions.stream({ model: "gpt-4o", messages, max_tokens: 4000 }).finalChatCompletion(),
];

await Promise.allSettled(
  Array.from({ length: atOnce }, async (_, worker) => {
    for (let round = 0; round < rounds; round++) await ways[(worker + round) % ways.length]();
  }),
);
