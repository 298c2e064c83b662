"""An adapter and its runs."""

import inspect
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, Unpack

from .._context import CURRENT, RunContext, UseContext, live_context
from .._errors import Halted
from .._io_mode import ASYNC, IOMode
from .._json_values import to_lossy_json_or_none
from .._last_answer import OnHalt, check_on_halt, last_answer
from .._lifecycle import end_run, start_run
from .._patch import patch_family
from .._policy_source import Labels, Policy, PolicySource, Predicate, Redactor
from .._provider_http import patch_httpx
from .._session import Session
from ._model_call import ModelCall, ModelRequest, model_call
from ._patch_function import PATCHING
from ._tool_call import ToolResult, ToolStep, call_tool, check_tool_result, hand_off


class GuardOptions(TypedDict, total=False):
    """The options of every guard. `thread` and `labels` may be functions of the framework's call."""

    policy: Policy | None
    thread: str | Callable[[Any], str | None] | None
    labels: Labels | Callable[[Any], Labels] | None
    predicates: Mapping[str, Predicate] | None
    redact: Redactor | None
    ledger: Literal["memory"] | None
    on_halt: OnHalt


@dataclass
class _RunState:
    name: str
    source: PolicySource
    on_halt: OnHalt = None
    outer: RunContext | None = None
    #: What `on_halt` gave. It is asked once.
    answer: str | None = None
    #: The framework has the answer, so the run ends without an error.
    answered: bool = False
    #: How many model calls have begun. Loop detection groups the tool calls of one reply.
    replies: int = 0


class AdapterRun:
    """A run, as seen from the place where it was entered or found. Do not keep it for a call that is made elsewhere."""

    def __init__(self, context: RunContext, name: str) -> None:
        self._context = context
        self._state: _RunState = context.doors[name]

    @property
    def halted(self) -> Halted | None:
        return self._context.session.halted

    async def input(self, messages: Sequence[Mapping[str, Any]], system: str | None = None) -> None:
        """Records the conversation so far, for `from_user` and loop detection. Each has a `role` and a `content`."""
        told = {"op": "input", "input": to_lossy_json_or_none({"messages": list(messages)}), "system": system}
        await self._context.session.try_request(ASYNC, told)

    async def tool(
        self,
        name: str,
        args: object,
        execute: Callable[[dict[str, Any]], Awaitable[Any]],
        *,
        actor: str | None = None,
        mcp: bool = False,
        accepts: Callable[[dict[str, Any]], bool] | None = None,
    ) -> ToolResult:
        """Calls `execute(edits)` if the policy allows it. It waits for a review, and a stop cancels it.

        `edits` holds the arguments that a reviewer changed. It is empty unless `accepts(edits)` is true.
        `actor` names the agent that makes the call.
        """
        reply = f"{self._context.session.id} {self._state.replies}"
        step = ToolStep(self._as(actor), "tool", name, args, mcp=mcp, reply=reply)
        step.accepts = accepts
        try:
            return await call_tool(step, execute)
        except Halted as halted:
            # A stop of only a sub-agent is a failure of the call that started it.
            if not self.halted:
                return ToolResult(str(halted), "failed")
            await self._answer(halted)
            begun = step.record.state != "new"
            return ToolResult("killcord: outcome unknown" if begun else "killcord: not run", "failed")

    async def tool_result(
        self, name: str, args: object, output: Any, *, actor: str | None = None, mcp: bool = False
    ) -> ToolResult:
        """Applies the rules on results to the output of a call that ran elsewhere. A stop raises `Halted`."""
        return await check_tool_result(ToolStep(self._as(actor), "tool", name, args, mcp=mcp), output)

    async def handoff(self, to: str, execute: Callable[[], Awaitable[object]], *, actor: str | None = None) -> bool:
        """Calls `execute` if the agent `to` may take over, and raises `Denied` if not.

        It returns False in a stopped run that has a last answer. Let the framework go on to its next model call.
        """
        try:
            await hand_off(self._as(actor), to, execute)
        except Halted as halted:
            if not self.halted:
                raise
            await self._answer(halted)
            return False
        return True

    def model(self, request: ModelRequest) -> AbstractAsyncContextManager[ModelCall]:
        """Reserves a model call for the length of an `async with`. Entering it raises `Denied` or `Halted`."""
        self._state.replies += 1
        return model_call(self._context, request)

    async def last_answer(self, halted: Halted) -> str:
        """The text of `on_halt`, to give the framework as the model's reply. Without one, it raises `halted`."""
        text = await self._answer(halted)
        self._state.answered = True
        return text

    def child(self) -> AbstractAsyncContextManager["AdapterRun"]:
        """A run for a sub-agent, under the same policy and budgets."""
        return _run(_RunState(self._state.name, self._state.source), None, None)

    def _as(self, actor: str | None) -> RunContext:
        return self._context._replace(node=actor, actor=actor) if actor else self._context

    async def _answer(self, halted: Halted) -> str:
        state = self._state
        if state.answer is None:
            with UseContext(state.outer):
                state.answer = await last_answer(ASYNC, state.on_halt, halted)
        return state.answer


async def _start(state: _RunState, thread: object, labels: Labels | None) -> RunContext:
    state.outer = live_context()
    try:
        context = await start_run(ASYNC, state.source, state.name, thread=thread, labels=labels)
    except Halted as halted:
        if state.on_halt is None:
            raise
        # The framework still runs, to put the last answer in its history. Every action is refused.
        context = RunContext(Session(state.source, state.name, parent=None))
        context.session.halt({"kind": "halted", **vars(halted)})
        context.session.ended = True
    return RunContext(context.session, doors={**context.doors, state.name: state})


@asynccontextmanager
async def _run(state: _RunState, thread: object, labels: Labels | None) -> AsyncIterator[AdapterRun]:
    context = await _start(state, thread, labels)
    token = CURRENT.set(context)
    try:
        yield AdapterRun(context, state.name)
        if not state.answered:
            context.session.check()
    except BaseException as error:
        await end_run(ASYNC, context.session, error)
        raise
    else:
        await context.session.end(ASYNC, context.session.halted)
    finally:
        # A stream may be closed from another context. There the run is passed over once it has ended.
        with suppress(ValueError):
            CURRENT.reset(token)


class Adapter:
    """Make one for each guarded agent. `name` is the framework's, and is recorded with each run."""

    def __init__(self, name: str, /, **options: Unpack[GuardOptions]) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9-]{0,39}", name):
            raise ValueError('Adapter needs a name of up to 40 small letters, digits and "-", such as "my-agent".')
        known = GuardOptions.__annotations__
        if unknown := [option for option in options if option not in known]:
            raise TypeError(f"guard() has no option {unknown[0]!r}. Its options are: {', '.join(known)}.")
        self._name, self._options = name, options
        self._on_halt = check_on_halt(options.get("on_halt"))
        self._source = PolicySource(
            options.get("policy"), options.get("predicates"), options.get("ledger"), options.get("redact")
        )
        with PATCHING:
            patch_httpx()

    def run(
        self, call: object = None, *, thread: str | None = None, default_thread: str | None = None
    ) -> AbstractAsyncContextManager[AdapterRun]:
        """A run, to enter with `async with`. If it is stopped and gave no last answer, leaving it raises `Halted`.

        `call` is passed to the user's `thread` and `labels` functions. `thread` is the id that the app gave to the
        framework. `default_thread` is one that the framework made up, and a run inside another run ignores it.
        """
        chosen, labels = self._options.get("thread"), self._options.get("labels")
        return _run(
            _RunState(self._name, self._source, self._on_halt),
            (chosen(call) if callable(chosen) else chosen) or thread or (None if live_context() else default_thread),
            labels(call) if callable(labels) else labels,
        )


def active_run(name: str) -> AdapterRun | None:
    """The run of the adapter `name` that this is called inside."""
    context = live_context()
    return AdapterRun(context, name) if context and name in context.doors else None


def intercept(name: str, base: type, method: str, around: Callable[..., Any]) -> None:
    """Inside the runs of the adapter `name`, replaces a method of `base` and of its subclasses, later ones too.

    The replacement is `around(run, instance, original, *args, **kwargs)`, where `original` is the bound method.
    """
    if not hasattr(base, method):
        raise ImportError(f"killcord cannot guard this version of {name}: {base.__name__} has no {method}.")

    def call(_io: IOMode, _context: RunContext, instance: object, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        run = active_run(name)
        return around(run, instance, original, *args, **kwargs) if run else original(*args, **kwargs)

    kind: Any = "async call" if inspect.iscoroutinefunction(getattr(base, method)) else "async stream"
    with PATCHING:
        patch_family(base, name, {method: (kind, call)})
