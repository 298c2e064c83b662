"""The result of a call that the app ran itself. It is judged before the model reads it."""

import copy
from dataclasses import replace
from typing import Any

from pydantic_ai import ExternalToolset, ModelRetry, _tool_execution, tool_manager
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ModelMessage, RetryPromptPart, ToolCallPart, ToolReturn, ToolReturnPart

from ..adapter import AdapterRun, Halted, ToolResult, active_run
from ._models import LAST_ANSWER
from ._patching import NAME, wrap
from ._tools import is_mcp


async def _check(run: AdapterRun, manager: Any, call: ToolCallPart, output: Any) -> ToolResult:
    """No model reads it in a stopped run, so it is kept for `judge_history` in the next one."""
    tool = manager and (manager.tools or {}).get(call.tool_name)
    actor = manager and getattr(manager.ctx.agent, "name", None)
    try:
        args: object = call.args_as_dict()
    except (ValueError, AssertionError):
        args = call.args
    try:
        if not run.halted:
            return await run.tool_result(call.tool_name, args, output, actor=actor, mcp=is_mcp(tool))
    except Halted:
        pass
    return ToolResult(output, "ok")


async def judge_result(run: AdapterRun, manager: Any, call: ToolCallPart, result: Any) -> Any:
    """Any form that a deferred call's result may have, as the rules let it through. A refusal is a `ToolFailed`."""
    field = None
    if isinstance(result, ModelRetry | ToolFailed):
        field = "message"
    elif isinstance(result, RetryPromptPart):
        field = "content"
    elif isinstance(result, ToolReturn) and not result.content:
        field = "return_value"
    output = getattr(result, field) if field else result
    checked = await _check(run, manager, call, output)
    if checked.status != "ok":
        return ToolFailed(checked.output)
    if checked.output is output:
        return result
    if field == "message":
        return (ModelRetry if isinstance(result, ModelRetry) else ToolFailed)(checked.output)
    return replace(result, **{field: checked.output}) if field else checked.output


async def _call_tool(original: Any, processor: Any, tool_call: Any, *, tool_call_result: Any) -> Any:
    """A result in `deferred_tool_results`."""
    run, call, result = active_run(NAME), getattr(tool_call, "call", tool_call), tool_call_result
    given = (processor.tool_call_results or {}).get(call.tool_call_id)
    if run and result is given and isinstance(result, ToolReturn | ModelRetry | ToolFailed | RetryPromptPart):
        result = await judge_result(run, processor.tool_manager, call, result)
    return await original(processor, tool_call, tool_call_result=result)


async def _resolve_calls(original: Any, manager: Any, requests: Any, **options: Any) -> Any:
    """The results of a capability that handles deferred calls during the run."""
    results, run = await original(manager, requests, **options), active_run(NAME)
    if run is None or results is None:
        return results
    judged = {
        call.tool_call_id: await judge_result(run, manager, call, results.calls[call.tool_call_id])
        for call in (*requests.calls, *requests.approvals)
        if call.tool_call_id in results.calls
    }
    return replace(results, calls={**results.calls, **judged})


def _external_names(toolsets: list[Any]) -> set[str]:
    leaves: list[Any] = []
    for toolset in toolsets:
        if hasattr(toolset, "apply"):
            toolset.apply(leaves.append)
    return {tool.name for it in leaves if isinstance(it, ExternalToolset) for tool in it.tool_defs}


async def judge_history(run: AdapterRun, history: list[ModelMessage], toolsets: list[Any]) -> list[ModelMessage]:
    """Judges the results that no model has read yet. Also those of a page's tools, which it sends anew."""
    external, judged = _external_names(toolsets), list(history)
    calls: dict[str, ToolCallPart] = {}
    for index, message in enumerate(history):
        if message.kind == "response":
            calls.update({call.tool_call_id: call for call in message.tool_calls})
            continue
        reply = next((history[at] for at in range(index, len(history)) if history[at].kind == "response"), None)
        stopped = reply is not None and LAST_ANSWER.items() <= (reply.metadata or {}).items()
        for at, part in enumerate(message.parts):
            if not isinstance(part, ToolReturnPart | RetryPromptPart) or part.tool_name is None:
                continue
            # The framework gives each request of its own the id of the run.
            if not (stopped or (message.run_id is None and (reply is None or part.tool_name in external))):
                continue
            checked = await _check(
                run, None, calls.get(part.tool_call_id) or ToolCallPart(part.tool_name), part.content
            )
            if checked.output is not part.content:
                changed = judged[index] = copy.copy(judged[index])
                parts: list[Any] = [*changed.parts]
                parts[at] = replace(part, content=checked.output)
                changed.parts = parts
    return judged


def patch_results() -> None:
    wrap(_tool_execution._ToolCallProcessor, "_call_tool", _call_tool, called_in=_tool_execution)
    wrap(tool_manager.ToolManager, "resolve_deferred_tool_calls", _resolve_calls, called_in=tool_manager)
