"""A call of a function tool or of an MCP server's tool, after the framework has validated its arguments."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from pydantic_ai.exceptions import (
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    ToolFailed,
    ToolFailedError,
    ToolRetryError,
)

from ..adapter import DEFERRED, NotRun, ToolError, active_run
from ._patching import NAME

#: While the hooks of a call run, it holds the status of each time that they have passed the call on.
STATUSES: ContextVar[list[str] | None] = ContextVar("killcord pydantic-ai statuses", default=None)


def is_mcp(tool: Any) -> bool:
    """The module is loaded only if the app uses MCP, and needs an optional package."""
    mcp = sys.modules.get("pydantic_ai.mcp")
    while mcp and tool:
        toolset = tool.toolset
        while hasattr(toolset, "wrapped"):
            toolset = toolset.wrapped
        if isinstance(toolset, mcp.MCPToolset):
            return True
        tool = getattr(tool, "source_tool", None)
    return False


def sole_object(validated: Any) -> Any:
    """If a tool's only parameter is an object, the model sees that object's fields as the arguments. So do rules."""
    args, schema = validated.validated_args, validated.tool.tool_def.parameters_json_schema
    if len(args) != 1 or not schema.get("properties"):
        return None
    [(name, value)] = args.items()
    sent = validated.call.args_as_dict()
    return value if name not in sent and name not in schema["properties"] else None


async def execute_tool(original: Callable[..., Any], manager: object, validated: Any, **kwargs: Any) -> Any:
    run, tool, args = active_run(NAME), validated.tool, validated.validated_args
    if run is None or tool.tool_def.kind == "output":
        return await original(manager, validated, **kwargs)
    raised: Exception | None = None

    def accepts(edits: dict[str, Any]) -> bool:
        try:
            return bool(tool.args_validator.validate_python({**args, **edits}) == {**args, **edits})
        except (ValueError, ModelRetry):
            return False

    async def execute(edits: dict[str, Any]) -> Any:
        nonlocal raised
        try:
            return await original(manager, replace(validated, validated_args={**args, **edits}), **kwargs)
        except (ToolRetryError, ToolFailedError, ModelRetry, ToolFailed, ApprovalRequired, CallDeferred) as error:
            raised = error
        if isinstance(raised, CallDeferred):
            return DEFERRED
        raise (NotRun if isinstance(raised, ApprovalRequired) else ToolError)(str(raised))

    sole = sole_object(validated)
    result = await run.tool(
        validated.call.tool_name,
        args if sole is None else sole,
        execute,
        actor=getattr(validated.ctx.agent, "name", None),
        mcp=is_mcp(tool),
        accepts=accepts if sole is None and tool.args_validator_func is None else None,
    )
    if (statuses := STATUSES.get()) is not None:
        statuses.append(result.status)
    # The framework's own signal goes on, unless a rule has changed its text.
    if raised and result.output in (str(raised), DEFERRED):
        raise raised
    if result.status == "failed":
        raise ToolFailed(result.output)
    return result.output
