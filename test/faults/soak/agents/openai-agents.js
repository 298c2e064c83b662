import { Agent, Runner } from "@openai/agents";
import { guard } from "killcord/openai-agents";
import { anyTool, finished } from "../../../doors/openai-agents/play.js";
import { agentsModel } from "../../../support/sdk-models.js";
import { cordFor } from "./cord.js";
import { TOOLS } from "./job.js";

export default async function play(job) {
  const tools = TOOLS.map((name) => anyTool(name, (args) => job.perform(args)));
  const agent = new Agent({ name: "clerk", model: agentsModel(job.scriptFor("gpt-4o")), tools });
  const runner = guard(new Runner(), { cord: await cordFor(job), thread: job.thread });
  await finished(runner.run(agent, "Go.", { stream: job.dice.chance(0.5), maxTurns: 20 }));
}
