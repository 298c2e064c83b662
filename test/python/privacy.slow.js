import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { needsPython } from "../support/python.js";
import { startUpstream } from "../support/upstream.js";
import { play } from "./recorded.js";

const GRAPH = `
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from killcord.langgraph import guard

def pay(to: str, memo: str) -> str:
    "MARKDESCRIPTION"
    paid.append(to)
    return "MARKRESULT"

paid = []
agent = create_agent(ChatOpenAI(model="gpt-4o", max_tokens=50), [pay], system_prompt="MARKSYSTEM")
budgets = [{"tokens": 100000, "per": "agent"}]
guard(agent, policy={"agent": "support", "rules": RULES, "budgets": budgets, "spans": ["chain"]}).invoke(
    {"messages": ["Pay MARKPAYEE, says MARKUSER."]}, {"configurable": {"thread_id": "t1"}}
)
assert sorted(paid) == PAID, paid
`;

async function playGraph(t, rules, paid) {
  const calls = ["MARKPAYEE", "MARKTHIEF"].map((to) => ({ name: "pay", args: { to, memo: "MARKMEMO" } }));
  const usage = { input: 700, output: 30 };
  const upstream = await startUpstream(t, [
    { calls, usage },
    { text: "MARKANSWER", usage },
  ]);
  const source = GRAPH.replace("RULES", JSON.stringify(rules)).replace("PAID", JSON.stringify(paid));
  const { server, marks } = await play(t, source, { env: upstream.env });
  assert.equal((await server.ledger.totals({}))[0].spent, upstream.billed.input + upstream.billed.output);
  return marks;
}

describe("what a Python graph without Node sends to its server", needsPython("langchain", "langchain-openai"), () => {
  it("holds no prompt, state or reply of a graph, whose model calls are charged exactly", async (t) => {
    assert.deepEqual(await playGraph(t, [{ allow: "pay" }], ["MARKPAYEE", "MARKTHIEF"]), []);
  });

  it("holds the user's words where from_user needs them", async (t) => {
    const marks = await playGraph(t, [{ allow: "pay", when: "from_user(args.to)" }], ["MARKPAYEE"]);
    assert.deepEqual(marks, ["MARKPAYEE", "MARKSYSTEM", "MARKTHIEF", "MARKUSER"]);
  });
});
