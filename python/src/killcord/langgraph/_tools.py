"""Tools and retrievers. A tool is gated around its body, where its schema has filled in the arguments."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool
from langchain_core.tools import base as tools_base
from langchain_core.utils.pydantic import get_fields
from langgraph.errors import GraphBubbleUp

from .._context import RunContext, UseContext, guarded_context
from .._errors import Denied, NotRun
from .._io_mode import IOMode
from .._json_values import apply_changes, as_text, to_lossy_json_or_none
from .._mcp import is_mcp
from .._patch import Around, Kind, is_patched, patch_family, require
from .._step import Step
from .._wire.connection import Message
from ._chains import in_chain_span
from ._messages import content_of
from ._nodes import BRANCH, DOOR, Invocation

CALL = "langgraph call"


def _injected(tool: BaseTool) -> set[str]:
    """What the framework passes in, such as the state, is not the model's to choose and may be anything."""
    names = {"run_manager", *getattr(tool, "_injected_args_keys", ())}
    if isinstance(tool.args_schema, type) or tool.args_schema is None:
        hints = tools_base.get_all_basemodel_annotations(tool.args_schema or tool.get_input_schema())
        names.update(name for name, hint in hints.items() if tools_base._is_injected_arg_type(hint))
    return {*names, tools_base._get_runnable_config_param(tool._run) or ""}


def _arguments(tool: BaseTool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    injected = _injected(tool)
    named = {name: value for name, value in kwargs.items() if name not in injected}
    if not args:
        return named
    schema = tool.args_schema
    names = list(get_fields(schema)) if isinstance(schema, type) else list(tool.args)
    return {**dict(zip([*names, "input"], args, strict=False)), **named}


def _fits(tool: BaseTool, arguments: dict[str, Any], edits: dict[str, Any]) -> bool:
    """Whether the tool's schema takes a reviewer's edits, and leaves them as they are."""
    schema = tool.tool_call_schema
    if not isinstance(schema, type):
        return True
    try:
        parsed = schema(**arguments)
    except ValueError:
        return False
    return all(getattr(parsed, name, value) == value for name, value in edits.items())


class _ToolCall(Step):
    paired = False

    def _output(self, result: Any) -> Any:
        return result[0] if self._is_pair(result) else result

    def _is_pair(self, result: Any) -> bool:
        return self.paired and isinstance(result, tuple) and len(result) == 2

    def _with(self, result: Any, output: Any) -> Any:
        return (output, result[1]) if self._is_pair(result) else output

    def outcome(self, result: Any) -> Message:
        output = self._output(result)
        # Code may parse a result that is not prose, so there the notes wait for the model's next prompt.
        self.wants_notes = self._label is not None and isinstance(output, str) and not re.match(r"\s*[\[{]", output)
        content = to_lossy_json_or_none(content_of(output))
        return {
            "result": [content, to_lossy_json_or_none(result[1])] if self._is_pair(result) else content,
            "failed": isinstance(output, ToolMessage) and output.status == "error",
        }

    async def release(self, io: IOMode, result: Any) -> Any:
        output = self._output(result)
        judged = self.readable(content_of(output), "The call ran, but its result")
        plain = to_lossy_json_or_none(output)
        return self._with(result, apply_changes(output, plain, await self.check_result(io, output, judged, plain)))

    def message(self, content: str, status: str, artifact: object = None) -> Any:
        message = ToolMessage(content, tool_call_id=self._label, name=self.name, status=status, artifact=artifact)
        return (message, artifact) if self.paired else message

    def delivered(self, result: Any) -> Any:
        if self.repeated:
            content, artifact = result if self.paired and isinstance(result, list) else (result, None)
            if self._label is not None:
                return self.message("\n\n".join([as_text(content), *self.notes]), "success", artifact)
            self.session.notes.extend(self.notes)
            return (content, artifact) if self.paired else content
        return self._with(result, "\n\n".join([self._output(result), *self.notes])) if self.notes else result


class _OverriddenCall(_ToolCall):
    """If it reaches the tool's body after all, with the same arguments, the two are one call."""


def _only_queues(tool: BaseTool, call_original: Any) -> bool:
    """LangChain's own `_arun` queues `_run` for a worker. The gate is asked there, when its turn comes."""
    return inspect.unwrap(call_original.func) is inspect.unwrap(BaseTool._arun) and is_patched(tool, "_run")


async def _pass_tool(
    io: IOMode, context: RunContext, tool: BaseTool, call_original: Callable[..., Any], /, *args: Any, **kw: Any
) -> Any:
    if io.is_async and _only_queues(tool, call_original):
        return await call_original(*args, **kw)
    called, call_id = context.doors.get(CALL, (None, None))
    named = _arguments(tool, args, kw)

    def accepts(edits: dict[str, Any]) -> bool:
        return edits.keys() <= kw.keys() and _fits(tool, {**named, **edits}, edits)

    def work(edits: dict[str, Any]) -> Any:
        return call_original(*args, **{**kw, **edits})

    return await _pass(io, context, _ToolCall, tool, named, call_id if called is tool else None, work, accepts)


async def _pass_override(
    io: IOMode, context: RunContext, tool: BaseTool, call_original: Any, /, *args: Any, **kw: Any
) -> Any:
    """A tool may replace `invoke` or `run` with code that never comes to `_run`."""
    method = inspect.unwrap(call_original.func)
    names = getattr(getattr(method, "__code__", None), "co_names", ())
    if method.__module__.startswith("langchain_core.") or {"super", "_run", "_arun"}.intersection(names):
        return await io.call(call_original, *args, **kw)
    given, call_id = args[0] if args else kw.get("input", kw.get("tool_input")), kw.get("tool_call_id")
    if isinstance(given, dict) and given.get("type") == "tool_call":
        given, call_id = given["args"], given.get("id")
    named = _arguments(tool, (), given) if isinstance(given, dict) else _arguments(tool, (given,), {})
    return await _pass(io, context, _OverriddenCall, tool, named, call_id, lambda _: call_original(*args, **kw))


async def _pass(
    io: IOMode,
    context: RunContext,
    kind: type[_ToolCall],
    tool: BaseTool,
    arguments: dict[str, Any],
    call_id: str | None,
    work: Callable[[dict[str, Any]], Any],
    accepts: Callable[[dict[str, Any]], bool] | None = None,
) -> Any:
    invocation: Invocation = context.doors[DOOR]
    branch = context.doors.get(BRANCH)
    reply = f"{context.session.id} {branch and branch.task.metadata.get('langgraph_step')} {invocation.asked}"
    # Calls that code makes at once are fanned out too, though no config says so.
    if call_id is None and (in_flight := invocation.in_flight[tool.name]):
        context = context._replace(actor=f"{context.actor}+{in_flight}")
    step = kind(
        in_chain_span(context).with_door(CALL, (None, None)),
        "tool",
        tool.name,
        arguments,
        owner=tool,
        label=call_id,
        mcp=is_mcp(getattr(tool, "coroutine", None)),
        reply=call_id and reply,
    )
    step.paired = tool.response_format == "content_and_artifact"
    step.accepts = accepts
    invocation.in_flight[tool.name] += 1
    invocation.calls.asked(call_id, step)
    try:
        result = step.delivered(await step.perform(io, lambda: work(step.edits)))
    except (Denied, NotRun) as refusal:
        # A `NotRun` from a call inside this one is an error like any other.
        if call_id is None or (isinstance(refusal, NotRun) and not step.not_run):
            raise
        if step.not_run:
            # If the task runs again, so may this call.
            step.record.state = "new"
        result = step.message(str(refusal), "error")
    except GraphBubbleUp:
        invocation.calls.paused(call_id)
        raise
    finally:
        invocation.in_flight[tool.name] -= 1
    invocation.calls.ended(call_id, step._output(result))
    return result


async def _pass_retriever(
    io: IOMode,
    context: RunContext,
    retriever: BaseRetriever,
    call_original: Callable[..., Any],
    /,
    query: Any,
    *args: Any,
    **kw: Any,
) -> Any:
    step = Step(in_chain_span(context), "rag", retriever.get_name(), {"query": query}, owner=retriever)
    return await step.perform(io, lambda: call_original(query, *args, **kw))


def _calling(tool: BaseTool, kwargs: dict[str, Any]) -> UseContext:
    """The body is not told the model's id for the call, and a tool that invokes itself makes a new call."""
    context = guarded_context(DOOR)
    assert context is not None
    return UseContext(context._replace(inside=None).with_door(CALL, (tool, kwargs.get("tool_call_id"))))


def patch_tools() -> None:
    require("langchain-core", BaseTool, "run", "arun", "_run", "_arun")
    require("langchain-core", tools_base, "_get_runnable_config_param", "_is_injected_arg_type")
    require("langchain-core", BaseRetriever, "_get_relevant_documents", "_aget_relevant_documents")
    run, arun = BaseTool.run, BaseTool.arun

    @functools.wraps(run)
    def run_called(tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
        if guarded_context(DOOR) is None:
            return run(tool, *args, **kwargs)
        with _calling(tool, kwargs):
            return run(tool, *args, **kwargs)

    @functools.wraps(arun)
    async def arun_called(tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
        if guarded_context(DOOR) is None:
            return await arun(tool, *args, **kwargs)
        with _calling(tool, kwargs):
            return await arun(tool, *args, **kwargs)

    BaseTool.run, BaseTool.arun = run_called, arun_called  # type: ignore[method-assign, assignment]
    methods: dict[str, tuple[Kind, Around]] = {"_run": ("call", _pass_tool), "_arun": ("async call", _pass_tool)}
    for name in ("invoke", "run"):
        methods.update({name: ("call", _pass_override), f"a{name}": ("async call", _pass_override)})
    patch_family(BaseTool, DOOR, methods)
    patch_family(
        BaseRetriever,
        DOOR,
        {
            "_get_relevant_documents": ("call", _pass_retriever),
            "_aget_relevant_documents": ("async call", _pass_retriever),
        },
    )
