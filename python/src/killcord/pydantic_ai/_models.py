"""A request to a model, streamed or not."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any

from pydantic_ai import messages as kinds
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from ..adapter import AdapterRun, Halted, ModelCall, ModelRequest, Usage
from ._messages import prompt_message

#: These pass a request on to other models, which are metered.
_DELEGATING = (WrapperModel, FallbackModel)
#: The metadata of a reply that no model gave.
LAST_ANSWER = {"killcord": "last-answer"}
_SETTINGS = {"max_tokens": "max_tokens", "thinking": "anthropic_thinking"}


def _native(tool: Any) -> dict[str, Any]:
    if tool.kind == "mcp_server":
        return {"type": "mcp", "server_label": tool.id, "server_url": tool.url}
    # The framework adds this one itself, to find the app's own tools.
    return {"name": tool.kind} if tool.kind == "tool_search" else {**vars(tool), "type": tool.kind}


def _describe(model: Model, messages: list[Any], settings: Any, parameters: ModelRequestParameters) -> ModelRequest:
    merged: dict[str, Any] = {**(model.settings or {}), **(settings or {})}
    own = [
        {"name": it.name, "description": it.description, "parameters": it.parameters_json_schema}
        for it in (*parameters.function_tools, *parameters.output_tools)
    ]
    return ModelRequest(
        name=model.model_name,
        provider=model.system,
        model=model,
        system="\n\n".join(part.content for part in parameters.instruction_parts or ()),
        messages=[prompt_message(message) for message in messages],
        tools=[*map(_native, parameters.native_tools), *own],
        settings={name: merged.get(own_name) for name, own_name in _SETTINGS.items()},
    )


def _arguments(call: ModelCall, messages: list[Any], settings: Any, parameters: ModelRequestParameters) -> list[Any]:
    if call.settings:
        settings = {**(settings or {}), **{_SETTINGS[name]: value for name, value in call.settings.items()}}
    if call.refused_tools:
        kept = [tool for index, tool in enumerate(parameters.native_tools) if index not in call.refused_tools]
        parameters = replace(parameters, native_tools=kept)
    return [call.with_notes(messages, kinds.ModelRequest.user_text_prompt), settings, parameters]


async def _finish(call: ModelCall, response: ModelResponse) -> ModelResponse:
    used = response.usage
    usage = Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)
    texts = [part.content for part in response.parts if isinstance(part, TextPart | ThinkingPart)]
    released = await call.finish(texts, usage)
    if released == texts:
        return response
    masked = iter(released)
    parts = [
        replace(it, content=next(masked)) if isinstance(it, TextPart | ThinkingPart) else it for it in response.parts
    ]
    return replace(response, parts=parts)


def _output_call(text: str, tools: list[Any]) -> ToolCallPart | None:
    """A call of the first output tool that has the fields of the JSON in `text`."""
    try:
        value = json.loads(text)
    except ValueError:
        return None
    for tool in tools:
        args = {tool.outer_typed_dict_key: value} if tool.outer_typed_dict_key else value
        schema = tool.parameters_json_schema
        if isinstance(args, dict) and {*schema.get("required", ())} <= {*args} <= {*schema.get("properties", args)}:
            return ToolCallPart(tool.name, args)
    return None


async def _last_answer(run: AdapterRun, halted: Halted, parameters: ModelRequestParameters) -> ModelResponse:
    """If the framework finds that the answer does not fit the output's type, the run fails, and raises `Halted`."""
    text = await run.last_answer(halted)
    if call := _output_call(text, parameters.output_tools):
        return ModelResponse([call], finish_reason="tool_call", metadata={**LAST_ANSWER})
    if not parameters.allow_text_output:
        raise halted
    return ModelResponse([TextPart(text)], finish_reason="stop", metadata={**LAST_ANSWER})


async def request(
    run: AdapterRun,
    model: Model,
    original: Callable[..., Any],
    messages: list[Any],
    model_settings: Any,
    model_request_parameters: ModelRequestParameters,
) -> Any:
    given = (messages, model_settings, model_request_parameters)
    if isinstance(model, _DELEGATING):
        return await original(*given)
    try:
        async with run.model(_describe(model, *given)) as call:
            return await _finish(call, await call.send(lambda: original(*_arguments(call, *given))))
    except Halted as halted:
        return await _last_answer(run, halted, model_request_parameters)


def _follow(run: AdapterRun, call: ModelCall, stream: Any) -> None:
    """The framework reads a provider's events from this method, and adds its own events to them."""
    read = stream._get_event_iterator

    async def events() -> AsyncIterator[Any]:
        source = read()
        try:
            while event := await call.send(lambda: anext(source, None)):
                yield event
            await _finish(call, stream.get())
        except Halted as halted:
            # The framework would take an output that was cut short for the model's answer.
            outputs = {tool.name for tool in stream.model_request_parameters.output_tools}
            if any(it.tool_name in outputs for it in stream.get().tool_calls):
                raise
            # After a tool call, the next request gives the last answer.
            if not stream.get().tool_calls:
                [part] = (await _last_answer(run, halted, stream.model_request_parameters)).parts
                if isinstance(part, TextPart):
                    for event in stream._parts_manager.handle_text_delta(
                        vendor_part_id="killcord", content=part.content
                    ):
                        yield event
                else:
                    yield stream._parts_manager.handle_part(vendor_part_id="killcord", part=part)
        finally:
            if hasattr(source, "aclose"):
                await source.aclose()

    stream._get_event_iterator = events


@asynccontextmanager
async def request_stream(
    run: AdapterRun,
    model: Model,
    original: Callable[..., Any],
    messages: list[Any],
    model_settings: Any,
    model_request_parameters: ModelRequestParameters,
    run_context: Any = None,
) -> AsyncIterator[Any]:
    given = (messages, model_settings, model_request_parameters)
    async with AsyncExitStack() as stack:
        if isinstance(model, _DELEGATING):
            yield await stack.enter_async_context(original(*given, run_context))
            return
        whole = None
        try:
            call = await stack.enter_async_context(run.model(_describe(model, *given)))
            stream = await call.send(
                lambda: stack.enter_async_context(original(*_arguments(call, *given), run_context))
            )
            if call.withheld or isinstance(stream, CompletedStreamedResponse):
                events = aiter(stream)
                while await call.send(lambda: anext(events, None)):
                    pass
                whole = await _finish(call, stream.get())
            else:
                _follow(run, call, stream)
        except Halted as halted:
            whole = await _last_answer(run, halted, model_request_parameters)
        if whole:
            stream = CompletedStreamedResponse(
                whole, model_request_parameters=model_request_parameters, replay_events=True
            )
        yield stream
