// A chat in the terminal. An answer with personal data in it waits for a person, and is still there after a restart.
//   OPENAI_API_KEY=… node chat.js [THREAD]
// The conversation is kept in chat.db, in the folder that you run it from.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Command, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { ChatOpenAI } from "@langchain/openai";
import { Denied, Halted, Killcord } from "killcord";
import { guard } from "killcord/langgraph";

const model = new ChatOpenAI({ model: process.env.MODEL ?? "gpt-4o-mini", maxTokens: 1000 });

async function answer({ messages }) {
  try {
    return { messages: [await model.invoke(messages)] };
  } catch (error) {
    if (!(error instanceof Denied)) throw error;
    return { messages: [{ role: "assistant", content: "Sorry, I cannot share that." }] };
  }
}

const graph = new StateGraph(MessagesAnnotation)
  .addNode("answer", answer)
  .addEdge(START, "answer")
  .compile({ checkpointer: SqliteSaver.fromConnString("chat.db") });

const cord = await Killcord.open({ policy: fileURLToPath(new URL("killcord.yaml", import.meta.url)) });
const chat = guard(graph, { cord });
const config = { configurable: { thread_id: process.argv[2] ?? "chat" } };
const resume = new Command({ resume: true });

async function turn(input) {
  const { messages, __interrupt__: held } = await chat.invoke(input, config);
  if (!held) return console.log(`assistant: ${messages.at(-1).text}`);
  const [id] = held[0].value.review_ids;
  console.log(`The answer waits for a person. In another terminal: killcord reviews, then killcord approve ${id}`);
  while ((await cord.reviews()).some((review) => review.id === id)) await sleep(500);
  return turn(resume);
}

try {
  const { tasks } = await chat.getState(config);
  if (tasks.some(({ interrupts }) => interrupts.length > 0)) await turn(resume);
  console.log("Type a message. Ctrl-D ends the chat.");
  for await (const content of createInterface({ input: process.stdin })) {
    if (content.trim()) await turn({ messages: [{ role: "user", content }] });
  }
} catch (error) {
  if (!(error instanceof Halted)) throw error;
  console.log(error.message);
  process.exit(3);
}
