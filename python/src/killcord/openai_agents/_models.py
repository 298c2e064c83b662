"""A request to a model, streamed or not."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

import agents
from agents import Model, ModelResponse, OpenAIChatCompletionsModel
from openai.types import responses

from ..adapter import AdapterRun, Halted, ModelCall, ModelRequest, Usage
from ._items import conversation, items_of
from ._local_tools import gate_if_local

#: The id that the SDK gives to an item that no provider stores.
_NO_ID = "__fake_id__"
_PARAMETERS = list(inspect.signature(Model.get_response).parameters)[1:]
_LOCAL_TOOLS = (
    agents.FunctionTool,
    agents.LocalShellTool,
    agents.ApplyPatchTool,
    agents.ComputerTool,
    agents.CustomTool,
)
_LAST_EVENTS = ("response.completed", "response.incomplete")


def _tool(tool: Any) -> dict[str, Any]:
    if isinstance(tool, _LOCAL_TOOLS):
        described = getattr(tool, "description", ""), getattr(tool, "params_json_schema", {})
        return {"name": tool.name, "description": described[0], "parameters": described[1]}
    if isinstance(tool, agents.ShellTool):
        return {"type": "shell", "environment": tool.environment}
    config = dict(getattr(tool, "tool_config", None) or {"type": tool.name, **vars(tool)})
    return {name: value for name, value in config.items() if name not in ("authorization", "headers")}


def _describe(model: Model, given: dict[str, Any]) -> ModelRequest:
    settings = given["model_settings"]
    limits = {"max_tokens": settings.max_tokens}
    if isinstance(model, OpenAIChatCompletionsModel):
        limits["max_completion_tokens"] = (settings.extra_args or {}).get("max_completion_tokens")
    name = getattr(model, "model", None)
    handoffs = [{"name": it.tool_name, "description": it.tool_description} for it in given["handoffs"]]
    return ModelRequest(
        name=name if isinstance(name, str) else type(model).__name__,
        model=model,
        system=given["system_instructions"],
        messages=conversation(given["input"]),
        tools=[*map(_tool, given["tools"]), *handoffs],
        settings=limits,
    )


def _send(call: ModelCall, original: Callable[..., Any], given: dict[str, Any], positional: int) -> Any:
    settings, changes = given["model_settings"], dict(call.settings)
    if limit := changes.pop("max_completion_tokens", None):
        changes["extra_args"] = {**(settings.extra_args or {}), "max_completion_tokens": limit}
    # With a base URL, the SDK does not ask for a stream's usage unless it is told to.
    if call.metered and settings.include_usage is None:
        changes["include_usage"] = True
    # An agent's class may offer tools that its `tools` does not list.
    for tool in given["tools"]:
        gate_if_local(tool)
    items = items_of(given["input"])
    noted = call.with_notes(items, lambda text: {"role": "user", "content": text})
    sent = {
        **given,
        "input": noted if len(noted) > len(items) else given["input"],
        "model_settings": replace(settings, **changes) if changes else settings,
        "tools": [tool for index, tool in enumerate(given["tools"]) if index not in call.refused_tools],
    }
    return original(*[sent.pop(name) for name in _PARAMETERS[:positional]], **sent)


async def _finish(call: ModelCall, output: list[Any], used: Any) -> bool:
    """Masks the texts of `output` in place, and says whether any changed."""
    lists = (getattr(item, name, None) for item in output for name in ("content", "summary"))
    parts = [part for found in lists if isinstance(found, list) for part in found if hasattr(part, "text")]
    details = getattr(used, "input_tokens_details", None)
    cached = [getattr(details, name, 0) for name in ("cached_tokens", "cache_write_tokens")]
    texts = [part.text for part in parts]
    released = await call.finish(texts, used and Usage(used.input_tokens, used.output_tokens, *cached))
    for part, text in zip(parts, released, strict=True):
        if text != part.text:
            part.text = text
            if getattr(part, "logprobs", None):
                part.logprobs = []
    return released != texts


async def _last_answer(run: AdapterRun, halted: Halted) -> list[Any]:
    text = responses.ResponseOutputText(type="output_text", text=await run.last_answer(halted), annotations=[])
    message = responses.ResponseOutputMessage
    return [message(id=_NO_ID, type="message", role="assistant", status="completed", content=[text])]


def _replay(response: Any) -> Iterator[Any]:
    """The events of a reply that is already whole."""
    for index, item in enumerate(response.output):
        place: Any = {"output_index": index, "sequence_number": 0}
        for number, part in enumerate(item.content if item.type == "message" else ()):
            if part.type == "output_text":
                yield responses.ResponseTextDeltaEvent(
                    type="response.output_text.delta",
                    item_id=item.id,
                    content_index=number,
                    delta=part.text,
                    logprobs=[],
                    **place,
                )
        yield responses.ResponseOutputItemDoneEvent(type="response.output_item.done", item=item, **place)
    yield responses.ResponseCompletedEvent(type="response.completed", response=response, sequence_number=0)


async def get_response(run: AdapterRun, model: Model, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    given = dict(zip(_PARAMETERS, args, strict=False), **kwargs)
    try:
        async with run.model(_describe(model, given)) as call:
            response = await call.send(lambda: _send(call, original, given, len(args)))
            await _finish(call, response.output, response.usage)
            return response
    except Halted as halted:
        return ModelResponse(output=await _last_answer(run, halted), usage=agents.Usage(), response_id=None)


async def stream_response(
    run: AdapterRun, model: Model, original: Callable[..., Any], *args: Any, **kwargs: Any
) -> AsyncIterator[Any]:
    given = dict(zip(_PARAMETERS, args, strict=False), **kwargs)
    try:
        async with run.model(_describe(model, given)) as call:

            async def start() -> Any:
                return _send(call, original, given, len(args))

            held: list[Any] = []
            async with aclosing(await call.send(start)) as events:
                while event := await call.send(lambda: anext(events, None)):
                    held.append(event)
                    if event.type in _LAST_EVENTS:
                        if await _finish(call, event.response.output, event.response.usage):
                            held = list(_replay(event.response))
                    elif call.withheld:
                        continue
                    while held:
                        yield held.pop(0)
    except Halted as halted:
        output = await _last_answer(run, halted)
        for event in _replay(responses.Response.model_construct(id=_NO_ID, output=output, usage=None)):
            yield event
