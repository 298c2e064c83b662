import { createOpenAI } from "@ai-sdk/openai";
import { testModelContract, testToolContract } from "killcord/adapter/contract";
import { guard } from "killcord/mastra";
import OpenAI from "openai";
import { agentOf, anyTool, haltedIn, outcomeOf, playOn } from "./play.js";

testToolContract("mastra-generate", playOn("generate"));
testToolContract("mastra-stream", playOn("stream"));

function playWith(modelOf) {
  return (_t, { policy, env, maxTokens, stream }) => {
    const client = { baseURL: env.OPENAI_BASE_URL, apiKey: env.OPENAI_API_KEY };
    const look = async ({ at }) => JSON.stringify({ seen: at });
    async function embed({ at }) {
      const request = { model: "text-embedding-3-small", input: at, encoding_format: "float" };
      await new OpenAI(client).embeddings.create(request);
      return look({ at });
    }
    const tools = { look: anyTool("look", look), embed: anyTool("embed", embed) };
    const agent = guard(agentOf(modelOf(client), tools), { policy });
    const options = { maxSteps: 100, modelSettings: { maxOutputTokens: maxTokens } };
    return haltedIn(outcomeOf(agent[stream ? "stream" : "generate"]("Go.", options)));
  };
}

const sdkModel = (client) => createOpenAI(client).chat("gpt-4o");
testModelContract("mastra", playWith(sdkModel));

const routed = ({ baseURL: url, apiKey }) => ({ id: "openai/gpt-4o", url, apiKey });
// The router asks a server at a custom address for no usage in a stream, so such a call is charged an estimate.
testModelContract("mastra's model router", playWith(routed), { skip: /provider bills \(streamed: true/ });
