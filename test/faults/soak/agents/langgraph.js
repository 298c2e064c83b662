import { tool } from "@langchain/core/tools";
import { MemorySaver } from "@langchain/langgraph";
import { guard, rewind } from "killcord/langgraph";
import { on, says, toolLoop } from "../../../support/graphs.js";
import { ScriptedModel } from "../../../support/scripted-model.js";
import { cordFor } from "./cord.js";
import { TOOLS } from "./job.js";
import { note } from "./journal.cjs";

export default async function play(job) {
  const model = new ScriptedModel(job.scriptFor("scripted"));
  const tools = TOOLS.map((name) => tool((args) => job.perform(args), { name, schema: { type: "object" } }));
  const agent = guard(toolLoop(model, tools, { checkpointer: new MemorySaver() }), { cord: await cordFor(job) });
  await agent.invoke(says("Go."), on(job.thread));
  // Back to just before its last tool calls, which are then made again. Another agent at work on the thread forbids it.
  const safe = ({ messages }) => messages.at(-1)?.tool_calls?.length > 0;
  const rewound = await rewind(agent, job.thread, { safe }).catch((error) =>
    error.name === "InputError" ? undefined : Promise.reject(error),
  );
  if (!rewound) return;
  note({ is: "count", group: "acts", kind: "rewind" });
  await agent.invoke(null, on(job.thread));
}
