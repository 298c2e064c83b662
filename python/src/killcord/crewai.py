"""killcord for CrewAI: `guard(crew)` puts its agents' turns, tools and models behind the gate.

CrewAI runs a call whose hook has crashed, so this uses no hooks: it stands around the calls themselves.
"""

import functools
import itertools
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from crewai import Agent, Crew
from crewai.agents.agent_builder.base_agent import BaseAgent
from crewai.flow.flow import Flow
from crewai.hooks import HookAborted
from crewai.llms.base_llm import BaseLLM
from crewai.tools.base_tool import BaseTool
from crewai.tools.structured_tool import CrewStructuredTool
from crewai.tools.tool_failure import ToolFailure
from crewai.types.usage_metrics import UsageMetrics
from crewai.utilities.agent_utils import is_inside_event_loop
from crewai.utilities.string_utils import sanitize_tool_name

from ._boundary import call_within, enter
from ._errors import Denied, Halted
from ._models import ModelStep, usage_of, without_attachments
from ._pace import AWAITING, BLOCKING, Pace, finish
from ._patch import patch_family, require
from ._place import HERE, Place
from ._plain import as_text, restored, rough_or_none
from ._source import Labels, Policy, Predicate, Source
from ._step import Step
from ._wire.line import Message

__all__ = ["guard"]

_DOOR = "crewai"
_CHAIN = "crewai chain"

G = TypeVar("G", bound=Crew | Agent | Flow[Any])


class _Stopping(Halted, HookAborted):
    """CrewAI catches an error and tries again, unless it is a `HookAborted`."""

    source = None

    def __init__(self, halted: Halted) -> None:
        Exception.__init__(self, *halted.args)
        vars(self).update(vars(halted))


class _Blocking(Denied, HookAborted):
    """A refusal that has no tool result to go in."""

    source = None

    def __init__(self, denial: Denied) -> None:
        Exception.__init__(self, *denial.args)
        vars(self).update(vars(denial))


@dataclass(frozen=True)
class _Guarding:
    source: Source
    thread: str | Callable[[Mapping[str, Any]], str] | None
    labels: Labels | Callable[[Mapping[str, Any]], Labels] | None


@dataclass
class _Kickoff:
    owner: object
    #: Counts model calls, so that the tool calls of one reply are known as such.
    asked: Iterator[int] = field(default_factory=itertools.count)
    reply: int = 0


#: By `id`, since a crew is a pydantic model and cannot be a key.
_guarded: dict[int, _Guarding] = {}


def _mark(target: object, guarding: _Guarding) -> None:
    _guarded[id(target)] = guarding
    weakref.finalize(target, _guarded.pop, id(target), None)


async def _unretried(pending: Any) -> Any:
    try:
        return await pending
    except HookAborted:
        raise
    except Halted as halted:
        raise _Stopping(halted) from None
    except Denied as denial:
        raise _Blocking(denial) from denial


def _words(target: object, inputs: object) -> list[str]:
    """What the app wrote and passed in. A task's output never counts, though later tasks are given it."""
    if isinstance(target, Crew):
        tasks = [task._original_description or task.description for task in target.tasks]
    else:
        tasks = []
    if isinstance(inputs, list):
        inputs = [message.get("content") for message in inputs if message.get("role") in ("user", "system")][-1:]
    values = inputs.values() if isinstance(inputs, Mapping) else inputs if isinstance(inputs, list) else [inputs]
    return [*tasks, *(as_text(value) for value in values if value is not None)]


async def _kick_off(pace: Pace, target: Any, guarding: _Guarding, go: Callable[[], Any], inputs: Any) -> Any:
    given = inputs if isinstance(inputs, Mapping) else {}
    thread = guarding.thread(given) if callable(guarding.thread) else guarding.thread
    labels = guarding.labels(given) if callable(guarding.labels) else guarding.labels
    outer = await enter(pace, guarding.source, _DOOR, thread=thread, labels=labels)
    role = str(target.role).strip() if isinstance(target, Agent) else None
    place = Place(outer.session, node=role, actor=role, doors={**outer.doors, _DOOR: _Kickoff(target), _CHAIN: ()})

    async def work() -> Any:
        await place.session.offer(pace, {"op": "hear", "texts": _words(target, inputs), "fresh": True})
        try:
            return await pace.call(go)
        except _Blocking as blocking:
            raise blocking.__cause__ or blocking from None

    return await call_within(pace, place, work if pace.awaits else lambda: finish(work()))


def _patch_kickoff(owner: type, name: str, pace: Pace) -> None:
    original = getattr(owner, name)

    def begin(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        guarding, place = _guarded.get(id(target)), HERE.get()
        inside = place and _DOOR in place.doors and place.doors[_DOOR].owner is target
        # A streaming kickoff only starts a thread or a task, which kicks off again.
        if guarding is None or inside or getattr(target, "stream", False) is True:
            return original(target, *args, **kwargs)
        inputs = args[0] if args else kwargs.get("inputs", kwargs.get("messages"))
        running = _kick_off(pace, target, guarding, lambda: original(target, *args, **kwargs), inputs)
        return running if pace.awaits else finish(running)

    @functools.wraps(original)
    def kickoff(target: Any, /, *args: Any, **kwargs: Any) -> Any:
        # Inside an event loop, an agent's kickoff returns the coroutine of its async one.
        if isinstance(target, Agent) and id(target) in _guarded and is_inside_event_loop():
            return original(target, *args, **kwargs)
        return begin(target, args, kwargs)

    @functools.wraps(original)
    async def kickoff_async(target: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await begin(target, args, kwargs)

    setattr(owner, name, kickoff_async if pace.awaits else kickoff)


def _patch_copy(owner: Any) -> None:
    """`kickoff_for_each`, `train` and `test` each run copies."""
    original = owner.copy

    @functools.wraps(original)
    def copy(target: object, /, *args: Any, **kwargs: Any) -> Any:
        copied = original(target, *args, **kwargs)
        if guarding := _guarded.get(id(target)):
            _mark(copied, guarding)
        return copied

    owner.copy = copy


async def _turn(pace: Pace, place: Place, agent: Any, go: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    given = dict(zip(("task", "context"), args, strict=False), **kwargs)
    role, chain = str(agent.role).strip(), place.doors[_CHAIN]
    state = {"task": given["task"].description, "context": given.get("context"), "from": chain[-1] if chain else None}
    # A delegation is seen when it returns, and one that goes round a ring never does.
    if chain and (chain[-1], role) in itertools.pairwise(chain):
        handover = {"kind": "call", "actor": chain[-1], "name": "handover", "args": {"to": role}, "result": ""}
        await place.session.offer(pace, {"op": "see", "step": handover})
    inner = place._replace(node=role, actor=role).opened(_CHAIN, (*chain, role))
    step = Step(inner, "node", role, state=state, owner=agent)
    return await _unretried(step.perform(pace, lambda: go(*args, **kwargs)))


class _ToolCall(Step):
    def outcome(self, result: Any) -> Message:
        return {"result": rough_or_none(result), "failed": isinstance(result, ToolFailure)}


async def _pass_tool(pace: Pace, place: Place, tool: Any, args: object, work: Callable[[], Any]) -> Any:
    reply = f"{place.session.id} {place.doors[_DOOR].reply}"
    step = _ToolCall(place, "tool", sanitize_tool_name(tool.name), args, owner=tool, reply=reply)

    async def answer() -> Any:
        try:
            result = await step.perform(pace, work)
        except Denied as denial:
            # A flow's own code gets the error. A model gets text, unless that would become the task's answer.
            if place.node is None:
                raise
            if tool.result_as_answer:
                raise RuntimeError(str(denial)) from None
            return str(denial)
        return "\n\n".join([as_text(result), *step.notes]) if step.repeated else result

    return await _unretried(answer())


async def _run_tool(pace: Pace, place: Place, tool: Any, go: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    named = dict(zip(tool.args_schema.model_fields, args, strict=False), **kwargs) if args else None
    return await _pass_tool(pace, place, tool, named or tool._validate_kwargs(kwargs), lambda: go(*args, **kwargs))


async def _invoke_tool(pace: Pace, place: Place, tool: Any, go: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    parsed = tool._parse_args(args[0] if args else kw["input"])
    return await _pass_tool(pace, place, tool, parsed, lambda: go(*args, **kw))


class _ModelCall(ModelStep):
    def __init__(self, place: Place, model: BaseLLM, messages: Any, tools: object) -> None:
        listed = isinstance(messages, list)
        prompt = (
            [{**it, "content": without_attachments(it.get("content") or "")} for it in messages] if listed else messages
        )
        provider, _, name = model.model.partition("/")
        super().__init__(
            place,
            model,
            name or model.model,
            messages=messages,
            prompts=[
                [{key: value for key, value in it.items() if key != "files"} for it in prompt] if listed else prompt
            ],
            tools=tools,
            provider=provider if name else model.provider,
            max_tokens=getattr(model, "max_completion_tokens", None) or getattr(model, "max_tokens", None),
        )
        self.used = UsageMetrics()
        # A streaming model hands its tokens to CrewAI's listeners as they come, before any rule could judge them.
        self._described["withholds"] = not getattr(model, "stream", False)

    def outcome(self, result: Any) -> Message:
        used = self.used
        usage = usage_of(
            used.prompt_tokens, used.completion_tokens, used.cached_prompt_tokens, used.cache_creation_tokens
        )
        return {"result": rough_or_none(result), "usage": usage}

    async def release(self, pace: Pace, result: Any) -> Any:
        if isinstance(result, list):
            return result
        plain = self.readable(result, "The call ran, but its result")
        return restored(result, plain, await self.answer(pace, result, as_text(plain), plain))


async def _call_model(pace: Pace, place: Place, model: Any, go: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    messages, rest = (args[0], args[1:]) if args else (kw.pop("messages"), ())
    kickoff: _Kickoff = place.doors[_DOOR]
    kickoff.reply = next(kickoff.asked)
    call = _ModelCall(place, model, messages, rest[0] if rest else kw.get("tools"))

    def ask() -> Any:
        if not (note := call.note):
            return go(messages, *rest, **kw)
        noted = f"{messages}\n\n{note}" if isinstance(messages, str) else [*messages, {"role": "user", "content": note}]
        return go(noted, *rest, **kw)

    return await _unretried(call.perform(pace, ask))


def _patch_usage() -> None:
    """A model's own totals are shared by all its calls, so each report is caught on its way there."""
    track = BaseLLM._track_token_usage_internal

    @functools.wraps(track)
    def track_for_call(model: BaseLLM, usage_data: dict[str, Any]) -> None:
        track(model, usage_data)
        place = HERE.get()
        if place and isinstance(place.step, _ModelCall) and (used := UsageMetrics.from_provider_dict(usage_data)):
            place.step.used.add_usage_metrics(used)

    BaseLLM._track_token_usage_internal = track_for_call  # type: ignore[method-assign, assignment]


@functools.cache
def _patch() -> None:
    require("crewai", BaseTool, "run", "arun", "_validate_kwargs")
    require("crewai", CrewStructuredTool, "invoke", "ainvoke", "_parse_args")
    require("crewai", BaseLLM, "call", "acall", "_track_token_usage_internal")
    require("crewai", BaseAgent, "execute_task", "aexecute_task")
    for owner, awaited in ((Crew, "akickoff"), (Agent, "kickoff_async"), (Flow, "kickoff_async")):
        _patch_kickoff(owner, "kickoff", BLOCKING)
        _patch_kickoff(owner, awaited, AWAITING)
    _patch_copy(Crew)
    _patch_copy(Agent)
    _patch_usage()
    patch_family(BaseAgent, _DOOR, {"execute_task": ("call", _turn), "aexecute_task": ("async call", _turn)})
    patch_family(BaseTool, _DOOR, {"run": ("call", _run_tool), "arun": ("async call", _run_tool)})
    patch_family(CrewStructuredTool, _DOOR, {"invoke": ("call", _invoke_tool), "ainvoke": ("async call", _invoke_tool)})
    patch_family(BaseLLM, _DOOR, {"call": ("call", _call_model), "acall": ("async call", _call_model)})


def guard(
    crew: G,
    *,
    policy: Policy | None = None,
    thread: str | Callable[[Mapping[str, Any]], str] | None = None,
    labels: Labels | Callable[[Mapping[str, Any]], Labels] | None = None,
    predicates: Mapping[str, Predicate] | None = None,
    ledger: Literal["memory"] | None = None,
) -> G:
    """Guards a crew, a flow or a lone agent in place, and returns it. Each kickoff is a run.

    It raises `Halted` when the run is stopped. A refused tool call goes back to the model as that call's result.
    `thread` and `labels` may be functions of the kickoff's inputs.
    """
    if not isinstance(crew, Crew | Agent | Flow):
        raise TypeError("guard() takes a Crew, a Flow or an Agent. For a @CrewBase class, give it what crew() returns.")
    if id(crew) in _guarded:
        raise ValueError("guard() was given a crew that is guarded already.")
    guarding = _Guarding(Source(policy, predicates, ledger), thread, labels)
    _patch()
    _mark(crew, guarding)
    return crew
