// A LangGraph agent whose tool calls a guarded sub-agent, and then one that makes three calls in a turn.
import { guard } from "killcord/langgraph";
import { on, recording, says, toolLoop } from "../support/graphs.js";
import { call, ScriptedModel } from "../support/scripted-model.js";

const policy = {
  version: 1,
  agent: "lead",
  rules: [{ allow: "research" }, { deny: "wire" }, { halt: "delete_account" }],
  prices: { scripted: { input: 600, output: 600 }, costly: { input: 16_000, output: 16_000 } },
};
const agentOf = (script, bodies, model) =>
  guard(toolLoop(new ScriptedModel(script, { model }), recording(bodies).tools), { policy });

const researcher = agentOf(["found"], {}, "costly");
const research = () => researcher.invoke(says("Look it up.")).then(() => "found");
await agentOf([call("research")], { research }).invoke(says("Go."), on("delegates"));

const turn = [call("wire", { n: 1 }), call("delete_account"), call("wire", { n: 2 })];
await agentOf([turn], { wire: "sent", delete_account: "gone" })
  .invoke(says("Go."), on("halts"))
  .catch(({ name }) => console.log(name));
