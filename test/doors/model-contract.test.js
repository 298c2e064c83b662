// The contract for model calls, on each door in JavaScript.
import { createOpenAI } from "@ai-sdk/openai";
import { tool } from "@langchain/core/tools";
import { ChatOpenAI } from "@langchain/openai";
import { Agent, OpenAIProvider, Runner } from "@openai/agents";
import * as ai from "ai";
import { Halted } from "killcord";
import { testModelContract } from "killcord/adapter/contract";
import * as aiDoor from "killcord/ai-sdk";
import * as graphDoor from "killcord/langgraph";
import * as agentsDoor from "killcord/openai-agents";
import { createAgent } from "langchain";
import OpenAI from "openai";
import { Gateway } from "../support/heavy-internals.js";
import { openGate } from "../support/internals.js";
import { outcomeOf } from "./ai-sdk/play.js";
import { anyTool, finished } from "./openai-agents/play.js";

const model = "gpt-4o";
const clientOf = (env) => ({ baseURL: env.OPENAI_BASE_URL, apiKey: env.OPENAI_API_KEY });

function toolsOf(client) {
  const look = async ({ at }) => JSON.stringify({ seen: at });
  async function embed({ at }) {
    const request = { model: "text-embedding-3-small", input: at, encoding_format: "float" };
    await new OpenAI(client).embeddings.create(request);
    return look({ at });
  }
  return Object.entries({ look, embed });
}

const DOORS = {
  async gateway(t, { policy, env, maxTokens, stream }) {
    const gate = await openGate({ policy, env });
    const run = await gate.startRun({ door: "gateway" });
    const gateway = await Gateway.start({ run, env, warn() {} });
    t.after(() => gateway.close().then(() => gate.close()));
    const client = clientOf(gateway.variables);
    const [{ completions }, tools] = [new OpenAI(client).chat, new Map(toolsOf(client))];
    const body = { model, max_tokens: maxTokens, messages: [{ role: "user", content: "Go." }] };
    try {
      for (;;) {
        const { choices } = await (stream ? completions.stream(body).finalChatCompletion() : completions.create(body));
        const [{ id, function: call } = {}] = choices[0].message.tool_calls ?? [];
        if (!call) return;
        const content = await tools.get(call.name)(JSON.parse(call.arguments));
        body.messages.push(choices[0].message, { role: "tool", tool_call_id: id, content });
      }
    } catch (error) {
      throw run.halted ?? error;
    }
  },
  async langgraph(_t, { policy, env, maxTokens, stream }) {
    const { baseURL, apiKey } = clientOf(env);
    const chat = new ChatOpenAI({ model, maxTokens, apiKey, configuration: { baseURL } });
    const tools = toolsOf(clientOf(env)).map(([name, work]) => tool(work, { name, schema: { type: "object" } }));
    const agent = graphDoor.guard(createAgent({ model: chat, tools }), { policy });
    // A model streams when its messages are listened to. With `streaming: true` it would download a tokenizer.
    const config = { recursionLimit: 200, streamMode: stream ? "messages" : "values" };
    for await (const _ of await agent.stream({ messages: ["Go."] }, config));
  },
  "ai-sdk"(_t, { policy, env, maxTokens, stream }) {
    const inputSchema = ai.jsonSchema({ type: "object" });
    const tools = Object.fromEntries(toolsOf(clientOf(env)).map(([name, execute]) => [name, { inputSchema, execute }]));
    const call = { tools, maxOutputTokens: maxTokens, stopWhen: ai.stepCountIs(100), prompt: "Go.", onError() {} };
    const ask = aiDoor.guard(stream ? ai.streamText : ai.generateText, { policy });
    return outcomeOf(ask({ ...call, model: createOpenAI(clientOf(env)).chat(model) }));
  },
  "openai-agents"(_t, { policy, env, maxTokens, stream }) {
    const modelProvider = new OpenAIProvider({ ...clientOf(env), useResponses: false });
    const tools = toolsOf(clientOf(env)).map(([name, work]) => anyTool(name, work));
    const agent = new Agent({ name: "clerk", model, modelSettings: { maxTokens }, tools });
    const runner = agentsDoor.guard(new Runner({ modelProvider, tracingDisabled: true }), { policy });
    return finished(runner.run(agent, "Go.", { stream, maxTurns: 100 }));
  },
};

for (const [door, play] of Object.entries(DOORS).filter(([door]) => door.match(process.env.TEST_DOOR))) {
  testModelContract(door, async (t, scene) => {
    try {
      await play(t, scene);
      return { halted: false };
    } catch (error) {
      if (error instanceof Halted) return { halted: true };
      throw error;
    }
  });
}
