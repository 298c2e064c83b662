"""Calls that the app runs itself, and the results that it hands back."""

import asyncio
import inspect
import json

import pytest

from conftest import needs, policy

needs("pydantic_ai")

from pydantic_ai import (
    Agent,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    ModelRetry,
    RunContext,
    ToolDefinition,
)
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls
from pydantic_ai.exceptions import SkipToolExecution, ToolFailed
from pydantic_ai.messages import ModelRequest, ToolCallPart, ToolReturn, ToolReturnPart
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from shared_behaviour import refunds

from killcord.pydantic_ai import guard
from scripted import call, replies
from scripted.pydantic_ai import model

SMALL_REFUNDS = policy({"allow": "refund", "when": "args.cents < 500"})


def with_external_refund(script, **options):
    tools = ExternalToolset([ToolDefinition(name="refund")])
    return guard(Agent(model(script), toolsets=[tools], output_type=[str, DeferredToolRequests]), **options)


def hooked(**hooks):
    """A capability with these methods. Each gets the keyword arguments of its hook."""

    def method(hook):
        async def call_hook(_self, _context, **given):
            answer = hook(**given)
            return await answer if inspect.isawaitable(answer) else answer

        return call_hook

    return type("Hooked", (AbstractCapability,), {name: method(hook) for name, hook in hooks.items()})()


def raising(error):
    def hook(**_):
        raise error

    return hook


async def defer_a_failure(args, handler, **_):
    try:
        return await handler({"cents": 900} if args["cents"] == 1 else args)
    except ToolFailed:
        raise CallDeferred from None


def with_hooks(script, capability, rules=SMALL_REFUNDS, refund=None):
    tools, output = [refund or refunds()[0]], [str, DeferredToolRequests]
    return guard(Agent(model(script), tools=tools, capabilities=[capability], output_type=output), policy=rules)


@pytest.mark.parametrize(
    "hooks",
    [
        {"after_tool_validate": raising(CallDeferred)},
        {"before_tool_execute": raising(CallDeferred)},
        {"wrap_tool_execute": raising(CallDeferred)},
        {"wrap_tool_execute": defer_a_failure},
    ],
)
def test_a_call_that_a_hook_defers_is_judged(hooks):
    script = replies(call("refund", cents=900), call("refund", cents=1))
    assert [it.args for it in with_hooks(script, hooked(**hooks)).run_sync("Go.").output.calls] == [{"cents": 1}]
    assert "Refused by killcord" in script.read[1]


def test_a_call_that_its_tool_defers_is_judged_once(operator):
    def refund(cents: int) -> str:
        raise CallDeferred

    rules = policy({"allow": "*"}, {"deny": "*", "on": "result", "when": "result != 'Paid.'"})
    agent = with_hooks(replies(call("refund", cents=1)), hooked(), rules, refund)
    assert (len(agent.run_sync("Go.").output.calls), operator.actions("tool")) == (1, ["allow refund"])


@pytest.mark.parametrize(("sent", "changed", "handed"), [(1, 900, False), (900, 1, False), (1, 2, True)])
def test_a_deferred_call_is_judged_as_it_was_sent_and_as_a_hook_changed_it(sent, changed, handed):
    hooks = hooked(after_tool_validate=lambda **_: {"cents": changed}, before_tool_execute=raising(CallDeferred))
    rules = {**SMALL_REFUNDS, "budgets": [{"tools": "refund", "calls": 1, "then": "deny"}]}
    output = with_hooks(replies(call("refund", cents=sent)), hooks, rules).run_sync("Go.").output
    assert isinstance(output, DeferredToolRequests) == handed


SCREENED = policy(
    {"allow": "*"},
    {"mask": "refund", "on": "result", "when": "pii(result)"},
    {"deny": "refund", "on": "result", "when": "secrets(result)"},
)
PRIVATE = "Paid to ann@example.com today."
SECRET = "The key is ghp_" + "Zr8kQ2mXv5Lp9TnB4cWy7HdJ3sFg6AeU1oNi"


def assert_screened(read, text):
    assert ("today" if text == PRIVATE else "Refused by killcord") in read
    assert "ann@example" not in read
    assert "ghp_" not in read


@pytest.mark.parametrize("text", [PRIVATE, SECRET])
@pytest.mark.parametrize("form", [str, ModelRetry, ToolFailed, lambda text: ToolReturn("Paid.", content=text)])
def test_an_external_result_is_judged(form, text):
    script = replies(call("refund", cents=1))
    agent = with_external_refund(script, policy=SCREENED)
    first = agent.run_sync("Go.")
    results = DeferredToolResults(calls={first.output.calls[0].tool_call_id: form(text)})
    agent.run_sync(message_history=first.all_messages(), deferred_tool_results=results)
    assert_screened(script.read[1], text)


@pytest.mark.parametrize("text", [PRIVATE, SECRET])
@pytest.mark.parametrize("way", ["handler", "skip", "wrap"])
def test_a_result_that_a_handler_or_a_hook_gives_is_judged(way, text):
    def refund(cents: int) -> str:
        raise CallDeferred

    capability = {
        "handler": HandleDeferredToolCalls(
            lambda _, asked: DeferredToolResults(calls={it.tool_call_id: text for it in asked.calls})
        ),
        "skip": hooked(before_tool_execute=raising(SkipToolExecution(text))),
        "wrap": hooked(wrap_tool_execute=lambda **_: text),
    }[way]
    script = replies(call("refund", cents=1))
    with_hooks(script, capability, SCREENED, refund).run_sync("Go.")
    assert_screened(script.read[1], text)


@pytest.mark.parametrize("text", [PRIVATE, SECRET])
def test_a_result_that_the_app_writes_into_the_history_is_judged_in_each_run(text):
    agent = with_external_refund(replies(call("refund", cents=1)), policy=SCREENED)
    first = agent.run_sync("Go.")
    written = ModelRequest([ToolReturnPart("refund", text, first.output.calls[0].tool_call_id)])
    history = [*first.all_messages(), written]
    second = agent.run_sync(message_history=history)
    third = agent.run_sync("And now?", message_history=[*history, second.response])
    for result in (second, third):
        assert_screened(result.all_messages_json().decode(), text)
    assert written.parts[0].content == text


def test_a_stopped_run_keeps_an_external_result_and_the_next_run_judges_it(operator):
    agent = with_external_refund(replies(call("refund", cents=1)), policy=SCREENED, on_halt="Sorry.")
    first = agent.run_sync("Go.")
    operator("stop", "agent:support")
    results = DeferredToolResults(calls={first.output.calls[0].tool_call_id: PRIVATE})
    stopped = agent.run_sync(message_history=first.all_messages(), deferred_tool_results=results)
    assert (stopped.output, PRIVATE in stopped.all_messages_json().decode()) == ("Sorry.", True)
    operator("reset", "agent:support")
    later = agent.run_sync("And now?", message_history=stopped.all_messages())
    assert_screened(later.all_messages_json().decode(), PRIVATE)


def test_a_handler_s_result_for_a_call_inside_a_tool_is_judged():
    async def forward(context: RunContext) -> str:
        return await context.tool_manager.handle_call(ToolCallPart("refund", {"cents": 1}))

    handler = HandleDeferredToolCalls(
        lambda _, asked: DeferredToolResults(calls={it.tool_call_id: PRIVATE for it in asked.calls})
    )
    script, tools = replies(call("forward")), ExternalToolset([ToolDefinition(name="refund")])
    agent = Agent(model(script), tools=[forward], toolsets=[tools], capabilities=[handler])
    guard(agent, policy=SCREENED).run_sync("Go.")
    assert_screened(script.read[1], PRIVATE)


def chunks_for_page(agent, *replied, version=5):
    """What a page with the Vercel AI SDK gets. `replied` are the parts of the model's reply so far."""
    messages = [{"id": "1", "role": "user", "parts": [{"type": "text", "text": "Go."}]}]
    if replied:
        messages.append({"id": "2", "role": "assistant", "parts": replied})
    body = json.dumps({"trigger": "submit-message", "id": "chat", "messages": messages}).encode()

    async def read():
        page = VercelAIAdapter(agent, VercelAIAdapter.build_run_input(body), sdk_version=version)
        return [chunk async for chunk in page.run_stream()]

    return asyncio.run(read())


@pytest.mark.parametrize("version", [5, 6])
def test_a_page_is_told_to_run_only_the_calls_that_are_allowed(version):
    agent = with_external_refund(replies(call("refund", cents=900), call("refund", cents=1)), policy=SMALL_REFUNDS)
    chunks = chunks_for_page(agent, version=version)
    assert [it.input for it in chunks if it.type == "tool-input-available"] == [{"cents": 1}]
    assert any("Refused by killcord" in getattr(it, "error_text", "") for it in chunks)


@pytest.mark.parametrize("text", [PRIVATE, SECRET])
def test_the_result_of_a_page_s_tool_is_judged(text):
    script = replies()
    ran = {"type": "tool-refund", "toolCallId": "c", "state": "output-available", "input": {"cents": 1}, "output": text}
    chunks_for_page(with_external_refund(script, policy=SCREENED), ran)
    assert_screened(script.read[0], text)
