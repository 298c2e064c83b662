// A LangGraph agent that takes jobs as lines of JSON on stdin. Its tools append to a file, which is the side effect.
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { tool } from "@langchain/core/tools";
import { Command, MemorySaver } from "@langchain/langgraph";
import { guard } from "killcord/langgraph";
import { on, resultsIn, says, toolLoop } from "../support/graphs.js";
import { call, ScriptedModel } from "../support/scripted-model.js";

const [effects, ...names] = process.argv.slice(2);
const MOST_TURNS = 500;

const model = new ScriptedModel(async (messages) => {
  const { calls, endless } = JSON.parse(messages[0].content);
  const turn = resultsIn(messages).length;
  if (endless) await sleep(200);
  const next = calls[endless && turn < MOST_TURNS ? 0 : turn];
  return next ? call(...next) : "done";
});
const tools = names.map((name) =>
  tool(
    (args) => {
      appendFileSync(effects, `${JSON.stringify([name, args])}\n`);
      return args.answer ?? "ok";
    },
    { name, schema: { type: "object" } },
  ),
);
const policy = {
  version: 1,
  agent: "support",
  rules: [{ allow: "*" }, { review: "refund", reason: "A refund needs a person.", memory: "on" }],
  budgets: [{ id: "few-pings", calls: 3, tools: "ping", per: "run" }],
  loops: { ignore: ["tick"] },
  capture: ["args", "result"],
  prices: { scripted: { input: 100, output: 200 } },
};
const agent = guard(toolLoop(model, tools, { checkpointer: new MemorySaver() }), { policy });

createInterface({ input: process.stdin })
  .on("close", () => process.exit())
  .on("line", async (line) => {
    const { id, thread, resume, ...job } = JSON.parse(line);
    const input = resume ? new Command({ resume: true }) : says(JSON.stringify(job));
    const ending = await agent.invoke(input, on(thread, { recursionLimit: 3 * MOST_TURNS })).then(
      ({ messages }) => ({ results: resultsIn(messages).map(({ text }) => text) }),
      (error) => ({ error: error.name }),
    );
    console.log(JSON.stringify({ id, ...ending }));
  });
