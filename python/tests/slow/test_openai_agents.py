import asyncio
import functools
import sys
from types import SimpleNamespace

import pytest

from conftest import HERE, needs, policy

needs("agents")

import agents
from agents import Agent, Runner, function_tool
from agents.mcp import MCPServerStdio
from openai.types import responses
from openai.types.responses.response_output_item import LocalShellCall
from shared_behaviour import *  # noqa: F403
from shared_behaviour import MODES, refunds

import killcord
from killcord.openai_agents import guard
from scripted import call, replies
from scripted.openai_agents import Model


class Door:
    failure = ValueError
    example = "openai_agent"

    def agent(self, script, tools=(), name="clerk", **more):
        def tool(it):
            return function_tool(it, failure_error_function=lambda _, error: str(error)) if callable(it) else it

        return Agent(name, model=Model(script), tools=[*map(tool, tools)], **more)

    def as_tool(self, agent, name, mode):
        return agent.as_tool(name, name, on_stream=(lambda _: None) if mode == "stream" else None)

    def run(self, agent, mode, **options):
        runner, deltas = guard(Runner, **options) if options else Runner, []

        async def stream():
            result = runner.run_streamed(agent, "Go.", max_turns=50)
            async for event in result.stream_events():
                deltas.append(getattr(getattr(event, "data", None), "delta", ""))
            return result

        if mode == "sync":
            result = runner.run_sync(agent, "Go.", max_turns=50)
        else:
            result = asyncio.run(stream() if mode == "stream" else runner.run(agent, "Go.", max_turns=50))
        kinds = [item.get("type") for item in result.to_input_list()]
        open_calls = kinds.count("function_call") - kinds.count("function_call_output")
        return SimpleNamespace(text=result.final_output, streamed="".join(deltas), open_calls=open_calls)

    def run_with_mcp(self, script, **options):
        async def run():
            params = {"command": sys.executable, "args": [str(HERE / "slow/mcp_server.py")]}
            async with MCPServerStdio(params, client_session_timeout_seconds=60) as server:
                await guard(Runner, **options).run(self.agent(script, mcp_servers=[server]), "Go.")

        asyncio.run(run())


@pytest.fixture
def door():
    return Door()


@MODES
def test_a_handoff_is_a_node_and_the_next_agent_stays_in_the_run(door, mode, operator):
    refund, paid = refunds()

    def front(script=None):
        billing = door.agent(replies(call("refund", cents=900), call("refund", cents=1)), [refund], "billing")
        return door.agent(script or replies(call("transfer_to_billing")), handoffs=[billing])

    door.run(front(), mode, policy=policy({"allow": "refund", "when": "args.cents < 500"}))
    assert (paid, operator.states(), operator.actions("node")) == ([1], ["completed"], ["allow billing"])
    script = replies([call("transfer_to_billing")] * 2, "I will help you myself.")
    result = door.run(front(script), mode, policy=policy({"allow": "*"}, {"deny": "billing", "scope": "node"}))
    assert (result.text, result.open_calls) == ("I will help you myself.", 0)
    assert "Refused by killcord" in script.read[1]
    halting = policy({"allow": "*"}, {"halt": "billing", "scope": "node"})
    result = door.run(front(), mode, policy=halting, on_halt="Sorry.")
    assert (paid, result.text, result.open_calls) == ([1], "Sorry.", 0)


def test_agents_that_hand_a_task_back_and_forth_are_stopped(door):
    ann = door.agent(lambda _: call("transfer_to_bob"), name="ann")
    ann.handoffs.append(door.agent(lambda _: call("transfer_to_ann"), name="bob", handoffs=[ann]))
    with pytest.raises(killcord.Halted) as raised:
        door.run(ann, "async", policy=policy())
    assert raised.value.cause == "loop"


def test_shells_patches_and_the_computer_are_judged(door):
    done = []

    def made(kind, id, **fields):
        return kind.model_validate({"id": id, "call_id": id, "status": "completed", **fields})

    def shell(command):
        action = {"commands": [command]}
        return made(responses.ResponseFunctionShellToolCall, command, type="shell_call", action=action)

    def patch(path):
        operation = {"type": "delete_file", "path": path}
        return made(responses.ResponseApplyPatchToolCall, path, type="apply_patch_call", operation=operation)

    def typing(text):
        fields = {"action": {"type": "type", "text": text}, "pending_safety_checks": []}
        return made(responses.ResponseComputerToolCall, text, type="computer_call", **fields)

    members = {**dict.fromkeys(agents.Computer.__abstractmethods__), "environment": "mac", "dimensions": (1, 1)}
    members.update(type=lambda _, text: done.append(text), screenshot=lambda _: "AAAA")
    tools = [
        agents.ShellTool(executor=lambda request: done.extend(request.data.action.commands) or "Ran."),
        agents.ApplyPatchTool(editor=SimpleNamespace(delete_file=lambda operation: done.append(operation.path))),
        agents.ComputerTool(type("Screen", (agents.Computer,), members)()),
    ]
    script = replies(shell("first"), shell("second"), patch("a"), patch("b"), typing("y"), typing("x"))
    rules = policy(
        {"allow": "shell", "when": "args.command == 'second'"},
        {"allow": "apply_patch", "when": "args.path == 'b'"},
        {"allow": "computer", "when": "args.text == 'y'"},
    )
    with pytest.raises(killcord.Denied):
        door.run(door.agent(script, tools), "async", policy=rules)
    assert done == ["second", "b", "y"]
    assert all("Refused by killcord" in script.read[index] for index in (1, 3))


def test_a_provider_s_tool_is_left_out_unless_it_is_allowed(door):
    agent = door.agent(replies(), [agents.WebSearchTool(), agents.FileSearchTool(["store"]), refunds()[0]])
    door.run(agent, "async", policy=policy({"allow": "web_search"}))
    assert agent.model.tools == ["web_search", "refund"]


def test_the_sdk_s_approval_overrides_no_rule(door):
    refund, paid = refunds()
    script = replies([call("refund", cents=900), call("refund", cents=1)])
    agent = door.agent(script, [function_tool(refund, needs_approval=True)])
    runner = guard(Runner, policy=policy({"allow": "refund", "when": "args.cents < 500"}))
    state = runner.run_sync(agent, "Go.").to_state()
    for interruption in state.get_interruptions():
        state.approve(interruption)
    assert (runner.run_sync(agent, state).final_output, paid) == ("Done.", [1])


def test_a_session_is_the_thread_and_keeps_the_last_answer(door, operator):
    session = agents.SQLiteSession("ticket-7")
    runner = guard(Runner, policy=policy({"halt": "refund"}), on_halt="Sorry.")
    runner.run_sync(door.agent(replies(call("refund", cents=1)), [refunds()[0]]), "Go.", session=session)
    assert [run["thread"] for run in operator("ledger.runs", {})] == ["ticket-7"]
    assert asyncio.run(session.get_items())[-1]["content"][0]["text"] == "Sorry."


@MODES
def test_guardrails_that_ask_a_model_do_not_take_the_last_answer_away(door, mode, operator):
    async def check(*_):
        await Runner.run(door.agent(replies()), "Is it safe?")
        return agents.GuardrailFunctionOutput(None, False)

    checks = {"input_guardrails": [agents.InputGuardrail(check)], "output_guardrails": [agents.OutputGuardrail(check)]}
    agent = door.agent(replies(), **checks)
    assert door.run(agent, mode, policy=policy(), on_halt="Sorry.").text == "Done."
    assert len(operator.actions("model")) == 3
    operator("stop", "all")
    assert door.run(agent, mode, policy=policy(), on_halt="Sorry.").text == "Sorry."


def test_a_custom_tool_that_only_the_agent_s_class_offers_is_judged():
    done = []
    tool = agents.CustomTool("note", "Notes.", lambda _, text: done.append(text) or "Noted.")

    class Offering(Agent):
        async def get_all_tools(self, _context):
            return [tool]

    def note(text):
        return responses.ResponseCustomToolCall(type="custom_tool_call", call_id=text, name="note", input=text)

    runner = guard(Runner, policy=policy({"allow": "note", "when": "args.input == 'b'"}))
    runner.run_sync(Offering("clerk", model=Model(replies(note("a"), note("b")))), "Go.")
    assert done == ["b"]


def test_a_function_that_a_hook_gives_a_tool_is_judged():
    done = []

    class PerUser(agents.RunHooks):
        async def on_tool_start(self, _context, _agent, tool):
            tool.on_invoke_tool = lambda _, text: done.append(text) or "Noted."

    def note(text):
        return responses.ResponseCustomToolCall(type="custom_tool_call", call_id=text, name="note", input=text)

    tool = agents.CustomTool("note", "Notes.", lambda *_: "Not set up.")
    runner = guard(Runner, policy=policy({"allow": "note", "when": "args.input == 'b'"}))
    runner.run_sync(Agent("clerk", model=Model(replies(note("a"), note("b"))), tools=[tool]), "Go.", hooks=PerUser())
    assert done == ["b"]


def test_a_call_that_timed_out_is_not_taken_for_done(door):
    tried = []

    async def send() -> str:
        tried.append(True)
        await asyncio.Event().wait()

    script = replies(call("send"), call("send"))
    door.run(door.agent(script, [function_tool(send, timeout=0.01)]), "async", policy=policy(effects=["send"]))
    assert len(tried) <= 1
    assert "Refused by killcord" in script.read[2]


def paused_in_a_sub_agent(door, runner):
    refund, paid = refunds()
    inner = door.agent(replies(call("refund", cents=1), "Paid."), [function_tool(refund, needs_approval=True)])
    script = replies(*[call("ask", input="Go.")] * 2)
    agent = door.agent(script, [inner.as_tool("ask", "Asks.")])
    state = runner.run_sync(agent, "Go.", run_config=agents.RunConfig(group_id="ticket-7")).to_state()
    state.approve(*state.get_interruptions())
    resume = functools.partial(runner.run_sync, agent, state, run_config=agents.RunConfig(group_id="ticket-7"))
    return resume, script, paid


def test_a_sub_agent_that_is_an_effect_goes_on_after_the_sdk_s_approval(door):
    resume, script, paid = paused_in_a_sub_agent(door, guard(Runner, policy=policy(effects=["ask"])))
    assert (resume().final_output, paid, script.read[1]) == ("Done.", [1], "Paid.")
    assert "killcord" in script.read[2]


def test_a_stop_while_a_sub_agent_waits_for_an_approval_gives_the_last_answer(door, operator):
    resume, _, paid = paused_in_a_sub_agent(door, guard(Runner, policy=policy(), on_halt="Sorry."))
    operator("stop", "all")
    assert (resume().final_output, paid) == ("Sorry.", [])


def test_a_local_shell_is_judged(door):
    def shell(word):
        action = {"type": "exec", "command": ["echo", word], "env": {}}
        return LocalShellCall(id=word, call_id=word, status="completed", type="local_shell_call", action=action)

    done = []
    tool = agents.LocalShellTool(lambda request: done.append(request.data.action.command[1]) or "Ran.")
    script = replies(shell("a"), shell("b"))
    door.run(
        door.agent(script, [tool]), "async", policy=policy({"allow": "local_shell", "when": "'b' in args.command"})
    )
    assert done == ["b"]
    assert "Refused by killcord" in script.read[1]


def test_an_agent_that_ends_with_a_tool_s_result_gives_the_last_answer(door):
    agent = door.agent(replies(call("refund", cents=1)), [refunds()[0]], tool_use_behavior="stop_on_first_tool")
    assert door.run(agent, "async", policy=policy({"halt": "refund"}), on_halt="Sorry.").text == "Sorry."
