import asyncio
import functools
import sys
from types import SimpleNamespace

import pytest

from conftest import HERE, needs, policy

needs("pydantic_ai")

import pydantic_ai
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    ModelRetry,
    PromptedOutput,
    TextOutput,
    Tool,
    ToolDefinition,
    UserError,
)
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.native_tools import CodeExecutionTool, WebSearchTool
from shared_behaviour import *  # noqa: F403
from shared_behaviour import refunds, stopping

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

        transport = StdioTransport(sys.executable, [str(HERE / "slow/mcp_server.py")], keep_alive=False)
        server = MCPToolset(transport, init_timeout=60)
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


class Apology(BaseModel):
    text: str


SMALL_REFUNDS = policy({"allow": "refund", "when": "args.cents < 500"})


def output_of(agent, mode):
    async def stream():
        async with agent.run_stream("Go.") as result:
            return [output async for output in result.stream_output(debounce_by=None)][-1]

    return asyncio.run(stream()) if mode == "stream" else agent.run_sync("Go.").output


@pytest.mark.parametrize("mode", ["sync", "stream"])
def test_a_last_answer_in_json_is_a_structured_output(mode, operator):
    def answer(output_type, on_halt, script=None):
        agent = Agent(model(script or replies()), output_type=output_type)
        return output_of(guard(agent, policy=policy(), on_halt=on_halt), mode)

    async def words():
        yield {0: DeltaToolCall("final_result", '{"text": "We will ref')}
        await stopping(operator, [])()

    if mode == "stream":
        with pytest.raises(killcord.Halted):
            answer(Apology, '{"text": "Sorry."}', replies(words))
    operator("stop", "all")
    for output_type in (Apology, [Order, Apology], PromptedOutput(Apology)):
        assert answer(output_type, '{"text": "Sorry."}') == Apology(text="Sorry.")
    assert answer(list[int], "[]") == []
    for output_type, unfit in [(Order, "Sorry."), (Order, '{"cents": "x"}'), (PromptedOutput(Order), "Sorry.")]:
        with pytest.raises(killcord.Halted):
            answer(output_type, unfit)


@pytest.mark.parametrize("form", ["tool", "prompted", "object"])
def test_an_output_function_is_a_tool_call(form, operator):
    refund, paid = refunds()
    if form == "object":

        def refund(order: Order) -> str:
            paid.append(order.cents)
            return f"Refunded {order.cents}."

    prompted = form == "prompted"
    script = replies(*(f'{{"cents": {n}}}' if prompted else call("final_result", cents=n) for n in (900, 1)))
    agent = guard(
        Agent(model(script), output_type=PromptedOutput(refund) if prompted else refund), policy=SMALL_REFUNDS
    )
    assert (agent.run_sync("Go.").output, paid) == ("Refunded 1.", [1])
    assert "Refused by killcord" in script.read[1]
    assert operator.actions("tool") == ["deny refund", "allow refund"]


def test_a_streamed_output_function_runs_once_with_its_whole_arguments():
    refund, paid = refunds()

    def run(*digits):
        async def pieces():
            yield {0: DeltaToolCall("final_result", '{"cents": ')}
            for piece in (*digits, "}"):
                yield {0: DeltaToolCall(json_args=piece)}

        return output_of(guard(Agent(model(replies(pieces)), output_type=refund), policy=SMALL_REFUNDS), "stream")

    assert run("1", "0") == "Refunded 10."
    with pytest.raises(pydantic_ai.UnexpectedModelBehavior):
        run("9", "0", "0")
    assert paid == [10]


def test_a_stopped_run_calls_no_output_function(operator):
    sent = []

    def send(text: str) -> str:
        sent.append(text)
        return text

    operator("stop", "all")
    agent = guard(Agent(model(replies()), output_type=TextOutput(send)), policy=policy(), on_halt="Sorry.")
    assert (agent.run_sync("Go.").output, sent) == ("Sorry.", [])


@pytest.mark.skipif(not hasattr(pydantic_ai, "Choices"), reason="This version has no choices.")
def test_the_action_of_a_choice_is_a_tool_call():
    refund, paid = refunds()
    actions = {f"pay{n}": pydantic_ai.Choice("Pays.", value=functools.partial(refund, n, object())) for n in (900, 1)}
    script = replies(*(call("final_result", response=key) for key in actions))
    guard(Agent(model(script), output_type=pydantic_ai.Choices(actions)), policy=SMALL_REFUNDS).run_sync("Go.")
    assert paid == [1]


def with_external_refund(script, **options):
    tools = ExternalToolset([ToolDefinition(name="refund")])
    return guard(Agent(model(script), toolsets=[tools], output_type=[str, DeferredToolRequests]), **options)


def test_an_external_call_is_judged_once_before_the_app_gets_it(operator):
    script = replies(call("refund", cents=900), call("refund", cents=1))
    agent = with_external_refund(script, policy={**SMALL_REFUNDS, "effects": ["refund"]})
    first = agent.run_sync("Go.")
    [handed] = first.output.calls
    results = DeferredToolResults(calls={handed.tool_call_id: "Paid."})
    agent.run_sync(message_history=first.all_messages(), deferred_tool_results=results)
    assert (handed.args, script.read[2]) == ({"cents": 1}, "Paid.")
    assert "Refused by killcord" in script.read[1]
    assert operator.actions("tool") == ["deny refund", "allow refund"]


def test_a_streamed_external_call_is_judged_once(operator):
    agent = with_external_refund(replies(call("refund", cents=1), call("refund", cents=900)), policy=SMALL_REFUNDS)
    assert len(output_of(agent, "stream").calls) == 1
    with pytest.raises(killcord.Denied):
        output_of(agent, "stream")
    assert operator.actions("tool") == ["allow refund", "deny refund"]


def test_a_call_that_its_validator_defers_is_judged():
    def defer(_context, **_args):
        raise CallDeferred

    script = replies([call("refund", cents=900), call("refund", cents=1)])
    tools = [Tool(refunds()[0], args_validator=defer)]
    agent = guard(Agent(model(script), tools=tools, output_type=[str, DeferredToolRequests]), policy=SMALL_REFUNDS)
    assert [it.args for it in agent.run_sync("Go.").output.calls] == [{"cents": 1}]


def test_a_guarded_agent_opens_no_realtime_session():
    async def talk():
        async with guard(Agent(), policy=policy()).realtime("none:none").session():
            pass

    with pytest.raises(UserError, match="killcord cannot meter or stop a realtime session"):
        asyncio.run(talk())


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
