"""A page with the Vercel AI SDK runs a tool when it gets the chunk `tool-input-available`.

The framework also sends that chunk for a call that was refused, or that a stop cut off before it was judged.
"""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from pydantic_ai.agent import WrapperAgent
from pydantic_ai.ui import UIAdapter

from ._patching import ADAPTER, wrap


async def _without_refused_calls(original: Any, ui: Any, events: Any, *args: Any, **options: Any) -> AsyncIterator[Any]:
    passed: set[str] = set()

    async def noted() -> AsyncIterator[Any]:
        try:
            async for event in events:
                if getattr(event, "args_valid", None):
                    passed.add(event.part.tool_call_id)
                yield event
        finally:
            if hasattr(events, "aclose"):
                await events.aclose()

    async with aclosing(original(ui, noted(), *args, **options)) as chunks:
        async for chunk in chunks:
            runs = getattr(chunk, "type", None) == "tool-input-available" and not chunk.provider_executed
            if not runs or chunk.tool_call_id in passed:
                yield chunk


def _transform_stream(original: Any, ui: Any, stream: Any, *args: Any, **options: Any) -> Any:
    agent = ui.agent
    while isinstance(agent, WrapperAgent):
        agent = agent.wrapped
    if hasattr(agent, ADAPTER):
        return _without_refused_calls(original, ui, stream, *args, **options)
    return original(ui, stream, *args, **options)


def patch_ui() -> None:
    wrap(UIAdapter, "transform_stream", _transform_stream)
