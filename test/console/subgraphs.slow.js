import assert from "node:assert/strict";
import { test } from "node:test";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { Killcord } from "killcord";
import { guard } from "killcord/langgraph";
import { noChromium } from "../support/browser.js";
import { recording, says, toolLoop } from "../support/graphs.js";
import { call, ScriptedModel } from "../support/scripted-model.js";
import { button, link, setStage, shows } from "./stage.js";

test("the graph page assigns to a subgraph, and exempts one node in it", { skip: noChromium }, async (t) => {
  const { server, faults, signedIn } = await setStage(t);
  const { ledger } = server;
  Object.assign(process.env, await server.envOf("agent:shop"));
  const cord = await Killcord.open({ policy: { agent: "shop", rules: [{ allow: "*" }], loops: "off" } });
  const { ran, tools } = recording({ pay: "Paid." });
  const payer = (to) =>
    toolLoop(new ScriptedModel((messages) => (messages.at(-1).type === "tool" ? "Done." : call("pay", { to }))), tools);
  const builder = new StateGraph(MessagesAnnotation).addSequence({ billing: payer("billing"), sales: payer("sales") });
  const graph = guard(builder.addEdge(START, "billing").compile(), { cord });
  async function paid() {
    await graph.invoke(says("Go."));
    return ran.splice(0).map(([, { to }]) => to);
  }
  assert.deepEqual(await paid(), ["billing", "sales"]);
  for (const name of ["no-pay", "audit"])
    await ledger.publish({ name, text: `rules: [{ deny: ${name.slice(3)} }]`, by: "setup" });
  await ledger.assign({ agent: "shop", node: "*:tools", policies: [{ policy: "audit" }], by: "setup" });

  const page = await signedIn("operator", "/graph?agent=shop");
  const node = (name) => page.getByRole("button", { name });
  async function apply() {
    await button(page, "Apply").click();
    await shows(page, "The changes are applied.");
  }
  await node(/^billing/).click();
  await page.getByLabel("Assign a policy").selectOption("no-pay");
  await apply();
  assert.deepEqual(await paid(), ["sales"]);
  await node(/^billing 2 visits · 1 refused/).waitFor();

  await link(page, "Open it").click();
  await node(/^tools 2 visits · 1 refused audit no-pay$/).click();
  await shows(page, "from node billing");
  await page.getByLabel("no-pay applies here").uncheck();
  await apply();
  assert.deepEqual(await paid(), ["billing", "sales"]);

  const where = page.getByLabel("Where policies are assigned");
  await where.selectOption("Node sales:tools");
  await link(page, "Leave sales").waitFor();
  await node(/^tools 3 visits audit$/).waitFor();
  await where.selectOption("Every node named tools");
  await button(page, "Remove audit").waitFor();
  await cord.close();
  assert.deepEqual(faults, []);
});
