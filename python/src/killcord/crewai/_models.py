import functools
from collections.abc import Callable
from typing import Any

from crewai.llms.base_llm import BaseLLM
from crewai.types.usage_metrics import UsageMetrics

from .._models import ModelStep, usage_of, without_attachments
from .._pace import Pace
from .._place import HERE, Place
from .._plain import as_text, restored, rough_or_none
from .._wire.line import Message
from ._kickoff import DOOR, Kickoff, unretried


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


async def call_model(pace: Pace, place: Place, model: Any, go: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    messages, rest = (args[0], args[1:]) if args else (kw.pop("messages"), ())
    kickoff: Kickoff = place.doors[DOOR]
    kickoff.reply = next(kickoff.asked)
    call = _ModelCall(place, model, messages, rest[0] if rest else kw.get("tools"))

    def ask() -> Any:
        if not (note := call.note):
            return go(messages, *rest, **kw)
        noted = f"{messages}\n\n{note}" if isinstance(messages, str) else [*messages, {"role": "user", "content": note}]
        return go(noted, *rest, **kw)

    return await unretried(call.perform(pace, ask))


class _Conversion(_ModelCall):
    def outcome(self, result: Any) -> Message:
        used = getattr(getattr(result, "_raw_response", None), "usage", None)
        counts = [getattr(used, name, None) for name in ("prompt_tokens", "completion_tokens")]
        return {"result": rough_or_none(result), "usage": usage_of(*counts)}


async def convert(pace: Pace, place: Place, instructor: Any, go: Callable[..., Any], /) -> Any:
    """To turn an answer into JSON, CrewAI asks the provider through a client of its own."""
    model = instructor.llm
    if place.inside is model or not isinstance(model, BaseLLM):
        return go()
    return await unretried(_Conversion(place, model, instructor.content, None).perform(pace, go))


def patch_usage() -> None:
    """A model's own totals are shared by all its calls, so each report is caught on its way there."""
    track = BaseLLM._track_token_usage_internal

    @functools.wraps(track)
    def track_for_call(model: BaseLLM, usage_data: dict[str, Any]) -> None:
        track(model, usage_data)
        place = HERE.get()
        if place and isinstance(place.step, _ModelCall) and (used := UsageMetrics.from_provider_dict(usage_data)):
            place.step.used.add_usage_metrics(used)

    BaseLLM._track_token_usage_internal = track_for_call  # type: ignore[method-assign, assignment]
