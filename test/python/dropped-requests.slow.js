// A provider bills a request that its client gave up on, so Python charges for it.
import assert from "node:assert/strict";
import { it } from "node:test";
import { needsPython, startPython } from "../support/python.js";
import { startUpstream } from "../support/upstream.js";
import { workplace } from "../support/workplace.js";

const SCRIPT = `
import asyncio, contextlib, httpx, killcord
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from killcord.langgraph import guard

steps = []

async def give_up(response):
    """The stand-in has billed the request by now."""
    step = steps.pop(0) if steps else None
    if step == "time out":
        raise httpx.ReadTimeout("Too slow.")
    if step == "cancel":
        for task in asyncio.all_tasks():
            task.cancel()
        await asyncio.Event().wait()

def new_model():
    client = httpx.AsyncClient(event_hooks={"response": [give_up]}, limits=httpx.Limits(keepalive_expiry=None))
    return ChatOpenAI(model="gpt-4o", max_tokens=500, max_retries=2, http_async_client=client)

def ask(model, *plan):
    steps[:] = plan
    with contextlib.suppress(asyncio.CancelledError):
        asyncio.run(model.ainvoke("Hi"))

def work(_):
    ask(new_model(), "time out")
    ask(new_model(), "time out", "cancel")
    # The second call first goes over the connection of the first, whose event loop is closed.
    ask(model := new_model())
    ask(model)
    return {}

graph = StateGraph(MessagesState).add_node("work", work).add_edge(START, "work").compile()
policy = {"agent": "support", "rules": [{"allow": "*"}], "loops": "off", "budgets": [{"tokens": 100000, "per": "agent"}]}
guard(graph, policy=policy).invoke({"messages": ["Go."]})
print(killcord.Operator().status()["budgets"][0]["spent"])
`;

it(
  "Python charges each request that timed out, was cancelled or lost its event loop",
  needsPython("langgraph", "langchain-openai"),
  async (t) => {
    const usage = { input: 10, output: 500 };
    const { env, billed } = await startUpstream(t, [{ text: "Hello.", usage }]);
    const place = workplace(t);
    const { code, stdout, stderr } = await startPython(t, ["-c", SCRIPT], {
      env: { ...place.env, ...env },
      cwd: place.folder,
    }).done;
    assert.equal(code, 0, stderr);
    const bill = billed.input + billed.output;
    assert.ok(Number(stdout) >= bill && Number(stdout) < bill + 2 * usage.output, `charged ${stdout}, billed ${bill}`);
  },
);
