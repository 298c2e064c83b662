import asyncio
import sys
from types import SimpleNamespace

import pytest

from conftest import HERE, needs, policy

needs("pydantic_ai")

from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, Tool
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.native_tools import CodeExecutionTool, WebSearchTool
from shared_behaviour import *  # noqa: F403
from shared_behaviour import refunds

import killcord
from killcord.pydantic_ai import guard
from scripted import call, replies
from scripted.pydantic_ai import model


class Door:
    failure = ModelRetry
    example = "pydantic_agent"

    def agent(self, script, tools=()):
        return Agent(model(script), tools=tools, retries=3)

    def as_tool(self, agent, name, _mode):
        async def ask(input: str) -> str:
            return (await agent.run(input)).output

        return Tool(ask, name=name)

    def run(self, agent, mode, **options):
        async def stream():
            async with agent.run_stream("Go.") as result:
                streamed = "".join([text async for text in result.stream_text(delta=True, debounce_by=None)])
            return result, streamed, streamed

        if options:
            guard(agent, **options)
        if mode == "stream":
            result, text, streamed = asyncio.run(stream())
        else:
            result = agent.run_sync("Go.") if mode == "sync" else asyncio.run(agent.run("Go."))
            text, streamed = result.output, None
        kinds = [part.part_kind for message in result.all_messages() for part in message.parts]
        open_calls = kinds.count("tool-call") - kinds.count("tool-return") - kinds.count("retry-prompt")
        return SimpleNamespace(text=text, streamed=streamed, open_calls=open_calls)

    def run_with_mcp(self, script, **options):
        from fastmcp.client.transports import StdioTransport
        from pydantic_ai.mcp import MCPToolset

        server = MCPToolset(StdioTransport(sys.executable, [str(HERE / "slow/mcp_server.py")], keep_alive=False))
        self.run(Agent(model(script), toolsets=[server.filtered(lambda *_: True)]), "async", **options)


@pytest.fixture
def door():
    return Door()


async def read_events(agent):
    async with agent.run_stream_events("Go.") as events:
        async for _ in events:
            pass


async def walk(agent):
    async with agent.iter("Go.") as nodes:
        async for _ in nodes:
            pass


@pytest.mark.parametrize(
    "start",
    [
        lambda agent: agent.run_stream_sync("Go.").get_output(),
        lambda agent: asyncio.run(read_events(agent)),
        lambda agent: asyncio.run(walk(agent)),
    ],
)
def test_the_other_ways_to_run_are_guarded(start, operator):
    refund, paid = refunds()
    agent = Agent(model(replies(call("refund", cents=900), call("refund", cents=1))), tools=[refund])
    start(guard(agent, policy=policy({"allow": "refund", "when": "args.cents < 500"})))
    assert (paid, operator.states(), len(operator.actions("model"))) == ([1], ["completed"], 3)
    assert killcord.current_run() is None


class Order(BaseModel):
    cents: int


def test_a_tool_beside_a_streamed_output_is_judged():
    refund, paid = refunds()
    script = replies([call("final_result", cents=1), call("refund", cents=900), call("refund", cents=1)])
    agent = Agent(model(script), tools=[refund], output_type=Order, end_strategy="exhaustive")
    guard(agent, policy=policy({"allow": "refund", "when": "args.cents < 500"}))
    assert (agent.run_stream_sync("Go.").get_output(), paid) == (Order(cents=1), [1])


def test_rules_see_the_fields_of_a_sole_object():
    paid = []

    def refund(order: Order) -> None:
        paid.append(order.cents)

    agent = Agent(model(replies(call("refund", cents=900), call("refund", cents=1))), tools=[refund])
    guard(agent, policy=policy({"allow": "refund", "when": "args.cents < 500"})).run_sync("Go.")
    assert paid == [1]


def test_the_framework_s_approval_resumes_on_the_same_thread_and_overrides_no_rule(operator):
    refund, paid = refunds()
    tools, output = [Tool(refund, requires_approval=True)], [str, DeferredToolRequests]
    agent = Agent(model(replies([call("refund", cents=900), call("refund", cents=1)])), tools=tools, output_type=output)
    first = guard(agent, policy=policy({"allow": "refund", "when": "args.cents < 500"})).run_sync("Go.")
    approvals = DeferredToolResults(approvals={it.tool_call_id: True for it in first.output.approvals})
    agent.run_sync(message_history=first.all_messages(), deferred_tool_results=approvals)
    assert paid == [1]
    assert len({run["thread"] for run in operator("ledger.runs", {})}) == 1


def test_a_fallback_model_is_charged_once_under_its_own_name(operator):
    guard(Agent(FallbackModel(model(replies()), model(replies()))), policy=policy()).run_sync("Go.")
    assert operator.actions("model") == ["allow gpt-4o"]


def test_a_stop_raises_where_the_output_cannot_be_a_text(operator):
    operator("stop", "all")
    with pytest.raises(killcord.Halted):
        guard(Agent(model(replies()), output_type=Order), policy=policy(), on_halt="Sorry.").run_sync("Go.")


def test_a_guarded_agent_keeps_the_thread_of_the_run_around_it(operator):
    refund, paid = refunds()
    rules = policy(effects=["refund"])
    with killcord.run(policy=rules, thread="ticket-7"):
        for _ in range(2):
            guard(Agent(model(replies(call("refund", cents=1))), tools=[refund]), policy=rules).run_sync("Go.")
    assert (paid, {run["thread"] for run in operator("ledger.runs", {})}) == ([1], {"ticket-7"})


def test_a_provider_s_tool_is_left_out_unless_it_is_allowed():
    def respond(_messages, info):
        return ModelResponse([TextPart(" ".join(it.kind for it in info.model_request_parameters.native_tools))])

    agent = Agent(FunctionModel(respond), capabilities=[NativeTool(CodeExecutionTool()), NativeTool(WebSearchTool())])
    assert guard(agent, policy=policy({"allow": "web_search"})).run_sync("Go.").output == "web_search"
