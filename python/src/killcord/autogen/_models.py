from collections.abc import AsyncGenerator, Callable, Sequence
from typing import Any

from autogen_core import Image
from autogen_core.models import ChatCompletionClient, CreateResult, UserMessage

from .._errors import Denied
from .._models import ModelStep, usage_of
from .._pace import Pace
from .._place import Place
from .._plain import READERS, rough_or_none
from .._wire.line import Message
from ._chat import DOOR

READERS[Image] = lambda _: {"type": "image"}


_ROLES = {"SystemMessage": "system", "UserMessage": "user", "AssistantMessage": "assistant"}


class _ModelCall(ModelStep):
    """Its result is a list of pieces that ends in a `CreateResult`."""

    def __init__(self, place: Place, client: Any, messages: Sequence[Any], options: dict[str, Any]) -> None:
        settings = {**getattr(client, "_create_args", {}), **options.get("extra_create_args", {})}
        place.doors[DOOR].asked += 1
        super().__init__(
            place,
            client,
            str(settings.get("model") or getattr(client, "_model_name", None) or type(client).__name__),
            messages=messages,
            prompts=[[{"role": _ROLES.get(it.type, "tool"), "content": it.content} for it in messages]],
            tools=[getattr(tool, "schema", tool) for tool in options.get("tools", ())],
            provider=None,
            max_tokens=settings.get("max_completion_tokens") or settings.get("max_tokens"),
        )

    def outcome(self, result: Any) -> Message:
        last = result[-1] if result else None
        if not isinstance(last, CreateResult):
            return {"result": "".join(result)}
        usage = usage_of(last.usage.prompt_tokens, last.usage.completion_tokens)
        return {"result": rough_or_none(last.content), "usage": usage}

    async def release(self, pace: Pace, result: Any) -> Any:
        last: CreateResult = result[-1]
        parts = {"thought": last.thought, **({"content": last.content} if isinstance(last.content, str) else {})}
        text = "\n".join(part for part in parts.values() if part)
        masked = await self.answer(pace, text, text, parts)
        return result if masked == parts else [last.model_copy(update={**masked, "logprobs": None})]


def create_reply_stream(pace: Pace, place: Place, client: Any, go: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    # A cache passes its misses on to the client that it holds.
    if isinstance(getattr(client, "client", None), ChatCompletionClient):
        return go(*args, **kw)
    messages = args[0] if args else kw.pop("messages")
    call = _ModelCall(place, client, messages, kw)

    def ask() -> Any:
        return go([*messages, UserMessage(content=note, source="killcord")] if (note := call.note) else messages, **kw)

    return call.stream(pace, ask, list, list)


async def create_reply(pace: Pace, place: Place, client: Any, go: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    async def once(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
        yield await go(*args, **kwargs)

    try:
        return [piece async for piece in create_reply_stream(pace, place, client, once, *args, **kw)][-1]
    except Denied as denial:
        # A team's selector makes its own calls, and the team would report this as a RuntimeError.
        if place.step is None:
            place.doors[DOOR].blocked = denial
        raise
