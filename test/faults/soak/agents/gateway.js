// An agent that knows nothing of killcord. It tells the stand-in model which calls to ask for, and makes those that come.
import OpenAI from "openai";
import { MODEL } from "../../terms.js";

export default async function play(job) {
  const client = new OpenAI({ maxRetries: 0 });
  const messages = [{ role: "user", content: "Go." }];
  for (let calls = await job.next(); ; calls = await job.next()) {
    const user = JSON.stringify({ call: job.ask(MODEL), calls: calls.map(({ name, args }) => ({ name, args })) });
    const request = { model: MODEL, messages, max_tokens: 30, user };
    // An answer of the gateway's is a refusal, and no answer means that the supervisor has died.
    const reply = await client.chat.completions.create(request).catch((error) => {
      if (!(error instanceof OpenAI.APIError)) throw error;
    });
    if (!reply || calls.length === 0) return;
    const [{ message }] = reply.choices;
    messages.splice(1, Infinity, message);
    for (const { id, function: called } of message.tool_calls ?? []) {
      messages.push({ role: "tool", tool_call_id: id, content: await job.perform(JSON.parse(called.arguments)) });
    }
  }
}
