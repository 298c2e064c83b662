// A provider bills a request that its client gave up on, so Python charges for it.
import assert from "node:assert/strict";
import { it } from "node:test";
import { CLI, startNode } from "../support/processes.js";
import { needsPython, PYTHON, pythonEnv, startPython } from "../support/python.js";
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

const RETRIES = `
import asyncio, httpx, json, sys, killcord
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from openai._base_client import BaseClient
from killcord.langgraph import guard

BaseClient._calculate_retry_timeout = lambda *_, **__: 0

def play(name, mode, plan, budget, max_tokens):
    def give_up(response):
        """The stand-in has billed the request by now."""
        step = plan.pop(0) if plan else None
        if step == "time out":
            raise httpx.ReadTimeout("Too slow.")
        if step == "stop":
            killcord.Operator().stop(f"agent:{name}")
            assert killcord._context.live_context().session.stopped.wait(60)

    async def give_up_async(response):
        give_up(response)

    model = ChatOpenAI(
        model="gpt-4o", max_tokens=max_tokens, max_retries=3, api_key=name,
        http_client=httpx.Client(event_hooks={"response": [give_up]}),
        http_async_client=httpx.AsyncClient(event_hooks={"response": [give_up_async]}),
    )

    async def work_async(_):
        await model.ainvoke("Hi")

    def work(_):
        list(model.stream("Hi")) if mode == "stream" else model.invoke("Hi")

    graph = StateGraph(MessagesState).add_node("work", work_async if mode == "async" else work).add_edge(START, "work")
    policy = {"agent": name, "rules": [{"allow": "*"}], "loops": "off", "budgets": [budget]}
    guarded, said = guard(graph.compile(), policy=policy), {"messages": ["Go."]}
    try:
        asyncio.run(guarded.ainvoke(said)) if mode == "async" else guarded.invoke(said)
    except Exception as error:
        return type(error).__name__
    return "ok"

print(json.dumps([play(f"a{at}", *case) for at, case in enumerate(json.loads(sys.argv[1]))]))
`;

it(
  "Python sends a retry only with the room that the dropped attempts have left",
  needsPython("langgraph", "langchain-openai"),
  async (t) => {
    const cases = ["blocking", "async", "stream"].flatMap((mode) => [
      [mode, ["time out", "time out"], { tokens: 2800 }, 1000, "ok", 3],
      [mode, ["time out", "time out"], { tokens: 2200 }, 1000, "Halted", 2],
      [mode, ["time out", "hang up"], { tokens: 2200, then: "deny" }, 1000, "Denied", 2],
      [mode, ["time out", 429, "hang up"], { tokens: 100_000 }, 1000, "ok", 4],
      [mode, [429, 500], { tokens: 1100 }, 1000, "ok", 3],
      [mode, ["time out"], { tokens: 18_000 }, null, "ok", 2],
      [mode, ["stop"], { tokens: 100_000 }, 1000, "Halted", 1],
    ]);
    const sent = cases.map(() => []);
    const { env } = await startUpstream(t, (request) => {
      const at = Number(request.headers.authorization.replace("Bearer a", ""));
      const step = cases[at][1][sent[at].push(request) - 1];
      if (step === "stop" || typeof step === "number") return { status: step === "stop" ? 500 : step };
      const usage = { input: 20, output: step ? 4000 : 16_384 };
      return { text: "Hello.", usage, split: step === "hang up" ? () => assert.fail() : undefined };
    });
    const place = workplace(t);
    const plans = JSON.stringify(cases.map((each) => each.slice(0, 4)));
    const python = startPython(t, ["-c", RETRIES, plans], { env: { ...place.env, ...env }, cwd: place.folder });
    const { code, stdout, stderr } = await python.done;
    assert.equal(code, 0, stderr);
    for (const [at, [mode, plan, { tokens }, , ending, requests]] of cases.entries()) {
      const bill = sent[at].reduce((sum, { usage }) => sum + (usage ? usage.input + usage.output : 0), 0);
      assert.ok(bill <= tokens, `${mode}, ${plan}: billed ${bill} of ${tokens}`);
      assert.deepEqual([mode, plan, JSON.parse(stdout)[at], sent[at].length], [mode, plan, ending, requests]);
    }
  },
);

// As Anthropic's SDK does with httpx and Google's with aiohttp, each client reads the reply inside its own retry loop.
const OWN_CLIENTS = `
import aiohttp, asyncio, contextlib, httpx, json, os, sys
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph
from killcord import Halted
from killcord.langgraph import guard

URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"

def with_httpx(**request):
    with httpx.Client(timeout=None) as client, client.stream("POST", URL, **request) as response:
        response.read()

async def send(way, body, headers):
    if way == "httpx":
        return with_httpx(content=body, headers=headers)
    if way == "async httpx":
        async with httpx.AsyncClient(timeout=None) as client:
            async with client.stream("POST", URL, content=body, headers=headers) as response:
                return await response.aread()
    async with aiohttp.ClientSession() as session:
        await (await session.post(URL, data=body, headers=headers)).read()

class Model(BaseChatModel):
    model: str = "gpt-4o"
    max_tokens: int = 1000
    way: str
    at: int

    @property
    def _llm_type(self):
        return "own"

    def _generate(self, *_, **__):
        raise NotImplementedError

    async def _agenerate(self, *_, **__):
        body = json.dumps({"model": self.model, "messages": [], "max_tokens": self.max_tokens})
        for _ in range(4):
            try:
                await send(self.way, body, {"x-case": str(self.at)})
                return ChatResult(generations=[ChatGeneration(message=AIMessage("Hello."))])
            except (httpx.TransportError, aiohttp.ClientError):
                pass
        raise OSError("No reply.")

async def play(at, way, tokens):
    async def work(_):
        await Model(way=way, at=at).ainvoke("Hi")

    graph = StateGraph(MessagesState).add_node("work", work).add_edge(START, "work").compile()
    policy = {"agent": f"a{at}", "rules": [{"allow": "*"}], "budgets": [{"tokens": tokens}]}
    with contextlib.suppress(Halted):
        await guard(graph, policy=policy).ainvoke({"messages": ["Go."]})

for at, case in enumerate(json.loads(sys.argv[1])):
    asyncio.run(play(at, *case))
`;

it(
  "Python asks the gate again after a reply that broke off, and for a retry through aiohttp",
  needsPython("langgraph", "aiohttp"),
  async (t) => {
    const cases = ["httpx", "async httpx", "aiohttp"].flatMap((way) => [
      [way, 100_000, 3],
      [way, 2800, 3],
      [way, 2200, 2],
    ]);
    const sent = cases.map(() => []);
    const { env } = await startUpstream(t, (request) => {
      const at = Number(request.headers["x-case"]);
      // The stand-in hangs up at a piece that it cannot write.
      const lose = (bytes) => (cases[at][0] === "aiohttp" ? [null] : [bytes.subarray(0, 5), null]);
      const split = sent[at].push(request) < 3 ? lose : undefined;
      return { text: "Hello.", usage: { input: 20, output: 1000 }, split };
    });
    const place = workplace(t);
    const plans = JSON.stringify(cases.map((each) => each.slice(0, 2)));
    const options = { env: { ...place.env, ...env }, cwd: place.folder };
    const { code, stderr } = await startPython(t, ["-c", OWN_CLIENTS, plans], options).done;
    assert.equal(code, 0, stderr);
    for (const [at, [way, tokens, requests]] of cases.entries()) {
      const bill = sent[at].reduce((sum, { usage }) => sum + usage.input + usage.output, 0);
      assert.ok(bill <= tokens, `${way}: billed ${bill} of ${tokens}`);
      assert.deepEqual([way, tokens, sent[at].length], [way, tokens, requests]);
    }
  },
);

it(
  "under a supervisor, the app's own budget counts the requests that the provider dropped",
  needsPython("langgraph", "langchain-openai"),
  async (t) => {
    const usage = { input: 20, output: 1000 };
    const { env, billed } = await startUpstream(t, [{ text: "Hello.", usage, split: () => assert.fail() }]);
    const place = workplace(t);
    const plans = JSON.stringify([["blocking", [], { tokens: 2200 }, 1000]]);
    const command = [CLI, "run", "--tokens", "100000", "--", PYTHON, "-c", RETRIES, plans];
    const options = { env: pythonEnv({ ...place.env, ...env }), cwd: place.folder, input: "" };
    const { stdout, stderr } = await startNode(t, command, options).done;
    assert.deepEqual([stdout.trim(), billed], ['["Halted"]', { input: 40, output: 2000 }], stderr);
  },
);
