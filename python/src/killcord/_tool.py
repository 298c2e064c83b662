"""The decorator that makes any function a guarded tool."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Collection
from contextlib import aclosing
from typing import Any, TypeVar, cast, overload

from ._context import live_context
from ._io_mode import ASYNC, BLOCKING, IOMode, is_async, iterate_blocking, run_blocking
from ._lifecycle import EndingRun, start_run
from ._policy_source import PolicySource
from ._step import Step

F = TypeVar("F", bound=Callable[..., Any])


class _Decorated(Step):
    pass


class _Tool:
    def __init__(self, function: Callable[..., Any], name: str, ignore: Collection[str]) -> None:
        self._function = function
        self._name = name
        self._signature = inspect.signature(function)
        parameters = self._signature.parameters
        if isinstance(ignore, str) or not all(ignored in parameters for ignored in ignore):
            raise ValueError(f"`ignore` must list parameters of {name}, which has: {', '.join(parameters)}.")
        self._ignored = {*ignore, *({"self", "cls"} & {next(iter(parameters), "")})}
        self._keywords = next((name for name, it in parameters.items() if it.kind is it.VAR_KEYWORD), None)

    def _args(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        named = {name: value for name, value in bound.arguments.items() if name not in self._ignored}
        # A positional-only parameter may share its name with a keyword, and is what a rule means by it.
        return {**named.pop(self._keywords or "", {}), **named}

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any], edits: dict[str, Any]) -> Any:
        if not edits:
            return self._function(*args, **kwargs)
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        for name, value in edits.items():
            declared = name in bound.arguments and name != self._keywords and name not in self._ignored
            (bound.arguments if declared else bound.arguments[self._keywords or ""])[name] = value
        return self._function(*bound.args, **bound.kwargs)

    async def call(self, io: IOMode, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        named, joined = self._args(args, kwargs), live_context()
        context = joined or await start_run(io, PolicySource(), "python")
        step = _Decorated(context, "tool", self._name, named)
        step.accepts = lambda _: True
        async with EndingRun(io, None if joined else context.session):
            result = await step.perform(io, lambda: self._run(args, kwargs, step.edits))
            context.session.notes.extend(step.notes)
        return result

    async def stream(self, io: IOMode, args: tuple[Any, ...], kwargs: dict[str, Any]) -> AsyncGenerator[Any, None]:
        named, joined = self._args(args, kwargs), live_context()
        context = joined or await start_run(io, PolicySource(), "python")
        step = _Decorated(context, "tool", self._name, named)
        step.accepts = lambda _: True
        items = step.stream(io, lambda: self._run(args, kwargs, step.edits), list, lambda whole: whole or [])
        async with EndingRun(io, None if joined else context.session):
            async with aclosing(items):
                async for item in items:
                    yield item
            context.session.notes.extend(step.notes)


def _guarded(function: Callable[..., Any], tool: _Tool) -> Callable[..., Any]:
    """Frameworks ask what kind of function a tool is, so the guarded one is of the same kind."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return run_blocking(tool.call(BLOCKING, args, kwargs))

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await tool.call(ASYNC, args, kwargs)

    def stream(*args: Any, **kwargs: Any) -> Any:
        yield from iterate_blocking(tool.stream(BLOCKING, args, kwargs))

    async def stream_async(*args: Any, **kwargs: Any) -> Any:
        async with aclosing(tool.stream(ASYNC, args, kwargs)) as items:
            async for item in items:
                yield item

    if is_async(function):
        return call_async
    if inspect.isasyncgenfunction(function):
        return stream_async
    return stream if inspect.isgeneratorfunction(function) else call


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, name: str | None = None, ignore: Collection[str] = ()) -> Callable[[F], F]: ...
def tool(function: F | None = None, /, *, name: str | None = None, ignore: Collection[str] = ()) -> Any:
    """Puts a function behind the gate. Rules see its arguments by name, with defaults, but for those in `ignore`.

    A call inside a run belongs to that run. Any other is a run of its own, under `./killcord.yaml`.
    """

    def decorate(function: F) -> F:
        named = name or getattr(function, "__name__", None)
        if not callable(function) or not isinstance(named, str):
            raise TypeError('Use it as @killcord.tool, or with a name: @killcord.tool(name="issue_refund").')
        return cast(F, functools.wraps(function)(_guarded(function, _Tool(function, named, ignore))))

    return decorate if function is None else decorate(function)
