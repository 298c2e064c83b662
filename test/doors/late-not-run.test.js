// A tool that says NotRun only after a stop has cut off its call, in each framework that could hide the error.
import assert from "node:assert/strict";
import { test } from "node:test";
import { DynamicStructuredTool, tool } from "@langchain/core/tools";
import { Agent, Runner } from "@openai/agents";
import * as ai from "ai";
import { NotRun } from "killcord";
import { guard as guardAi } from "killcord/ai-sdk";
import { guard as guardGraph } from "killcord/langgraph";
import { guard as guardRunner } from "killcord/openai-agents";
import { z } from "zod";
import { cordFor, gateOf } from "../support/cord.js";
import { says, toolLoop } from "../support/graphs.js";
import { call, ScriptedModel } from "../support/scripted-model.js";
import { agentsModel, aiModel } from "../support/sdk-models.js";
import { until } from "../support/until.js";
import { anyTool } from "./openai-agents/play.js";

const FRAMEWORKS = {
  LangGraph(send, options) {
    const tools = [tool(send, { name: "send", schema: z.object({}) })];
    return guardGraph(toolLoop(new ScriptedModel([call("send")]), tools, {}), options).invoke(says("hi"));
  },
  "the AI SDK"(execute, options) {
    const tools = { send: ai.tool({ inputSchema: ai.jsonSchema({ type: "object" }), execute }) };
    return guardAi(ai.generateText, options)({ model: aiModel([{ name: "send" }]), tools, prompt: "hi" });
  },
  "OpenAI Agents"(send, options) {
    const agent = new Agent({ name: "clerk", model: agentsModel([{ name: "send" }]), tools: [anyTool("send", send)] });
    return guardRunner(new Runner(), options).run(agent, "hi");
  },
};

for (const [name, start] of Object.entries(FRAMEWORKS)) {
  for (const onHalt of [undefined, "Sorry."]) {
    test(`${name}, ${onHalt ? "with" : "without"} a last answer, frees the effect of a late NotRun`, async (t) => {
      const cord = await cordFor(t, { rules: [{ allow: "*" }], effects: ["send"] });
      const stateIs = (state) => until(`it is ${state}`, async () => (await cord.effects())[0].state === state);
      let fail;
      async function send() {
        // An error that the tool catches says nothing of its call.
        await new Promise((_, reject) => (fail = reject)).catch(() => {});
        await new Promise((_, reject) => (fail = reject));
      }
      const running = start(send, { cord, onHalt }).catch((error) => assert.equal(error.name, "Halted"));
      await until("the tool runs", () => fail);
      await cord.stop("all");
      await running;
      await until("the run has ended", async () => (await gateOf(cord).ledger.runs({}))[0].state === "halted");
      const caught = fail;
      caught(new NotRun());
      await until("the tool goes on", () => fail !== caught);
      assert.equal((await cord.effects())[0].state, "unknown");
      fail(new NotRun());
      await stateIs("not-run");
    });
  }
}

test("a NotRun that a tool catches frees nothing, even if the tool looks like LangChain's wrapper", async (t) => {
  const cord = await cordFor(t, { rules: [{ allow: "*" }], effects: ["send"] });
  const context = { runWithConfig: (work) => work() };
  let fail;
  let sent = false;
  async function func(_args, _manager, { signal }) {
    signal.addEventListener("abort", () => {});
    try {
      await context.runWithConfig(() => new Promise((_, reject) => (fail = reject)));
    } catch {
      sent = true;
    }
  }
  const tools = [new DynamicStructuredTool({ name: "send", description: "", schema: z.object({}), func })];
  const graph = guardGraph(toolLoop(new ScriptedModel([call("send")]), tools, {}), { cord });
  const halts = assert.rejects(graph.invoke(says("hi")), { name: "Halted" });
  await until("the tool runs", () => fail);
  await cord.stop("all");
  await halts;
  fail(new NotRun());
  await until("the tool has sent", () => sent);
  assert.equal((await cord.effects())[0].state, "unknown");
});
