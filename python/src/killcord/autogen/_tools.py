"""Tools in a workbench, tools that code calls directly, and code executors."""

import asyncio
import copy
import functools
import os
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, aclosing, contextmanager, nullcontext
from typing import Any

from autogen_core import CancellationToken
from autogen_core.code_executor import CodeResult
from autogen_core.tools import BaseTool, FunctionTool, TextResultContent, ToolResult

from .._context import RunContext, guarded_context
from .._errors import Denied, Halted, NotRun
from .._io_mode import IOMode, is_async
from .._json_values import as_text
from .._mcp import is_mcp
from .._step import Step
from .._wire.connection import Message
from ._chat import DOOR, SPEAKER, Chat, as_stream


def _parsed(tool: Any, arguments: Mapping[str, Any]) -> Any:
    """The arguments that the tool will get, or None if they do not fit its schema."""
    try:
        return dict(tool.args_type().model_validate(arguments)) if isinstance(tool, BaseTool) else arguments
    except ValueError:
        return None


def _worker_slot(tool: Any, context: RunContext) -> AbstractAsyncContextManager[Any]:
    """As many blocking functions run at once as the loop has workers. The rest are put to the gate in their turn."""
    if not isinstance(tool, FunctionTool) or is_async(tool._func):
        return nullcontext()
    loop = asyncio.get_running_loop()
    chat: Chat = context.doors[DOOR]
    size = getattr(getattr(loop, "_default_executor", None), "_max_workers", min(32, (os.cpu_count() or 1) + 4))
    return chat.workers.setdefault(loop, asyncio.Semaphore(size))


def patch_blocking_tools() -> None:
    """AutoGen would queue an admitted call behind other work, where no pause or revoke would hold it."""
    run = FunctionTool.run

    @functools.wraps(run)
    async def run_at_once(tool: FunctionTool, args: Any, cancellation_token: CancellationToken) -> Any:
        if guarded_context(DOOR) is None or asyncio.iscoroutinefunction(tool._func):
            return await run(tool, args, cancellation_token)

        async def on_own_thread(**kwargs: Any) -> Any:
            thread = ThreadPoolExecutor(1)
            pending = asyncio.wrap_future(thread.submit(tool._func, **kwargs))
            thread.shutdown(wait=False)
            if not tool._has_cancellation_support:
                cancellation_token.link_future(pending)
            return await pending

        twin = copy.copy(tool)
        twin._func = on_own_thread
        return await run(twin, args, cancellation_token)

    FunctionTool.run = run_at_once  # type: ignore[method-assign, assignment]


def _tool_result(name: str, text: str, *, failed: bool) -> ToolResult:
    return ToolResult(name=name, result=[TextResultContent(content=text)], is_error=failed)


class _ToolCall(Step):
    """Its result is a list of events that ends in a `ToolResult`."""

    def outcome(self, result: Any) -> Message:
        return {"result": _text_in(result[-1]), "failed": result[-1].is_error}

    async def settle(self, io: IOMode, status: str, **outcome: Any) -> None:
        # A workbench makes a result of what a tool raises, and an effect that raised may not have happened.
        if status == "ok" and outcome["failed"]:
            status = "not-run" if self.not_run else "error"
            outcome["step"] = self.as_step(**outcome)
        await super().settle(io, status, **outcome)

    async def release(self, io: IOMode, result: Any) -> Any:
        text = _text_in(result[-1])
        released = await self.check_result(io, text, text)
        return result if released == text else [_tool_result(self.name, released, failed=result[-1].is_error)]


def _text_in(result: ToolResult) -> str:
    return result.to_text(replace_image="[image]")


async def pass_call_stream(
    io: IOMode, context: RunContext, workbench: Any, call_original: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> AsyncGenerator[Any, None]:
    given = dict(zip(("name", "arguments"), args, strict=False), **kwargs)
    name, arguments = given["name"], given.get("arguments") or {}
    original = getattr(workbench, "_override_name_to_original", {}).get(name, name)
    tool = next((tool for tool in getattr(workbench, "_tools", ()) if getattr(tool, "name", None) == original), None)
    reply = f"{context.session.id} {context.doors[DOOR].asked}"
    parsed = _parsed(tool, arguments)
    call = _ToolCall(
        context,
        "tool",
        name,
        arguments if parsed is None else parsed,
        owner=workbench,
        mcp=is_mcp(workbench, tool),
        reply=reply,
    )
    # With arguments that do not fit the tool's schema, its body never begins.
    call.not_run = parsed is None
    call.inner = call.inner.with_door(SPEAKER, tool)

    def split(whole: Any) -> list[Any]:
        return (
            [_tool_result(name, "\n\n".join([as_text(whole), *call.notes]), failed=False)] if call.repeated else whole
        )

    try:
        async with (
            _worker_slot(tool, context),
            aclosing(call.stream(io, lambda: call_original(*args, **kwargs), list, split)) as events,
        ):
            async for event in events:
                yield event
    except (Denied, Halted) as refusal:
        yield _tool_result(name, str(refusal), failed=True)


async def pass_call(
    io: IOMode, context: RunContext, workbench: Any, call_original: Callable[..., Any], /, *args: Any, **kw: Any
) -> Any:
    return [event async for event in pass_call_stream(io, context, workbench, as_stream(call_original), *args, **kw)][
        -1
    ]


def _direct(context: RunContext, tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Step | None:
    """A call that code makes, past any workbench. A handoff is no call: the turn that it leads to is judged."""
    speaker = context.doors.get(SPEAKER)
    if speaker is tool or any(tool is handoff for handoff in getattr(speaker, "_handoff_tools", ())):
        return None
    parsed = dict(tool.args_type().model_validate(args[0] if args else kwargs["args"]))
    return Step(context, "tool", tool.name, parsed, owner=tool, mcp=is_mcp(tool))


@contextmanager
def _hearing_not_run(context: RunContext) -> Iterator[None]:
    """The workbench around a tool keeps only the text of what it raises."""
    try:
        yield
    except NotRun as error:
        if isinstance(context.step, _ToolCall):
            context.step.did_not_run(error)
        raise


async def _stream_in_workbench(context: RunContext, events: AsyncGenerator[Any, None]) -> AsyncGenerator[Any, None]:
    with _hearing_not_run(context):
        async with aclosing(events):
            async for event in events:
                yield event


async def run_directly(
    io: IOMode, context: RunContext, tool: Any, call_original: Callable[..., Any], /, *args: Any, **kw: Any
) -> Any:
    step = _direct(context, tool, args, kw)
    if step is None:
        with _hearing_not_run(context):
            return await call_original(*args, **kw)
    async with _worker_slot(tool, context):
        return await step.perform(io, lambda: call_original(*args, **kw))


def run_directly_stream(
    io: IOMode, context: RunContext, tool: Any, call_original: Callable[..., Any], /, *args: Any, **kw: Any
) -> Any:
    step = _direct(context, tool, args, kw)
    if step is None:
        return _stream_in_workbench(context, call_original(*args, **kw))
    return step.stream(io, lambda: call_original(*args, **kw), list, list)


class _Execution(Step):
    def outcome(self, result: CodeResult) -> Message:
        return {"result": result.output, "failed": result.exit_code != 0}


async def execute_blocks(
    io: IOMode, context: RunContext, executor: Any, call_original: Callable[..., Any], /, *args: Any, **kw: Any
) -> Any:
    blocks = args[0] if args else kw["code_blocks"]
    code = {"code": "\n".join(block.code for block in blocks), "languages": [block.language for block in blocks]}
    step = _Execution(context, "tool", "execute_code", code, owner=executor)
    try:
        result = await step.perform(io, lambda: call_original(*args, **kw))
    except Denied as denial:
        return CodeResult(exit_code=1, output=str(denial))
    return CodeResult(exit_code=0, output="\n\n".join([as_text(result), *step.notes])) if step.repeated else result
