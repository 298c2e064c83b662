import functools
import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal, TypeVar

from crewai import Agent, Crew
from crewai.agents.agent_builder.base_agent import BaseAgent
from crewai.crews.crew_output import CrewOutput
from crewai.flow.flow import Flow
from crewai.lite_agent_output import LiteAgentOutput
from crewai.llms.base_llm import BaseLLM
from crewai.state.checkpoint_config import apply_checkpoint
from crewai.tools.base_tool import BaseTool
from crewai.tools.structured_tool import CrewStructuredTool
from crewai.utilities.agent_utils import is_inside_event_loop
from crewai.utilities.internal_instructor import InternalInstructor

from .._context import CURRENT, RunContext
from .._errors import Denied, Halted
from .._io_mode import ASYNC, BLOCKING, IOMode, run_blocking
from .._json_values import as_text
from .._last_answer import OnHalt, check_on_halt, last_answer
from .._lifecycle import call_as_run, start_run
from .._patch import patch, patch_family, require
from .._policy_source import Labels, Policy, PolicySource, Predicate, Redactor
from .._provider_http import patch_httpx
from ._kickoff import CHAIN, DOOR, DeniedAbort, Kickoff
from ._models import call_model, convert, patch_usage
from ._registry import GuardSettings, Registration, register, registration_of
from ._restoring import patch_restoring
from ._tools import invoke_tool, patch_cache, run_tool
from ._turns import take_step, take_turn

G = TypeVar("G", bound=Crew | Agent | Flow[Any])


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


async def _kick_off(
    io: IOMode, target: Any, registration: Registration, call_original: Callable[[], Any], inputs: Any
) -> Any:
    settings = registration.settings
    if settings is None:
        raise ValueError(
            f"This {type(target).__name__} was guarded when it was saved, and this process does not have that guard. "
            "Give it to guard() before it runs."
        )
    given = inputs if isinstance(inputs, Mapping) else {}
    thread = settings.thread(given) if callable(settings.thread) else settings.thread
    labels = settings.labels(given) if callable(settings.labels) else settings.labels
    registration.latest = GuardSettings(settings.source, thread, labels, settings.on_halt)
    outer = await start_run(io, settings.source, DOOR, thread=thread, labels=labels)
    role = str(target.role).strip() if isinstance(target, Agent) else None
    context = RunContext(outer.session, node=role, actor=role, doors={**outer.doors, DOOR: Kickoff(target), CHAIN: ()})

    fresh = inputs is not None or not isinstance(target, Agent)

    async def work() -> Any:
        await context.session.try_request(io, {"op": "hear", "texts": _words(target, inputs), "fresh": fresh})
        try:
            return await io.call(call_original)
        except DeniedAbort as blocking:
            raise (blocking.__cause__ if isinstance(blocking.__cause__, Denied) else blocking) from None

    return await call_as_run(io, context, work if io.is_async else lambda: run_blocking(work()))


async def _or_last_answer(io: IOMode, target: Any, on_halt: OnHalt, running: Awaitable[Any]) -> Any:
    try:
        return await running
    except Halted as halted:
        text = await last_answer(io, on_halt, halted)
    if isinstance(target, Agent):
        return LiteAgentOutput(raw=text, agent_role=target.role)
    return CrewOutput(raw=text) if isinstance(target, Crew) else text


def _patch_kickoff(owner: type, name: str, io: IOMode) -> None:
    original = getattr(owner, name)
    signature = inspect.signature(original)

    def begin(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        registration, context = registration_of(target), CURRENT.get()
        inside = context and DOOR in context.doors and context.doors[DOOR].owner is target
        if registration is None or inside:
            return original(target, *args, **kwargs)
        given = signature.bind(target, *args, **kwargs)
        # CrewAI would kick off a new crew, which it builds from the checkpoint.
        if getattr(checkpoint := given.arguments.get("from_checkpoint"), "restore_from", None) is not None:
            restored = apply_checkpoint(target, checkpoint)
            register(restored, Registration(registration.settings))
            given.arguments["from_checkpoint"] = None
            return getattr(restored, name)(*given.args[1:], **given.kwargs)
        # A streaming kickoff only starts a thread or a task, which kicks off again.
        if "kickoff" in name and getattr(target, "stream", False) is True:
            return original(target, *args, **kwargs)
        inputs = next(
            (given.arguments[key] for key in ("inputs", "messages", "feedback") if key in given.arguments), None
        )
        running = _kick_off(io, target, registration, lambda: original(target, *args, **kwargs), inputs)
        # A crew that is not guarded would take its agent's last answer for a finished task, and go on.
        if registration.settings and "execute_task" not in name:
            running = _or_last_answer(io, target, registration.settings.on_halt, running)
        return running if io.is_async else run_blocking(running)

    @functools.wraps(original)
    def kickoff(target: Any, /, *args: Any, **kwargs: Any) -> Any:
        # Inside an event loop, an agent's kickoff returns the coroutine of its async one.
        if name == "kickoff" and isinstance(target, Agent) and registration_of(target) and is_inside_event_loop():
            return original(target, *args, **kwargs)
        return begin(target, args, kwargs)

    @functools.wraps(original)
    async def kickoff_async(target: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await begin(target, args, kwargs)

    setattr(owner, name, kickoff_async if io.is_async else kickoff)


def _patch_copy(owner: Any) -> None:
    """`kickoff_for_each`, `train` and `test` each run copies."""
    original = owner.copy

    @functools.wraps(original)
    def copy(target: object, /, *args: Any, **kwargs: Any) -> Any:
        copied = original(target, *args, **kwargs)
        if registration := registration_of(target):
            register(copied, Registration(registration.settings, restored=registration.restored))
        return copied

    owner.copy = copy


def patch_crewai() -> None:
    require("crewai", BaseTool, "run", "arun", "_validate_kwargs")
    require("crewai", CrewStructuredTool, "invoke", "ainvoke", "_parse_args")
    require("crewai", BaseLLM, "call", "acall", "_track_token_usage_internal")
    require("crewai", BaseAgent, "execute_task", "aexecute_task")
    require("crewai", Flow, "_execute_method", "resume_async")
    for owner, awaited in ((Crew, "akickoff"), (Agent, "kickoff_async"), (Flow, "kickoff_async")):
        _patch_kickoff(owner, "kickoff", BLOCKING)
        _patch_kickoff(owner, awaited, ASYNC)
    _patch_kickoff(Crew, "replay", BLOCKING)
    _patch_kickoff(Flow, "resume_async", ASYNC)
    _patch_copy(Crew)
    _patch_copy(Agent)
    patch_usage()
    patch_httpx()
    patch_cache()
    patch_restoring()
    patch(Flow, "_execute_method", DOOR, "async call", take_step)
    patch(InternalInstructor, "to_pydantic", DOOR, "call", convert)
    patch_family(BaseAgent, DOOR, {"execute_task": ("call", take_turn), "aexecute_task": ("async call", take_turn)})
    patch_family(BaseTool, DOOR, {"run": ("call", run_tool), "arun": ("async call", run_tool)})
    patch_family(CrewStructuredTool, DOOR, {"invoke": ("call", invoke_tool), "ainvoke": ("async call", invoke_tool)})
    patch_family(BaseLLM, DOOR, {"call": ("call", call_model), "acall": ("async call", call_model)})
    # A guarded agent may be given its tasks by a crew that is not guarded.
    _patch_kickoff(Agent, "execute_task", BLOCKING)
    _patch_kickoff(Agent, "aexecute_task", ASYNC)


def doors_in_worker() -> dict[str, Any]:
    return {DOOR: Kickoff(None), CHAIN: ()}


def guard(
    crew: G,
    /,
    *,
    policy: Policy | None = None,
    thread: str | Callable[[Mapping[str, Any]], str] | None = None,
    labels: Labels | Callable[[Mapping[str, Any]], Labels] | None = None,
    predicates: Mapping[str, Predicate] | None = None,
    redact: Redactor | None = None,
    ledger: Literal["memory"] | None = None,
    on_halt: OnHalt = None,
) -> G:
    """Guards a crew, a flow or a lone agent in place, and returns it. Each kickoff is a run.

    A stopped run raises `Halted`, or returns the text that `on_halt` gives. A refused tool call goes back to the model
    as that call's result. `thread` and `labels` may be functions of the kickoff's inputs.
    """
    if not isinstance(crew, Crew | Agent | Flow):
        raise TypeError("guard() takes a Crew, a Flow or an Agent. For a @CrewBase class, give it what crew() returns.")
    if (registration := registration_of(crew)) and not registration.restored:
        raise ValueError("guard() was given a crew that is guarded already.")
    source = PolicySource(policy, predicates, ledger, redact)
    register(crew, Registration(GuardSettings(source, thread, labels, check_on_halt(on_halt))))
    return crew
