"""A model call, from its reservation to its charge."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from .._abort import Abortable
from .._context import RunContext, UseContext
from .._io_mode import ASYNC
from .._models import ModelStep, usage_of, without_attachments
from .._output_limit import OutputLimit

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    #: The provider's name for the model, by which it is priced.
    name: str
    #: One entry, with a `role` and a `content`, for each of the framework's messages.
    messages: Sequence[Mapping[str, Any]]
    system: str | None = None
    #: One entry for each tool. A tool that the provider runs has a `type`, as in the provider's API, and is judged.
    tools: Sequence[Mapping[str, Any]] = ()
    #: Each setting by which you can limit the output, such as `max_tokens`, even if it is None. Also `thinking`.
    settings: Mapping[str, Any] = field(default_factory=dict)
    provider: str | None = None
    #: The framework's model. While it makes this call, `intercept` leaves its other methods alone.
    model: object = None


class Usage(NamedTuple):
    #: All of the input, including what was read from a cache or written to one.
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class ModelCall:
    """A model call that was admitted. Change the request as it says, `send` the request, and `finish`."""

    def __init__(self, step: ModelStep, request: ModelRequest) -> None:
        self._step, self._request = step, request
        self._replying = False
        #: The settings to replace, so that the reply fits the budgets.
        self.settings: dict[str, Any] = step.lowered()
        #: The positions in the request's `tools` of those that the policy refuses. Leave them out.
        self.refused_tools: list[int] = step.admission.get("withdrawn") or []
        #: Whether a budget counts this call. If so, ask the provider to report a stream's usage.
        self.metered = bool(step.admission.get("metered"))
        #: Whether a rule judges the reply. If so, show nothing of a stream until `finish` has returned.
        self.withheld = step.withheld

    def with_notes(self, messages: Sequence[T], user_message: Callable[[str], T]) -> list[T]:
        """The framework's messages, with killcord's warnings for the model added as a user's messages."""
        system: list[Any] = [None] if self._request.system else []
        return [it for it in self._step.noted([*system, *messages], user_message) if it is not None]

    async def send(self, work: Callable[[], Awaitable[T]]) -> T:
        """Awaits the request, or a stream's next event. A stop cancels it and raises `Halted`."""
        step = self._step
        step.session.check()
        with UseContext(step.inner), Abortable(step.session):
            result = await work()
        self._replying = True
        return result

    async def finish(self, texts: Sequence[str], usage: Usage | None) -> list[str]:
        """Charges the call. It returns the reply's texts as the rules let them through, or raises `Denied`."""
        step, text = self._step, "\n".join(texts)
        await step.settle(ASYNC, "ok", result=text, usage=usage and usage_of(*usage))
        return list(await step.answer(ASYNC, text, text, list(texts)) if step.withheld else texts)


@asynccontextmanager
async def model_call(context: RunContext, request: ModelRequest) -> AsyncIterator[ModelCall]:
    system = [{"role": "system", "content": request.system}] if request.system else []
    messages = [*system, *({**it, "content": without_attachments(it.get("content"))} for it in request.messages)]
    step = ModelStep(
        context,
        request.model,
        request.name,
        messages=messages,
        prompts=[messages],
        tools=request.tools,
        provider=request.provider,
        limit=OutputLimit(request.name, request.settings),
    )
    step._described["model"]["withdraws"] = True
    await step.begin(ASYNC)
    call = ModelCall(step, request)
    try:
        yield call
    except BaseException as error:
        if not step.settled:
            # A reply that was cut short has used more than it had reported, so its reservation stays.
            await step._fail(ASYNC, error, "unknown" if call._replying else None)
        raise
    if not step.settled:
        await step.settle(ASYNC, "unknown")
