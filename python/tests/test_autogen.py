from conftest import needs, policy, until

needs("autogen_agentchat")

import asyncio
import contextlib
import itertools
import json
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest
from autogen_agentchat.agents import AssistantAgent, CodeExecutorAgent, UserProxyAgent
from autogen_agentchat.conditions import MaxMessageTermination
from autogen_agentchat.teams import MagenticOneGroupChat, RoundRobinGroupChat, SelectorGroupChat, Swarm
from autogen_agentchat.tools import AgentTool
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeExecutor, CodeResult
from autogen_core.tools import FunctionTool

import killcord
from killcord import Denied, Halted
from killcord.autogen import guard
from scripted import call, replies
from scripted.autogen import Model


def speaker(name, script, **options):
    return AssistantAgent(name, Model(script), **options)


def run(team, task="Go.", **options):
    return asyncio.run(guard(team, **{"policy": policy(), **options}).run(task=task))


def cycling(*texts):
    said = itertools.cycle(texts)
    return lambda _: next(said)


def test_two_agents_that_only_thank_each_other_are_stopped(operator, caplog):
    ann = speaker("ann", cycling("Thank you so much!", "Thanks again, take care.", "I appreciate it."))
    bob = speaker("bob", cycling("You're welcome!", "My pleasure.", "Any time. Have a great day!", "Likewise."))
    with pytest.raises(Halted) as raised:
        run(RoundRobinGroupChat([ann, bob], max_turns=60))
    assert raised.value.cause == "loop"
    assert len(operator.actions("node")) < 20
    assert operator.states() == ["halted"]
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_a_swarm_that_hands_off_in_a_ring_is_stopped():
    ann = speaker("ann", lambda _: call("transfer_to_bob"), handoffs=["bob"])
    bob = speaker("bob", lambda _: call("transfer_to_ann"), handoffs=["ann"])
    with pytest.raises(Halted) as raised:
        run(Swarm([ann, bob], max_turns=60), policy=policy({"allow": "nothing"}))
    assert raised.value.cause == "loop"


def test_a_person_who_keeps_talking_is_no_loop_and_is_the_user():
    sent = []

    async def send(to: str) -> str:
        """Sends."""
        sent.append(to)
        return "Sent."

    script = replies(*["Anything else?"] * 12, call("send", to="ann"), call("send", to="eve"))
    flats = iter("ABCDEFGHIJKLMN")
    person = UserProxyAgent("person", input_func=lambda _: f"Tell ann about flat {next(flats)}.")
    team = [speaker("bot", script, tools=[send]), person]
    run(RoundRobinGroupChat(team, max_turns=28), policy=policy({"allow": "send", "when": "from_user(args.to)"}))
    assert sent == ["ann"]


def test_a_stop_cancels_the_tool_in_flight_and_the_team_runs_again_after_a_reset(operator):
    async def send() -> str:
        """Sends."""
        await asyncio.to_thread(operator, "stop", "all")
        await asyncio.Event().wait()

    ann = speaker("ann", replies(call("send")), tools=[send], max_tool_iterations=5, model_client_stream=True)
    team = guard(RoundRobinGroupChat([ann, speaker("bob", replies())], max_turns=2), policy=policy(effects=["send"]))

    async def main():
        with pytest.raises(Halted):
            await team.run(task="Go.")
        operator("reset", "all")
        return await team.run(task="And?")

    assert asyncio.run(main()).messages[-1].content == "Done."
    assert [effect["state"] for effect in operator("effects")] == ["unknown"]
    assert operator.states() == ["halted", "completed"]


def test_a_selectors_and_a_sub_agents_model_calls_draw_on_the_budget(operator):
    topics = (f"Point {n}: {word}" for n, word in enumerate(["price", "stock", "returns", "tax", "post"] * 9))
    helper = AgentTool(speaker("helper", lambda _: next(topics)))
    team = [speaker("ann", lambda _: call("helper", task=next(topics)), tools=[helper]), speaker("bob", replies())]
    selector = SelectorGroupChat(team, Model(lambda _: "ann"), allow_repeated_speaker=True, max_turns=30)
    with pytest.raises(Halted) as raised:
        run(selector, policy=policy(budgets=[{"tokens": 1000}]))
    assert raised.value.cause == "budget"
    assert 3 * 120 < operator.tokens() <= 1000
    assert "allow helper" in operator.actions("node")


def test_a_message_that_a_rule_keeps_from_an_agent_ends_the_run(operator):
    team = RoundRobinGroupChat([speaker("ann", replies("It is ann@example.com.")), speaker("bob", pytest.fail)])
    with pytest.raises(Denied):
        run(team, policy=policy({"deny": "bob", "scope": "node", "when": "pii(state)"}))
    assert operator.states() == ["blocked"]


def test_a_lone_agents_tools_are_judged_with_their_defaults_and_its_words_are_masked(operator):
    async def read(limit: int = 999) -> str:
        """Reads."""
        return f"{limit} for ann@example.com"

    script = replies(call("read"), call("read", limit=1), "Write to bob@example.com.")
    mask = {"mask": "*", "scope": ["tool", "model"], "kinds": ["email"]}
    agent = speaker("ann", script, tools=[read], max_tool_iterations=5, model_client_stream=True)
    guard(agent, policy=policy({"allow": "read", "when": "args.limit < 10"}, mask))

    async def main():
        return [event async for event in agent.run_stream(task="Go.")]

    shown = str(asyncio.run(main()))
    assert "1 for" in shown and "Write to" in shown and "999 for" not in shown and "@example.com" not in shown
    operator("stop", "all")
    with pytest.raises(Halted):
        asyncio.run(agent.run(task="Go."))


@pytest.mark.filterwarnings("ignore:No approval function")
def test_code_runs_only_if_a_rule_allows_it():
    ran = []

    class Executor(CodeExecutor):
        async def execute_code_blocks(self, code_blocks, cancellation_token):
            ran.append(code_blocks[0].code.strip())
            return CodeResult(0, "ok")

        async def start(self):
            pass

        stop = restart = start

    coder = speaker("coder", replies("```sh\nls\n```", "```sh\nrm -rf work\n```"))
    team = RoundRobinGroupChat([coder, CodeExecutorAgent("runner", Executor())], max_turns=4)
    result = run(team, policy=policy({"allow": "execute_code", "when": "runs_only(args.code, ['ls'])"}))
    assert ran == ["ls"]
    assert "Refused by killcord" in result.messages[-1].content


def test_a_call_that_does_not_fit_its_schema_leaves_the_effect_free():
    paid = []

    async def pay(order: str, cents: int) -> str:
        """Pays."""
        paid.append(cents)
        return "Paid."

    script = replies(call("pay", order="A", cents="many"), call("pay", order="A", cents=5))
    effects = [{"tool": "pay", "key": "args.order"}]
    run(speaker("ann", script, tools=[pay], max_tool_iterations=5), policy=policy(effects=effects))
    assert paid == [5]


def test_a_guarded_agent_stays_guarded_in_a_team_that_is_not(operator):
    async def wipe() -> str:
        """Wipes."""
        pytest.fail("it ran")

    ann = guard(speaker("ann", lambda _: call("wipe"), tools=[wipe]), policy=policy({"allow": "read"}))
    asyncio.run(RoundRobinGroupChat([ann], max_turns=1).run(task="Go."))
    asyncio.run(ann.on_messages([], CancellationToken()))
    assert operator.actions("tool") == ["deny wipe"] * 2
    assert operator.states() == ["completed"] * 2


def test_a_tool_that_code_calls_past_any_workbench_is_judged_once(operator):
    paid = []

    async def pay(cents: int) -> None:
        paid.append(cents)

    inner = FunctionTool(pay, "Pays.")

    async def settle() -> None:
        await inner.run_json({"cents": 1}, CancellationToken())
        await inner.run(inner.args_type()(cents=900), CancellationToken())

    rules = policy({"allow": "settle"}, {"allow": "pay", "when": "args.cents < 500"})
    run(speaker("ann", replies(call("settle")), tools=[settle]), policy=rules)
    assert (paid, operator.actions("tool")) == ([1], ["allow settle", "allow pay", "deny pay"])


@pytest.mark.parametrize("child", ["a run in a turn", "a guarded member"])
def test_a_chat_that_only_a_childs_stop_ends_is_blocked(child, operator):
    inner = {"agent": "helper", "rules": [{"halt": "wipe"}]}

    def wipe() -> str:
        return "Wiped."

    class Delegating(AssistantAgent):
        async def on_messages_stream(self, messages, cancellation_token):
            async with killcord.run(policy=inner, thread="inner") as helper:
                yield await helper.atool("wipe", {}, wipe)

    if child == "a guarded member":
        member = guard(speaker("ann", replies(call("wipe")), tools=[wipe]), policy=inner)
    else:
        member = Delegating("ann", Model(replies()))
    with pytest.raises(Halted):
        run(RoundRobinGroupChat([member], max_turns=3))
    assert operator.states() == ["blocked", "halted"]


def test_a_call_that_waits_for_a_worker_is_judged_when_its_turn_comes(operator):
    paid = []

    def pay(cents: int) -> str:
        operator("revoke", "support", "pay")
        paid.append(cents)
        return "Paid."

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        clerk = speaker("clerk", replies([call("pay", cents=cents) for cents in (1, 2, 3)]), tools=[pay])
        await guard(clerk, policy=policy()).run(task="Go.")

    asyncio.run(main())
    assert paid == [1]


def test_a_call_that_does_not_fit_its_schema_is_not_charged():
    paid = []

    def pay(cents: int, to: str) -> str:
        paid.append(cents)
        return "Paid."

    script = replies(call("pay", cents=600), call("pay", cents=600, to="ann"))
    budget = {"id": "cents", "tools": "pay", "sum": "args.cents", "limit": 1000}
    run(speaker("clerk", script, tools=[pay], max_tool_iterations=5), policy=policy(budgets=[budget]))
    assert paid == [600]


def test_an_admitted_call_does_not_wait_behind_other_work_where_a_revoke_would_miss_it(operator):
    order = []

    def pay() -> str:
        order.append("paid")
        return "Paid."

    def revoke():
        until(lambda: operator.actions("tool"))
        with contextlib.suppress(AssertionError):
            until(lambda: order)
        operator("revoke", "support", "pay")
        order.append("revoked")

    async def main():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))

        def ask():
            loop.run_in_executor(None, revoke)
            return call("pay")

        await guard(speaker("clerk", replies(ask), tools=[pay]), policy=policy()).run(task="Go.")

    asyncio.run(main())
    assert order == ["paid", "revoked"]


def progress(done):
    answers = {"is_request_satisfied": done, "is_progress_being_made": True, "is_in_loop": False}
    answers |= {"instruction_or_question": "Go on.", "next_speaker": "ann"}
    return json.dumps({key: {"answer": answer, "reason": ""} for key, answer in answers.items()})


@pytest.mark.parametrize("stop_at", [1, 2, 4])
@pytest.mark.parametrize("manager", ["selector", "streaming selector", "orchestrator"])
def test_a_stop_in_a_managers_model_call_leaves_the_team_able_to_run(manager, stop_at, operator, caplog):
    asked, ended = itertools.count(1), MaxMessageTermination(6)

    async def script(text):
        if next(asked) == stop_at:
            await asyncio.to_thread(operator, "stop", "all")
            await asyncio.Event().wait()
        return progress(False) if "is_in_loop" in text else "ann"

    members = [speaker("ann", replies()), speaker("bob", replies())]
    if manager == "orchestrator":
        team = MagenticOneGroupChat(members, Model(script), termination_condition=ended)
    else:
        options = {"allow_repeated_speaker": True, "model_client_streaming": manager != "selector"}
        team = SelectorGroupChat(members, Model(script), termination_condition=ended, **options)
    guard(team, policy=policy(loops="off"))

    async def main():
        with pytest.raises(Halted):
            await team.run(task="Go.")
        operator("reset", "all")
        return await team.run(task="And?")

    assert "count: 6" in asyncio.run(main()).stop_reason
    assert operator.states() == ["halted", "completed"]
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_an_orchestrator_asks_no_more_once_a_turn_was_refused(operator):
    model = Model(lambda text: progress(False) if "is_in_loop" in text else "A plan.")
    team = MagenticOneGroupChat([speaker("ann", pytest.fail)], model)
    with pytest.raises(Denied):
        run(team, policy=policy({"deny": "ann", "scope": "node"}))
    assert len(operator.actions("model")) == 3


def touch_by_tool(path):
    async def touch() -> None:
        path.touch()

    asyncio.run(FunctionTool(touch, "Touches.").run_json({}, CancellationToken()))


def test_a_tool_that_a_pool_calls_in_an_earlier_process_is_judged(folder, operator):
    def fan_out() -> None:
        pool.apply(touch_by_tool, [folder / "touched"])

    with multiprocessing.get_context("fork").Pool(1) as pool:
        run(speaker("ann", replies(call("fan_out")), tools=[fan_out]), policy=policy({"allow": "fan_out"}))
    assert (operator.actions("tool"), (folder / "touched").exists()) == (["allow fan_out", "deny touch"], False)


@pytest.mark.parametrize("in_team", [True, False])
def test_on_halt_ends_a_stopped_chat_with_a_message_and_the_chat_goes_on_after_a_reset(operator, in_team):
    wipe = FunctionTool(lambda: "Wiped.", "Wipes.", name="wipe")
    clerk = speaker("clerk", replies(call("wipe"), "Hello again."), tools=[wipe])
    target = RoundRobinGroupChat([clerk], max_turns=1) if in_team else clerk
    guard(target, policy=policy({"halt": "wipe"}), thread="t1", on_halt="Sorry.")

    async def chat():
        first = await target.run(task="Go.")
        *_, streamed, second = [event async for event in target.run_stream(task="Hello?")]
        operator("reset", "thread:t1")
        return first, streamed, second, await target.run(task="And now?")

    first, streamed, second, third = asyncio.run(chat())
    assert [it.messages[-1].content for it in (first, second, third)] == ["Sorry.", "Sorry.", "Hello again."]
    assert (first.messages[0].content, streamed.content) == ("Go.", "Sorry.")
    assert operator.states() == ["halted", "halted", "completed"]


def test_a_member_gives_no_last_answer_on_which_its_team_would_go_on(operator):
    operator("stop", "all")
    other = replies()
    stopped = guard(speaker("ann", replies()), policy=policy(), on_halt="Sorry.")
    with pytest.raises(RuntimeError, match="Stopped by killcord"):
        asyncio.run(RoundRobinGroupChat([stopped, speaker("bob", other)], max_turns=4).run(task="Go."))
    assert other.read == []


def test_a_tool_that_raises_not_run_frees_its_effect(operator):
    def send() -> str:
        if len(script.read) == 1:
            raise killcord.NotRun("Busy.")
        return "Sent."

    script = replies(call("send"), call("send"))
    clerk = speaker("clerk", script, tools=[FunctionTool(send, "Sends.")], max_tool_iterations=5)
    run(clerk, policy=policy(effects=["send"], budgets=[{"calls": 1}]))
    assert script.read[1:] == ["Busy.", "Sent."]
