"""A run of an agent that uses no framework."""

import functools
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import Token
from typing import Any, Literal, Self, TypeVar, cast

from ._boundary import enter, leave
from ._errors import Halted
from ._models import usage_of, vouch_for_requests
from ._pace import AWAITING, BLOCKING, Pace, finish
from ._place import HERE, At, Place, current
from ._source import Labels, Policy, Predicate, Redactor, Source
from ._span import OpenSpan, Span
from ._step import Step
from ._wire.line import Message

T = TypeVar("T")


class ModelCall:
    """What a model call is handed once it has been admitted."""

    #: The output that was reserved. Send it as the request's cap, so that no budget can be passed.
    output_tokens: int
    _usage: Message | None = None

    def used(
        self,
        *,
        input_tokens: int,
        output_tokens: int,
        cache_read_tokens: int = 0,
        cache_write_tokens: int = 0,
        long_cache_write_tokens: int = 0,
    ) -> None:
        """Reports the provider's count. The last report holds. With none, the estimate stays charged."""
        self._usage = usage_of(
            input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, long_cache_write_tokens
        )


class _Metered(Step):
    call: ModelCall

    async def settle(self, pace: Pace, status: str, **outcome: Any) -> None:
        await super().settle(pace, status, usage=self.call._usage if status != "unknown" else None, **outcome)


def _check_call(name: object, function: object) -> None:
    if not isinstance(name, str) or not name or not callable(function):
        raise TypeError("A guarded call needs a name first, and a function that makes the call.")


class Run:
    """One run of your agent. Make it with `killcord.run()`, and enter it with `with` or `async with`."""

    _start: Callable[[Pace], Awaitable[Place]] | None = None
    _entered: Place | None = None

    @property
    def _place(self) -> Place:
        if self._entered is None:
            raise RuntimeError("This run has not started. Use it as `with killcord.run() as run:`.")
        here = HERE.get()
        return here if here and here.session is self._entered.session else self._entered

    @property
    def id(self) -> str:
        return self._place.session.id

    @property
    def thread(self) -> str:
        return str(self._place.session.facts.get("thread", self.id))

    @property
    def halted(self) -> Halted | None:
        return self._place.session.halted

    @property
    def stopped(self) -> threading.Event:
        """Set when the run is stopped from anywhere. A blocking tool can wait on it instead of sleeping."""
        return self._place.session.stopped

    async def _enter(self, pace: Pace) -> Self:
        if self._entered or not self._start:
            raise RuntimeError("A run is entered once. Make a new one with killcord.run().")
        self._entered = await self._start(pace)
        self._token: Token[Place | None] = HERE.set(self._entered)
        return self

    async def _exit(self, pace: Pace, error: BaseException | None) -> None:
        session = self._place.session
        # A generator or a fixture may be closed from another context. There the run is passed over once it has ended.
        with suppress(ValueError):
            HERE.reset(self._token)
        await leave(pace, session, error)

    def __enter__(self) -> Self:
        return finish(self._enter(BLOCKING))

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        finish(self._exit(BLOCKING, error))

    async def __aenter__(self) -> Self:
        return await self._enter(AWAITING)

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        await self._exit(AWAITING, error)

    async def _tool(self, pace: Pace, name: str, args: object, function: Callable[[], Any]) -> Any:
        _check_call(name, function)
        step = Step(self._place, "tool", name, args)
        result = await step.perform(pace, function)
        step.session.notes.extend(step.notes)
        return result

    def tool(self, name: str, args: object, function: Callable[[], T]) -> T:
        """Calls `function` if the gate admits it. A repeat of an effect returns the recorded result, as JSON."""
        return cast(T, finish(self._tool(BLOCKING, name, args, function)))

    async def atool(self, name: str, args: object, function: Callable[[], Awaitable[T]]) -> T:
        """As `tool`. A stop cancels the call."""
        return cast(T, await self._tool(AWAITING, name, args, function))

    async def _model(self, pace: Pace, name: str, function: Callable[[ModelCall], Any], estimate: Message) -> Any:
        _check_call(name, function)
        if not all(type(estimate[key]) is int and estimate[key] >= 0 for key in ("inputTokens", "outputTokens")):
            raise ValueError("input_tokens and output_tokens must be whole numbers, from 0.")
        vouch_for_requests()
        step = _Metered(self._place._replace(keeper=None), "model", name, estimate=estimate)
        step.call = call = ModelCall()

        def ask() -> Any:
            call.output_tokens = {**estimate, **step.admission}["outputTokens"]
            return function(call)

        return await step.perform(pace, ask)

    def model(
        self,
        name: str,
        function: Callable[[ModelCall], T],
        *,
        input_tokens: int,
        output_tokens: int,
        provider: str | None = None,
    ) -> T:
        """Reserves the estimate, calls `function`, and charges what it reports."""
        estimate = {"inputTokens": input_tokens, "outputTokens": output_tokens, "provider": provider}
        return cast(T, finish(self._model(BLOCKING, name, function, estimate)))

    async def amodel(
        self,
        name: str,
        function: Callable[[ModelCall], Awaitable[T]],
        *,
        input_tokens: int,
        output_tokens: int,
        provider: str | None = None,
    ) -> T:
        """As `model`. A stop cancels the call."""
        estimate = {"inputTokens": input_tokens, "outputTokens": output_tokens, "provider": provider}
        return cast(T, await self._model(AWAITING, name, function, estimate))

    async def _hear(self, pace: Pace, words: str | Sequence[str], fresh: bool) -> None:
        texts = [words] if isinstance(words, str) else list(words)
        if not all(isinstance(text, str) for text in texts):
            raise TypeError("hear needs text, or a list of texts.")
        if not isinstance(fresh, bool):
            raise TypeError("hear: fresh must be True or False.")
        await self._place.session.offer(pace, {"op": "hear", "texts": texts, "fresh": fresh})

    def hear(self, words: str | Sequence[str], *, fresh: bool = True) -> None:
        """Gives `from_user` what the user or the system prompt said. A `fresh` message also clears the loop window."""
        finish(self._hear(BLOCKING, words, fresh))

    async def ahear(self, words: str | Sequence[str], *, fresh: bool = True) -> None:
        await self._hear(AWAITING, words, fresh)

    async def _notes(self, pace: Pace) -> list[str]:
        session = self._place.session
        repeats = [session.notes.popleft() for _ in range(len(session.notes))]
        return [*repeats, *(await session.offer(pace, {"op": "notes"}) or [])]

    def notes(self) -> list[str]:
        """Takes the nudges and warnings that the model should read. Append them to the next result that it gets."""
        return finish(self._notes(BLOCKING))

    async def anotes(self) -> list[str]:
        return await self._notes(AWAITING)

    @contextmanager
    def span(
        self, kind: Literal["model", "tool", "retriever", "chain"], name: str, input: object = None
    ) -> Iterator[Span]:
        """Shows work in the run's timeline, and decides nothing. Set the span's `output` to have that captured."""
        if kind not in ("model", "tool", "retriever", "chain"):
            raise ValueError("A span's kind is model, tool, retriever or chain.")
        place = self._place
        span = OpenSpan(place, kind, name, input)
        try:
            with At(place._replace(span=span.id)):
                yield span
        except BaseException as error:
            span.end(error)
            raise
        span.end(None)


def run(
    *,
    thread: str | None = None,
    labels: Labels | None = None,
    policy: Policy | None = None,
    predicates: Mapping[str, Predicate] | None = None,
    redact: Redactor | None = None,
    ledger: Literal["memory"] | None = None,
) -> Run:
    """A run, to enter with `with` or `async with`. One that starts inside another is its child.

    `policy` is a path or a dict, and by default `./killcord.yaml`. `ledger="memory"` is for tests.
    """
    made, source = Run(), Source(policy, predicates, ledger, redact)
    made._start = functools.partial(enter, source=source, door="python", thread=thread, labels=labels)
    return made


def current_run() -> Run | None:
    """The run that this is called inside, whichever door started it."""
    place = current()
    if place is None:
        return None
    found = Run()
    found._entered = place
    return found
