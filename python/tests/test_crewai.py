from conftest import needs, policy

needs("crewai")

import asyncio
import itertools
import multiprocessing
import socket
from types import SimpleNamespace

import pytest
from crewai import Agent, CheckpointConfig, Crew, Task
from crewai.agents.agent_adapters.base_agent_adapter import BaseAgentAdapter
from crewai.flow.async_feedback.types import HumanFeedbackPending
from crewai.flow.flow import Flow, listen, start
from crewai.flow.human_feedback import human_feedback
from crewai.state.runtime import RuntimeState
from crewai.tools import tool
from crewai.tools.agent_tools.agent_tools import AgentTools
from crewai.utilities.converter import Converter
from crewai.utilities.internal_instructor import InternalInstructor
from pydantic import BaseModel

from killcord import Denied, Halted, NotRun
from killcord.crewai import _restoring, guard
from scripted import call, replies
from scripted.crewai import agent, crew

SMALL = policy({"allow": "issue_refund", "when": "args.cents < 500"})


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    @tool("Issue Refund")
    def refund(cents: int = 999) -> str:
        """Refunds."""
        paid.append(cents)
        return "Refunded ann@example.com."

    return refund


class Later:
    def request_feedback(self, context, flow):
        raise HumanFeedbackPending(context=context)


def delegate(to, task="Find the missing order."):
    return call("delegate_work_to_coworker", coworker=to, task=task, context="")


def test_every_way_to_kick_off_is_one_guarded_run(refund, paid, operator):
    def clerk(**options):
        return agent(replies(call("issue_refund")), [refund], **options)

    class Refunds(Flow):
        @start()
        def work(self):
            return crew(clerk()).kickoff()

    guard(crew(clerk(native=False)), policy=SMALL).kickoff()
    guard(crew(clerk(), task={"async_execution": True}), policy=SMALL).kickoff_for_each([{"n": 1}])
    asyncio.run(guard(crew(clerk()), policy=SMALL).kickoff_async())
    asyncio.run(guard(crew(clerk(native=False)), policy=SMALL).akickoff())
    list(guard(crew(clerk(), stream=True), policy=SMALL).kickoff())
    guard(clerk(), policy=SMALL).kickoff("Go.")
    guard(Refunds(), policy=SMALL).kickoff()
    crew(guard(clerk(), policy=SMALL)).kickoff()
    assert paid == []
    assert operator.states() == ["completed"] * 8
    assert operator.actions("tool") == ["deny issue_refund"] * 8
    assert operator.tokens() == 8 * 2 * 120
    crew(clerk()).kickoff()
    assert paid == [999]


def test_a_crew_that_delegates_in_a_ring_is_stopped(operator):
    roles, turns = ["ann", "bob", "cyd"], itertools.count(1)

    def passes_to(role):
        return lambda _: delegate(role, f"Take this one, attempt {turn}.") if (turn := next(turns)) < 60 else "Done."

    agents = [agent(passes_to(after), role=role) for role, after in zip(roles, roles[1:] + roles[:1], strict=True)]
    for member in agents:
        member.tools = AgentTools([other for other in agents if other is not member]).tools()
    with pytest.raises(Halted) as raised:
        guard(crew(*agents), policy=policy()).kickoff()
    assert (type(raised.value), raised.value.cause) == (Halted, "loop")
    assert next(turns) < 30
    assert operator.states() == ["halted"]


def test_a_manager_who_hands_out_many_tasks_is_left_alone():
    topics = ["pricing", "the refund rules", "shipping to Norway", "warranty claims", "gift cards", "stock levels"] * 2
    tasks = [f"Summarise {topic} for region {index}." for index, topic in enumerate(topics)]
    manager = agent(replies(*(delegate("bob", task) for task in tasks)), role="ann", allow_delegation=True)
    worker = agent(replies(*(f"Here is what I found on it: {task}" for task in tasks)), role="bob")
    assert guard(crew(manager, worker), policy=policy()).kickoff().raw == "Done."


def test_a_stop_is_not_retried(refund, paid, operator):
    script = replies(lambda: operator("stop", "all") and call("issue_refund"))
    with pytest.raises(Halted):
        guard(
            crew(agent(script, [refund], max_retry_limit=5), task={"async_execution": True}), policy=policy()
        ).kickoff()
    assert (paid, len(script.read)) == ([], 1)


def test_what_one_agent_hands_to_the_next_is_judged(operator):
    first, second = agent(replies("Write to ann@example.com."), role="ann"), agent(pytest.fail, role="bob")
    tasks = [Task(description="Go.", expected_output="Text.", agent=member) for member in (first, second)]
    rules = policy({"deny": "bob", "scope": "node", "when": "pii(state)"})
    with pytest.raises(Denied):
        guard(Crew(agents=[first, second], tasks=tasks), policy=rules).kickoff()
    assert operator.actions("node") == ["allow ann", "deny bob"]
    assert operator.states() == ["blocked"]


def test_results_and_answers_are_masked_and_inputs_are_the_users_words(refund, paid, operator):
    script = replies(call("issue_refund", cents=120), call("issue_refund", cents=130), "Told bob@example.com.")
    mask = {"mask": "*", "scope": ["tool", "model"], "kinds": ["email"]}
    rules = policy({"allow": "*", "when": "from_user(args.cents)"}, mask)
    work = crew(agent(script, [refund]), description="Refund {cents}.")
    output = guard(work, policy=rules, thread=lambda inputs: inputs["ticket"]).kickoff({"cents": 120, "ticket": "t1"})
    assert paid == [120]
    assert output.raw.startswith("Told") and "@example.com" not in output.raw + str(script.read)
    assert operator("ledger.runs", {})[0]["thread"] == "t1"


def test_a_replay_and_a_streamed_kickoff_from_a_checkpoint_are_guarded(refund, paid, operator, monkeypatch):
    def work(**options):
        return crew(agent(replies(*[call("issue_refund"), "Done."] * 2), [refund]), **options)

    guarded = guard(work(), policy=SMALL)
    guarded.kickoff()
    guarded.replay(str(guarded.tasks[0].id))
    # A scripted model cannot be stored in a checkpoint.
    monkeypatch.setattr(Crew, "from_checkpoint", lambda _: work(stream=True))
    list(guard(work(stream=True), policy=SMALL).kickoff(from_checkpoint=CheckpointConfig(restore_from="saved.json")))
    assert (paid, operator.actions("tool")) == ([], ["deny issue_refund"] * 3)


def test_a_flow_that_resumes_after_feedback_is_guarded_and_a_stop_ends_it_between_its_methods(refund, paid, operator):
    class Refunds(Flow):
        @start()
        @human_feedback(message="Go on?", provider=Later())
        def ask(self):
            return "A refund."

        @listen(ask)
        def pay(self):
            with pytest.raises(Denied):
                refund.run()
            operator("stop", "all")

        @listen(pay)
        def wire(self):
            paid.append("wired")

    flow = guard(Refunds(), policy=SMALL)
    assert isinstance(flow.kickoff(), HumanFeedbackPending)
    with pytest.raises(Halted):
        guard(Refunds.from_pending(flow.flow_id), policy=SMALL).resume("Yes.")
    assert (paid, operator.actions("tool")) == ([], ["deny issue_refund"])


def test_the_cache_keeps_no_refusal(refund, paid):
    script = replies(call("issue_refund"), call("look"), call("issue_refund"))

    @tool
    def look() -> str:
        """Looks."""
        return "Looked."

    rules = policy({"allow": "look"}, {"allow": "issue_refund", "when": "called('look')"})
    guard(crew(agent(script, [refund, look]), cache=True), policy=rules).kickoff()
    assert paid == [999]


def test_turning_an_answer_into_json_is_a_model_call(operator, monkeypatch):
    class Answer(BaseModel):
        cents: int

    asked = []
    completions = SimpleNamespace(create=lambda **request: asked.append(request) or Answer(cents=1))
    client = SimpleNamespace(chat=SimpleNamespace(completions=completions))
    monkeypatch.setattr(InternalInstructor, "_create_instructor_client", lambda _: client)

    class Converts(Flow):
        @start()
        def convert(self):
            return Converter(text="One cent.", llm=agent(None).llm, model=Answer, instructions="").to_json()

    assert '"cents": 1' in guard(Converts(), policy=policy()).kickoff()
    with pytest.raises(Denied):
        guard(Converts(), policy=policy({"deny": "*", "scope": "model"})).kickoff()
    assert (len(asked), operator.actions("model")) == (1, ["allow gpt-4o", "deny gpt-4o"])


def test_an_agent_of_another_framework_is_refused():
    methods = {name: lambda *_, **__: pytest.fail("it ran") for name in BaseAgentAdapter.__abstractmethods__}
    foreign = type("Foreign", (BaseAgentAdapter,), {**methods, "__module__": __name__})

    class Asks(Flow):
        @start()
        def ask(self):
            member = foreign(role="clerk", goal="Help.", backstory="None.")
            return member.execute_task(Task(description="Go.", expected_output="Text."))

    with pytest.raises(Denied, match="past killcord"):
        guard(Asks(), policy=policy()).kickoff()


@pytest.mark.parametrize("native", [True, False])
def test_a_cached_answer_passes_the_gate_and_is_not_charged(native, refund, paid, operator):
    def revoke():
        operator("revoke", "support", "issue_refund")
        return call("issue_refund")

    @tool
    def look(n: int) -> str:
        """Looks."""
        return f"Page {n}."

    script = replies(call("issue_refund"), call("look", n=1), call("issue_refund"), call("look", n=2), revoke)
    rules = policy(budgets=[{"id": "cents", "tools": "issue_refund", "sum": "args.cents", "limit": 5000}])
    guard(crew(agent(script, [refund, look], native=native), cache=True), policy=rules).kickoff()
    assert operator.actions("tool")[::2] == ["allow issue_refund", "allow issue_refund", "deny issue_refund"]
    assert not native or ("Refunded" in script.read[3] and "Refused by killcord" in script.read[5])
    assert (paid, [total["spent"] for total in operator("ledger.totals", {})]) == ([999], [999])


def test_calls_to_a_tool_that_does_not_exist_are_stopped(refund):
    with pytest.raises(Halted) as raised:
        guard(crew(agent(replies(*[call("no_such_tool")] * 12), [refund])), policy=policy()).kickoff()
    assert raised.value.cause == "loop"


def test_a_loop_of_cached_answers_is_stopped(refund, paid):
    with pytest.raises(Halted) as raised:
        guard(crew(agent(replies(*[call("issue_refund")] * 40), [refund]), cache=True), policy=policy()).kickoff()
    assert (raised.value.cause, paid) == ("loop", [999])


@pytest.fixture(params=["the same process", "another process"])
def resume(request, operator):
    """Carries on with what was restored, whose next act is a refund that the guard refuses."""

    def check(restore, go):
        if request.param == "another process":
            _restoring._saved.clear()
            with pytest.raises(ValueError, match=r"was guarded.*guard\(\)"):
                go(restore())
        with pytest.raises(Denied):
            go(restore() if request.param == "the same process" else guard(restore(), policy=SMALL, thread="t1"))
        assert {run["thread"] for run in operator("ledger.runs", {})} == {"t1"}

    return check


def test_a_flow_from_pending_keeps_its_guard_or_does_not_run(resume, refund, paid):
    class Refunds(Flow):
        @start()
        @human_feedback(message="Go on?", provider=Later())
        def ask(self):
            return "A refund."

        @listen(ask)
        def pay(self):
            refund.run()

    flow = guard(Refunds(), policy=SMALL, thread=lambda inputs: inputs["ticket"])
    flow.kickoff({"ticket": "t1"})
    resume(lambda: Refunds.from_pending(flow.flow_id), lambda restored: restored.resume("Yes."))
    assert paid == []
    unguarded = Refunds()
    unguarded.kickoff()
    Refunds.from_pending(unguarded.flow_id).resume("Yes.")
    assert paid == [999]


@pytest.mark.parametrize("way", ["from_checkpoint", "fork"])
def test_a_flow_from_a_checkpoint_keeps_its_guard_or_does_not_run(way, resume, refund, paid, folder):
    class Refunds(Flow):
        @start()
        def pay(self):
            refund.run()

    flow = guard(Refunds(), policy=SMALL, thread="t1")
    saved = CheckpointConfig(restore_from=RuntimeState([flow]).checkpoint(str(folder)))
    resume(lambda: getattr(Refunds, way)(saved), lambda restored: restored.kickoff())
    assert paid == []


@pytest.mark.parametrize("guarded", ["crew", "member", "agent"])
def test_a_crew_or_an_agent_from_a_checkpoint_keeps_its_guard(guarded, operator, folder, monkeypatch, request):
    # A scripted model cannot be stored in a checkpoint. This one's port takes no connection.
    closed = socket.socket()
    request.addfinalizer(closed.close)
    closed.bind(("127.0.0.1", 0))
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
    clerk = Agent(role="clerk", goal="Help.", backstory="None.", llm="gpt-4o", max_retry_limit=0)
    whole = clerk if guarded == "agent" else crew(clerk)
    guard(clerk if guarded == "member" else whole, policy=policy())
    saved = CheckpointConfig(restore_from=RuntimeState([whole]).checkpoint(str(folder)))
    operator("stop", "all")
    with pytest.raises(Halted):
        type(whole).fork(saved).kickoff(*(["Go."] if guarded == "agent" else []))


def touch_by_tool(path):
    def touch() -> None:
        """Touches."""
        path.touch()

    return tool(touch).run()


def test_a_tool_that_a_pool_calls_in_an_earlier_process_is_judged(folder):
    class Touches(Flow):
        @start()
        def fan_out(self):
            pool.apply(touch_by_tool, [folder / "touched"])

    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(Denied):
        guard(Touches(), policy=SMALL).kickoff()
    assert not (folder / "touched").exists()


def test_on_halt_is_the_output_of_a_stopped_crew_or_agent(operator, refund, paid):
    options = {"policy": policy({"halt": "issue_refund"}), "on_halt": lambda halted: f"Stopped by a {halted.cause}."}
    stopped = guard(crew(agent(replies(call("issue_refund")), [refund])), **options)
    assert stopped.kickoff().raw == "Stopped by a rule."
    assert guard(agent(replies(call("issue_refund")), [refund]), **options).kickoff("Go.").raw == "Stopped by a rule."
    assert (paid, operator.states()) == ([], ["halted", "halted"])
    with pytest.raises(Halted):
        crew(guard(agent(replies(call("issue_refund")), [refund]), **options)).kickoff()


def test_a_tool_that_raises_not_run_frees_its_effect(operator):
    tries = []

    @tool("Send")
    def send() -> str:
        """Sends."""
        tries.append(1)
        if len(tries) == 1:
            raise NotRun("Busy.")
        return "Sent."

    once = policy(effects=["send"], budgets=[{"calls": 1}])
    guard(crew(agent(replies(call("send"), call("send")), [send])), policy=once).kickoff()
    assert [effect["state"] for effect in operator("effects")] == ["done", "not-run"]
