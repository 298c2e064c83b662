"""Function tools, which include MCP servers' tools and agents as tools."""

import functools
import inspect
import json
import time
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import agents.tool
from agents import agent_tool_state
from agents.run_internal import tool_execution, turn_resolution

from ..adapter import Denied, Halted, NotRun, ToolError, active_run
from ._local_tools import patch_local_tools
from ._patching import NAME, wrap

#: The errors of the call under way that the SDK has turned into a text for the model.
_HANDLED: ContextVar[list[BaseException] | None] = ContextVar("killcord openai-agents errors", default=None)


async def _note_error(original: Any, **kwargs: Any) -> Any:
    if (handled := _HANDLED.get()) is not None:
        handled.append(kwargs["error"])
    return await original(**kwargs)


def _parse(tool: Any, sent: Any) -> Any:
    """The arguments that the tool will get. It raises `ValueError` if they do not fit the tool's parameters."""
    function = getattr(tool.on_invoke_tool, "_invoke_tool_impl", None)
    schema = inspect.getclosurevars(function).nonlocals.get("schema") if inspect.isfunction(function) else None
    model = getattr(schema, "params_pydantic_model", None)
    return dict(model.model_validate(sent)) if model else sent


def _accepts(tool: Any, sent: dict[str, Any], edits: dict[str, Any]) -> bool:
    try:
        parsed = _parse(tool, {**sent, **edits})
    except ValueError:
        return False
    return all(parsed.get(name) == value for name, value in edits.items())


def _sub_agent_result(context: Any, read: Any = agent_tool_state.peek_agent_tool_run_result) -> Any:
    """What the SDK keeps for a call of an agent as a tool."""
    return context.tool_call and read(context.tool_call, scope_id=agent_tool_state.get_agent_tool_state_scope(context))


async def _invoke(original: Any, *, function_tool: Any, context: Any, arguments: str, **kwargs: Any) -> Any:
    invoke = functools.partial(original, function_tool=function_tool, context=context, **kwargs)
    run = active_run(NAME)
    if run is None:
        return await invoke(arguments=arguments)
    sent: Any = arguments
    try:
        sent = json.loads(arguments or "{}")
        args, valid = _parse(function_tool, sent), True
    except ValueError:
        args, valid = sent, False
    returned: Any = None
    paused = False

    async def execute(edits: dict[str, Any]) -> Any:
        nonlocal returned, paused
        text = json.dumps({**sent, **edits}) if edits else arguments
        if edits:
            vars(context).update(tool_arguments=text, _function_tool_arguments=None)
        handled: list[BaseException] = []
        token, began = _HANDLED.set(handled), time.monotonic()
        try:
            returned = await invoke(arguments=text)
        finally:
            _HANDLED.reset(token)
        output = returned.output
        # The SDK makes the same call again when the run resumes, and that must not be taken for a repeat.
        if paused := bool(getattr(_sub_agent_result(context), "interruptions", None)) and not handled:
            raise NotRun("The sub-agent waits for an approval.")
        if handled and isinstance(handled[-1], NotRun | Denied | Halted):
            raise handled[-1]
        if handled and not valid and isinstance(handled[-1], agents.ModelBehaviorError):
            raise NotRun(str(output))
        # The SDK makes a result of a timeout too.
        if handled or time.monotonic() - began >= (function_tool.timeout_seconds or float("inf")):
            raise ToolError(str(output))
        return output

    result = await run.tool(
        function_tool.name,
        args,
        execute,
        actor=getattr(context.agent, "name", None),
        mcp=getattr(function_tool._tool_origin, "type", None) == "mcp",
        accepts=functools.partial(_accepts, function_tool, sent) if isinstance(sent, dict) else None,
    )
    if result.status == "ok":
        return replace(returned, output=result.output)
    if paused and not run.halted:
        return returned
    # The SDK would ask for a paused sub-agent's approvals again, in the place of this result.
    _sub_agent_result(context, agent_tool_state.consume_agent_tool_run_result)
    # This exempts the text from the tool's output schema.
    return agents.tool._FunctionToolInvocationResult(result.output, is_sdk_generated_error=True)


async def _output_from_tools(original: Any, *args: Any, **kwargs: Any) -> Any:
    """An agent that ends with a tool's result goes on to its model instead, which gives a stopped run's last answer."""
    run = active_run(NAME)
    return agents.ToolsToFinalOutputResult(False) if run and run.halted else await original(*args, **kwargs)


def patch_tools() -> None:
    wrap(turn_resolution, "check_for_final_output_from_tools", _output_from_tools)
    wrap(tool_execution, "_invoke_function_tool_with_metadata", _invoke, called_in=tool_execution)
    wrap(agents.tool, "maybe_invoke_function_tool_failure_error_function", _note_error, called_in=agents.tool)
    patch_local_tools()
