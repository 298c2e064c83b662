"""`on_halt` and `NotRun` in a plain run and in LangGraph. The other frameworks' files have their own cases."""

from conftest import needs, policy

needs("langchain")

import asyncio
import contextlib

import pytest
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.types import interrupt

import killcord
from killcord import Denied, Halted, NotRun
from killcord.langgraph import guard
from scripted import call, replies
from scripted.langgraph import Model

T1 = {"configurable": {"thread_id": "t1"}}
GO = {"messages": ["Go."]}
SORRY = "Sorry, a colleague will take over."
WIPING = policy({"allow": "*"}, {"halt": "wipe"}, {"review": "held"})


@pytest.fixture(params=["invoke", "ainvoke"])
def invoke(request):
    if request.param == "invoke":
        return lambda graph, *args, **options: graph.invoke(*args, **options)
    return lambda graph, *args, **options: asyncio.run(graph.ainvoke(*args, **options))


def agent_with(script, saver=True, bodies=None, **options):
    schema = {"type": "object", "properties": {}}
    bodies = {"wipe": lambda: "Wiped.", "look": lambda: "Seen.", "held": lambda: "Ran.", **(bodies or {})}
    tools = [StructuredTool(name=name, description=name, args_schema=schema, func=it) for name, it in bodies.items()]
    graph = create_agent(Model(script=script), tools, checkpointer=InMemorySaver() if saver else None)
    return guard(graph, **{"policy": WIPING, **options})


def types(state):
    return " ".join(message.type for message in state["messages"])


def results(state):
    return [message.content for message in state["messages"] if message.type == "tool"]


def closed():
    raise NotRun("The bank is closed.")


@pytest.mark.parametrize("saver", [True, False])
def test_a_stopped_graph_ends_with_the_last_answer_and_a_valid_history(invoke, operator, saver, caplog):
    script = replies(call("look"), [call("wipe"), call("wipe", all=True)], "Hello again.")
    agent = agent_with(script, saver, on_halt=SORRY)
    state = invoke(agent, GO, T1)
    assert (types(state), state["messages"][-1].content) == ("human ai tool ai tool tool ai", SORRY)
    assert [text[:17] for text in results(state)] == ["Seen.", "killcord: not run", "killcord: not run"]
    assert operator.states() == ["halted"]
    assert [it.content for it in invoke(agent, {"messages": ["Hello?"]}, T1)["messages"][-2:]] == ["Hello?", SORRY]
    assert (len(script.read), caplog.records) == (2, [])
    if saver:
        assert agent.get_state(T1).next == ()
        operator("reset", "thread:t1")
        assert types(invoke(agent, GO, T1)) == "human ai tool ai tool tool ai human ai human ai"


@pytest.mark.parametrize("mode", ["messages", "updates", ["values", "messages"]])
def test_every_kind_of_stream_carries_the_last_answer(mode):
    agent = agent_with(replies(call("wipe")), on_halt=lambda halted: f"Stopped by a {halted.cause}.")
    assert "Stopped by a rule." in str(list(agent.stream(GO, T1, stream_mode=mode)))


def test_a_resume_that_a_stop_refuses_can_be_sent_again_after_the_reset(operator):
    agent = agent_with(replies(call("held")), on_halt=SORRY)
    assert "__interrupt__" in agent.invoke(GO, T1)
    operator("approve", operator("reviews")[0]["id"])
    operator("stop", "all")
    assert types(agent.invoke(None, T1)) == "human ai tool ai"
    operator("reset", "all")
    assert results(agent.invoke(None, T1)) == ["Ran."]


def test_a_sub_agent_gives_its_last_answer_only_to_a_parent_that_is_not_stopped(operator):
    with killcord.run(policy=WIPING, thread="parent"):
        assert agent_with(replies(call("wipe")), on_halt=SORRY).invoke(GO, T1)["messages"][-1].content == SORRY
    stopping = agent_with(replies(lambda: operator("stop", "thread:parent") and call("look")), on_halt=SORRY)
    went_on = []
    with pytest.raises(Halted), killcord.run(policy=WIPING, thread="parent"):
        went_on.append(stopping.invoke(GO, {"configurable": {"thread_id": "t2"}}))
    assert went_on == []


def test_on_halt_may_decline_and_must_be_a_text():
    with pytest.raises(Halted):
        agent_with(replies(call("wipe")), on_halt=lambda _: None).invoke(GO, T1)
    with pytest.raises(TypeError, match="on_halt must be a text"):
        agent_with(replies(), on_halt=" ")


@pytest.mark.parametrize(
    ("rule", "config", "options"),
    [
        ({"halt": "look"}, {"max_concurrency": 1}, {}),
        ({"deny": "tools", "scope": "node"}, {}, {}),
        ({"deny": "other"}, {}, {"interrupt_before": ["tools"]}),
        ({"deny": "other"}, {"recursion_limit": 1}, {}),
    ],
)
def test_a_call_that_never_began_is_not_called_unknown(invoke, operator, rule, config, options):
    agent = agent_with(replies([call("look", page=n) for n in range(3)]), policy=policy({"allow": "*"}, rule))
    with contextlib.suppress(Halted, Denied, GraphRecursionError):
        invoke(agent, GO, {**T1, **config}, **options)
    if "halt" in rule:
        operator("reset", "thread:t1")
    assert [text[:17] for text in results(invoke(agent, GO, T1))] == ["killcord: not run"] * 3


def test_a_call_that_waits_at_its_own_interrupt_is_not_called_unknown():
    agent = agent_with(replies(call("ask")), bodies={"ask": lambda: interrupt("Sure?")})
    agent.invoke(GO, T1)
    assert results(agent.invoke(GO, T1))[0].startswith("killcord: not finished")


def test_the_model_reads_a_not_run_and_may_make_the_call_again(invoke):
    tries = iter([closed, lambda: "Sent."])
    once = policy(effects=["send"], budgets=[{"calls": 1}])
    agent = agent_with(replies(call("send"), call("send")), bodies={"send": lambda: next(tries)()}, policy=once)
    assert results(invoke(agent, GO, T1)) == ["The bank is closed.", "Sent."]


def test_not_run_speaks_only_for_its_own_call_and_is_still_a_loop(operator):
    with killcord.run(policy=policy(effects=["order", "refund"])) as run, pytest.raises(NotRun):
        run.tool("order", {}, lambda: run.tool("refund", {}, closed))
    assert {it["tool"]: it["state"] for it in operator("effects")} == {"order": "unknown", "refund": "not-run"}
    with pytest.raises(Halted) as raised, killcord.run(policy=policy(effects=["refund"])) as run:
        for _ in range(60):
            with contextlib.suppress(NotRun):
                run.tool("refund", {}, closed)
    assert raised.value.cause == "loop"


@pytest.mark.parametrize("edited", [False, True])
def test_after_time_travel_a_reworded_effect_needs_a_review(invoke, edited):
    sent = []
    script = replies(call("send", text="Hi"), "Sent.", call("send", text="Bye"), "Sent.", call("send", text="Bye!"))
    agent = agent_with(script, bodies={"send": lambda text: sent.append(text)}, policy=policy(effects=["send"]))
    invoke(agent, GO, T1)
    before = agent.update_state(T1, {"messages": ["A note."]}, "tools")
    invoke(agent, GO, before)
    if edited:
        agent.update_state(before, GO, "tools")
    assert "__interrupt__" in invoke(agent, None, T1 if edited else before)
    assert sent == ["Hi", "Bye"]
