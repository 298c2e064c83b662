"""The SDK's runs. A guarded runner only marks its call, and the SDK's own entry points then open the run."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, aclosing, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar, Unpack, cast

import agents.run
from agents import Model, Runner, RunState
from agents.run_internal.run_steps import QueueCompleteSentinel

from ..adapter import Adapter, AdapterRun, GuardOptions, active_run, intercept
from ._guardrails import patch_guardrails
from ._handoffs import patch_handoffs
from ._items import conversation
from ._models import get_response, stream_response
from ._patching import NAME, wrap
from ._tools import patch_tools

R = TypeVar("R", bound=type[Runner])


class _Call(NamedTuple):
    #: None for a sub-agent that has no guard of its own.
    adapter: Adapter | None
    agent: Any
    input: Any
    options: dict[str, Any]

    def run(self) -> AbstractAsyncContextManager[AdapterRun]:
        if self.adapter is None:
            return cast(AdapterRun, active_run(NAME)).child()
        config = self.options.get("run_config")
        thread = (
            getattr(self.options.get("session"), "session_id", None)
            or self.options.get("conversation_id")
            or getattr(self.input, "_conversation_id", None)
            or (config.get("group_id") if isinstance(config, dict) else getattr(config, "group_id", None))
        )
        state = getattr(getattr(self.input, "_context", None), "context", None)
        return self.adapter.run({"context": state, **self.options}, thread=thread)

    async def perform(self, work: Callable[[], Any]) -> Any:
        with _marked(None):
            async with self.run() as run:
                if not isinstance(self.input, RunState):
                    system = self.agent.instructions
                    await run.input(conversation(self.input), system if isinstance(system, str) else None)
                return await work()


_CALL: ContextVar[_Call | None] = ContextVar("killcord openai-agents call", default=None)


@contextmanager
def _marked(call: _Call | None) -> Iterator[None]:
    token = _CALL.set(call)
    try:
        yield
    finally:
        _CALL.reset(token)


def _call_of(starting_agent: Any, input: Any, options: dict[str, Any]) -> _Call | None:
    return _CALL.get() or (_Call(None, starting_agent, input, options) if active_run(NAME) else None)


async def _run(original: Any, runner: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
    work = functools.partial(original, runner, starting_agent, input, **options)
    call = _call_of(starting_agent, input, options)
    return await (call.perform(work) if call else work())


def _run_streamed(original: Any, runner: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
    call = _call_of(starting_agent, input, options)
    # The task that the SDK starts here inherits the mark.
    with _marked(call):
        result = original(runner, starting_agent, input, **options)
    if call:
        result.stream_events = functools.partial(_events, result.stream_events, result.run_loop_task)
    return result


async def _events(read: Callable[[], Any], task: asyncio.Task[Any]) -> AsyncIterator[Any]:
    """The SDK's stream is over before the run has ended, so it may miss the run's error."""
    async with aclosing(read()) as events:
        async for event in events:
            yield event
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()


async def _start_streaming(original: Any, **arguments: Any) -> Any:
    call, work = _CALL.get(), functools.partial(original, **arguments)
    if call is None:
        return await work()
    try:
        return await call.perform(work)
    except Exception:
        # A run that could not start has not ended its stream.
        result = arguments["streamed_result"]
        if not result.is_complete:
            result.is_complete = True
            result._event_queue.put_nowait(QueueCompleteSentinel())
        raise


@functools.cache
def _patch() -> None:
    patch_tools()
    patch_handoffs()
    patch_guardrails()
    intercept(NAME, Model, "get_response", get_response)
    intercept(NAME, Model, "stream_response", stream_response)
    wrap(agents.run.AgentRunner, "run", _run, called_in=agents.run)
    wrap(agents.run.AgentRunner, "run_streamed", _run_streamed, called_in=agents.run)
    wrap(agents.run, "start_streaming", _start_streaming, called_in=agents.run)


def guard(runner: R, /, **options: Unpack[GuardOptions]) -> R:
    """Returns a guarded `Runner`. Each `run`, `run_sync` or `run_streamed` of it is a run.

    A stopped run raises `Halted`, or ends with the text that `on_halt` gives. A refused tool call goes back to the
    model as that call's result. `thread` and `labels` may be functions of the run's keyword arguments, as a dict.
    """
    if not (isinstance(runner, type) and issubclass(runner, Runner)):
        raise TypeError("guard() takes the class Runner, as in `runner = guard(Runner)`.")
    if hasattr(runner, "_killcord_adapter"):
        raise ValueError("guard() was given a runner that is guarded already.")
    adapter = Adapter(NAME, **options)
    _patch()

    async def run(starting_agent: Any, input: Any, **given: Any) -> Any:
        with _marked(_Call(adapter, starting_agent, input, given)):
            return await runner.run(starting_agent, input, **given)

    def start(method: Any, starting_agent: Any, input: Any, *args: Any, **given: Any) -> Any:
        context = {"context": args[0]} if args else {}
        with _marked(_Call(adapter, starting_agent, input, {**context, **given})):
            return method(starting_agent, input, *args, **given)

    methods = {name: functools.partial(start, getattr(runner, name)) for name in ("run_sync", "run_streamed")}
    members = {name: staticmethod(cast(Any, method)) for name, method in {"run": run, **methods}.items()}
    return cast(R, type("GuardedRunner", (runner,), {**members, "_killcord_adapter": adapter}))
