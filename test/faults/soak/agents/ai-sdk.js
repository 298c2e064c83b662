import { generateText, jsonSchema, stepCountIs, streamText, tool } from "ai";
import { guard } from "killcord/ai-sdk";
import { outcomeOf } from "../../../doors/ai-sdk/play.js";
import { aiModel } from "../../../support/sdk-models.js";
import { cordFor } from "./cord.js";
import { TOOLS } from "./job.js";

export default async function play(job) {
  const any = () => tool({ inputSchema: jsonSchema({ type: "object" }), execute: (args) => job.perform(args) });
  const call = guard(job.dice.pick([generateText, streamText]), { cord: await cordFor(job), thread: job.thread });
  const tools = Object.fromEntries(TOOLS.map((name) => [name, any()]));
  const model = aiModel(job.scriptFor("gpt-4o"));
  await outcomeOf(call({ model, tools, prompt: "Go.", stopWhen: stepCountIs(20), onError() {} }));
}
