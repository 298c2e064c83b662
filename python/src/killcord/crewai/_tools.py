import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from crewai.agents.cache.cache_handler import CacheHandler
from crewai.tools.tool_failure import ToolFailure
from crewai.utilities.string_utils import sanitize_tool_name

from .._context import RunContext, guarded_context
from .._errors import Denied
from .._io_mode import IOMode
from .._json_values import as_text, to_lossy_json_or_none
from .._mcp import is_mcp
from .._step import Step
from .._wire.connection import Message
from ._kickoff import DOOR, without_retry


class _KillcordText(str):
    """What killcord says of one call, which must not answer a later one."""


class _ToolCall(Step):
    def outcome(self, result: Any) -> Message:
        return {"result": to_lossy_json_or_none(result), "failed": isinstance(result, ToolFailure)}


class _CachedCall(_ToolCall):
    """The tool does not run, so its charge is given back. It is still a step for loop detection."""

    async def settle(self, io: IOMode, status: str, **outcome: Any) -> None:
        if status == "ok":
            outcome["step"] = self.as_step(result=outcome["result"])
        await super().settle(io, "not-run", **outcome)


class _Hit(NamedTuple):
    context: RunContext
    tool: str
    result: Any


#: What the cache holds for the call that CrewAI is about to make.
_hit: ContextVar[_Hit | None] = ContextVar("killcord cache hit", default=None)


async def _pass_tool(io: IOMode, context: RunContext, tool: Any, args: object, work: Callable[[], Any]) -> Any:
    reply = f"{context.session.id} {context.doors[DOOR].reply}"
    name, hit = sanitize_tool_name(tool.name), _hit.get()
    _hit.set(None)
    context.doors[DOOR].unrun.pop(context.actor, None)
    cached = hit.result if hit and hit.context is context and hit.tool == name else None
    mcp = is_mcp(tool, getattr(tool, "_original_tool", None))
    step = (_ToolCall if cached is None else _CachedCall)(context, "tool", name, args, owner=tool, mcp=mcp, reply=reply)

    async def answer() -> Any:
        try:
            result = await step.perform(io, work if cached is None else lambda: cached)
        except Denied as denial:
            # A flow's own code gets the error. A model gets text, unless that would become the task's answer.
            if context.node is None:
                raise
            if tool.result_as_answer:
                raise RuntimeError(str(denial)) from None
            return _KillcordText(denial)
        return _KillcordText("\n\n".join([as_text(result), *step.notes])) if step.repeated else result

    return await without_retry(answer())


async def run_tool(
    io: IOMode, context: RunContext, tool: Any, call_original: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    named = dict(zip(tool.args_schema.model_fields, args, strict=False), **kwargs) if args else None
    return await _pass_tool(
        io, context, tool, named or tool._validate_kwargs(kwargs), lambda: call_original(*args, **kwargs)
    )


async def invoke_tool(
    io: IOMode, context: RunContext, tool: Any, call_original: Callable[..., Any], /, *args: Any, **kw: Any
) -> Any:
    parsed = tool._parse_args(args[0] if args else kw["input"])
    return await _pass_tool(io, context, tool, parsed, lambda: call_original(*args, **kw))


def patch_cache() -> None:
    add, read = CacheHandler.add, CacheHandler.read

    @functools.wraps(read)
    def read_behind_gate(cache: CacheHandler, tool: str, input: str) -> Any:
        """Told of a miss, CrewAI calls the tool, and the hit answers that call once it is admitted."""
        result, context = read(cache, tool, input), guarded_context(DOOR)
        # `@CrewBase` keeps its methods' results in a cache too, under a tuple. A tool may also read one itself.
        if context is None or input.startswith("((") or isinstance(context.step, _ToolCall):
            return result
        _hit.set(_Hit(context, tool, result))
        return None

    @functools.wraps(add)
    def add_results(cache: CacheHandler, tool: str, input: str, output: Any) -> None:
        if not isinstance(output, _KillcordText):
            add(cache, tool, input, output)

    CacheHandler.add, CacheHandler.read = add_results, read_behind_gate  # type: ignore[method-assign, assignment]
