"""What both guards on the adapter API must do, beyond the contract. A test file gives these tests a `door`."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from test_docs import run_example, upstream  # noqa: F401

import killcord
from conftest import policy, until
from scripted import call, replies

MODES = pytest.mark.parametrize("mode", ["sync", "async", "stream"])


def refunds():
    paid = []

    def refund(cents: int, urgent: bool = False) -> str:
        """Refunds."""
        paid.append(cents)
        return f"Refunded {cents}."

    return refund, paid


def stopping(operator, cancelled):
    async def hang() -> str:
        """Hangs."""
        threading.Thread(target=operator, args=("stop", "agent:support")).start()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(True)

    return hang


@MODES
def test_rules_see_parsed_arguments_and_the_model_reads_a_refusal(door, mode, operator):
    refund, paid = refunds()
    script = replies(call("refund", cents="900"), call("refund", cents="100"), call("refund", cents=5, urgent="true"))
    rules = policy({"allow": "refund", "when": "args.cents < 500 && !args.urgent"})
    assert door.run(door.agent(script, [refund]), mode, policy=rules).text == "Done."
    assert paid == [100]
    assert "Refused by killcord" in script.read[1]
    assert (operator.states(), len(operator.actions("model"))) == (["completed"], 4)


@MODES
@pytest.mark.parametrize("where", ["tool", "model"])
@pytest.mark.parametrize("on_halt", [None, "Sorry."])
def test_a_stop_cancels_the_call_in_flight(door, mode, where, on_halt, operator):
    cancelled = []
    hang = stopping(operator, cancelled)
    agent = door.agent(replies(call("hang") if where == "tool" else hang), [hang])
    if on_halt:
        result = door.run(agent, mode, policy=policy(), on_halt=on_halt)
        assert (result.text, result.open_calls) == ("Sorry.", 0)
    else:
        with pytest.raises(killcord.Halted):
            door.run(agent, mode, policy=policy())
    assert (cancelled, operator.states()) == ([True], ["halted"])


def test_a_stop_in_the_middle_of_a_stream_ends_it_with_the_last_answer(door, operator):
    cancelled = []

    async def words():
        yield "Well, "
        await stopping(operator, cancelled)()

    result = door.run(door.agent(replies(words)), "stream", policy=policy(), on_halt="Sorry.")
    assert (result.streamed, cancelled) == ("Well, Sorry.", [True])


@MODES
def test_a_stopped_agent_calls_no_model(door, mode, operator):
    operator("stop", "all")
    script = replies()
    with pytest.raises(killcord.Halted):
        door.run(door.agent(script), mode, policy=policy())
    assert door.run(door.agent(script), mode, policy=policy(), on_halt=lambda halted: halted.target).text == "all"
    assert script.read == []


def test_not_run_gives_back_the_effect_and_another_failure_does_not(door):
    tried = []

    def send(to: str) -> str:
        """Sends."""
        tried.append(to)
        if len(tried) == 1:
            raise killcord.NotRun("The line was busy.")
        raise door.failure("It broke.")

    script = replies(*[call("send", to="ann")] * 3)
    door.run(door.agent(script, [send]), "async", policy=policy(effects=["send"], loops="off"))
    assert tried == ["ann", "ann"]
    assert "The line was busy." in script.read[1]
    assert "Refused by killcord" in script.read[3]


def test_a_review_is_waited_for_and_its_edit_runs(door, operator):
    refund, paid = refunds()

    def approve():
        [review] = until(lambda: operator("ledger.reviews", {"state": "pending"}))
        operator("approve", review["id"], {"args": {**review["args"], "cents": 70}})

    script = replies(call("refund", cents=900))
    approving = threading.Thread(target=approve)
    approving.start()
    door.run(door.agent(script, [refund]), "async", policy=policy({"review": "refund"}))
    approving.join()
    assert paid == [70]
    assert "killcord" in script.read[1]


@MODES
def test_results_errors_and_answers_are_masked(door, mode):
    def find(fail: bool) -> str:
        """Finds."""
        if fail:
            raise door.failure("No ann@example.com.")
        return "It is ann@example.com."

    script = replies(call("find", fail=False), call("find", fail=True), "Write to bob@example.com.")
    rules = policy({"allow": "*"}, {"mask": "*", "scope": ["tool", "model"]})
    result = door.run(door.agent(script, [find]), mode, policy=rules)
    assert result.text.startswith("Write to")
    assert len(script.read) == 3
    assert "@example.com" not in str([script.read, result])


@MODES
def test_a_sub_agent_is_a_child_run_under_the_same_rules(door, mode, operator):
    refund, paid = refunds()
    inner = door.agent(replies(call("refund", cents=900), call("refund", cents=100)), [refund])
    rules = policy({"allow": "ask"}, {"allow": "refund", "when": "args.cents < 500"})
    door.run(door.agent(replies(call("ask", input="Go.")), [door.as_tool(inner, "ask", mode)]), mode, policy=rules)
    child, parent = operator("ledger.runs", {})
    assert (paid, child["parent"], operator.states()) == ([100], parent["id"], ["completed", "completed"])


def test_a_sub_agent_s_loop_stops_only_the_sub_agent(door, operator):
    refund, paid = refunds()
    inner = door.agent(lambda _: call("refund", cents=1), [refund])
    script = replies(call("ask", input="Go."))
    assert door.run(door.agent(script, [door.as_tool(inner, "ask", "async")]), "async", policy=policy()).text == "Done."
    assert (len(paid), operator.states()) == (5, ["completed", "halted"])
    assert "Stopped by killcord" in script.read[1]


def test_an_mcp_tool_has_the_scope_mcp(door, operator, folder):
    script = replies(call("touch", name="a"), call("touch", name="b"))
    rules = policy({"allow": "*"}, {"deny": "touch", "scope": "mcp", "when": "args.name == 'a'"})
    door.run_with_mcp(script, policy=rules)
    assert [it.name for it in folder.iterdir()] == ["b"]
    assert operator.actions("mcp") == ["deny touch", "allow touch"]


def test_threads_run_two_policies_and_an_unguarded_agent_at_once(door):
    together = threading.Barrier(3, timeout=60)

    def run(options):
        refund, paid = refunds()

        def first():
            together.wait()
            return call("refund", cents=1)

        door.run(door.agent(replies(first, call("refund", cents=2)), [refund]), "sync", **options)
        return paid

    guards = [{"policy": policy({"allow": "refund", "when": f"args.cents == {n}"})} for n in (1, 2)]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, [*guards, {}])) == [[1], [2], [1, 2]]


def test_an_agent_outside_a_guarded_run_is_left_alone(door, operator):
    refund, paid = refunds()
    door.run(door.agent(replies()), "async", policy=policy())
    operator("stop", "all")
    door.run(door.agent(replies(call("refund", cents=1)), [refund]), "async")
    assert paid == [1]


def test_the_example_runs(door, upstream, folder, capsys, monkeypatch, operator):  # noqa: F811
    run_example(door.example, upstream, folder, capsys, monkeypatch, operator)
