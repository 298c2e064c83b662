import copy
import functools
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar, Unpack, cast

from pydantic_ai import Agent, UserError, tool_manager
from pydantic_ai.agent import abstract
from pydantic_ai.models import Model

from ..adapter import Adapter, AdapterRun, GuardOptions, active_run, intercept
from ._external_tools import patch_external_tools
from ._messages import conversation
from ._models import request, request_stream
from ._outputs import patch_outputs
from ._patching import ADAPTER, NAME, wrap
from ._results import judge_history, patch_results
from ._tools import execute_tool
from ._ui import patch_ui

A = TypeVar("A", bound=Agent[Any, Any])


def _system_prompt(agent: Any) -> str:
    """Only fixed text. A function may paste in what a tool returned."""
    given = (getattr(it, "instruction", it) for it in (*agent._system_prompts, *agent._instructions))
    return "\n\n".join(it for it in given if isinstance(it, str))


def _threads(options: dict[str, Any], history: list[Any]) -> dict[str, Any]:
    given = options.get("conversation_id")
    if given and given != "new":
        return {"thread": given}
    known = [getattr(it, "conversation_id", None) for it in (options.get("conversation"), *reversed(history))]
    if not given and any(known):
        return {"default_thread": next(filter(None, known))}
    # The framework would make this id up. A later run finds it in the history, and is on the same thread.
    made = str(uuid.uuid4())
    if options.get("conversation") is None:
        options["conversation_id"] = made
    return {"default_thread": made}


async def _judged_history(run: AdapterRun, agent: Any, history: list[Any], options: dict[str, Any]) -> list[Any]:
    """Puts it in `options` too. The app's own messages stay as they are."""
    judged = await judge_history(run, history, [*agent.toolsets, *(options.get("toolsets") or ())])
    if any(new is not old for new, old in zip(judged, history, strict=True)):
        if options.get("message_history"):
            options["message_history"] = judged
        else:
            options["conversation"] = copy.copy(options["conversation"])
            options["conversation"].messages = judged
    return judged


@asynccontextmanager
async def _iterate_as_run(original: Any, agent: Any, user_prompt: Any = None, **options: Any) -> AsyncIterator[Any]:
    adapter: Adapter | None = vars(agent).get(ADAPTER)
    history = [*(options.get("message_history") or getattr(options.get("conversation"), "messages", ()))]
    if adapter:
        entering = adapter.run(options, **_threads(options, history))
    else:
        entering = cast(AdapterRun, active_run(NAME)).child()
    async with entering as run:
        if history:
            history = await _judged_history(run, agent, history, options)
        if user_prompt is not None or not options.get("deferred_tool_results"):
            await run.input(conversation(history, user_prompt), _system_prompt(agent))
        async with original(agent, user_prompt, **options) as agent_run:
            yield agent_run


def _iterate(original: Any, agent: Any, /, *args: Any, **options: Any) -> Any:
    """Every way to run an agent comes to this method, except a realtime session."""
    if ADAPTER in vars(agent) or active_run(NAME):
        return _iterate_as_run(original, agent, *args, **options)
    return original(agent, *args, **options)


def _open_realtime_session(original: Any, agent: Any, /, *args: Any, **options: Any) -> Any:
    if ADAPTER in vars(agent):
        raise UserError(
            "killcord cannot meter or stop a realtime session, so a guarded agent cannot open one. "
            "Open it on an agent that is not guarded, and put @killcord.tool on that agent's tools."
        )
    return original(agent, *args, **options)


@functools.cache
def _patch() -> None:
    wrap(tool_manager.ToolManager, "_raw_execute", execute_tool, called_in=tool_manager)
    patch_external_tools()
    patch_results()
    patch_outputs()
    patch_ui()
    intercept(NAME, Model, "request", request)
    intercept(NAME, Model, "request_stream", request_stream)
    wrap(Agent, "iter", _iterate, called_in=abstract)
    wrap(Agent, "_open_realtime_session", _open_realtime_session, called_in=abstract)


def guard(agent: A, /, **options: Unpack[GuardOptions]) -> A:
    """Guards an agent in place, and returns it. Each `run`, `run_sync`, `run_stream` or `iter` is a run.

    A stopped run raises `Halted`, or ends with the text that `on_halt` gives. A refused tool call goes back to the
    model as that call's result. `thread` and `labels` may be functions of the run's keyword arguments, as a dict.
    """
    if not isinstance(agent, Agent):
        raise TypeError("guard() takes a pydantic_ai.Agent. Guard the agent first, and wrap it afterwards.")
    if ADAPTER in vars(agent):
        raise ValueError("guard() was given an agent that is guarded already.")
    adapter = Adapter(NAME, **options)
    _patch()
    vars(agent)[ADAPTER] = adapter
    return agent
