"""A call that the app runs after the run. It is judged, and charged, before the app is given it."""

from dataclasses import replace
from typing import Any

from pydantic_ai import CallDeferred, DeferredToolRequests, ModelRetry, _tool_execution, result
from pydantic_ai.exceptions import ToolFailedError
from pydantic_ai.messages import ToolReturnPart
from pydantic_ai.tool_manager import ToolManager

from ..adapter import AdapterRun, Denied, ToolResult, active_run
from ._patching import NAME, wrap
from ._tools import DEFERRED


async def _judge(run: AdapterRun, manager: Any, call: Any) -> ToolResult:
    """A stream's calls may come here twice. The manager lasts for one reply."""

    async def defer(_edits: object) -> str:
        return DEFERRED

    judged: dict[object, ToolResult] = vars(manager).setdefault("_killcord_judged", {})
    key = (call.tool_call_id, call.tool_name, call.args_as_json_str())
    if key not in judged:
        actor = getattr(manager.ctx.agent, "name", None)
        judged[key] = await run.tool(call.tool_name, call.args_as_dict(), defer, actor=actor)
    return judged[key]


async def _validate_call(original: Any, manager: Any, *args: Any, **options: Any) -> Any:
    validated = await original(manager, *args, **options)
    run, call = active_run(NAME), validated.call
    if not (run and validated.args_valid):
        return validated
    if validated.tool.tool_def.kind != "external" and not isinstance(validated.deferral, CallDeferred):
        return validated
    judged = await _judge(run, manager, call)
    if judged.status == "ok":
        return validated
    refusal = ToolReturnPart(call.tool_name, judged.output, call.tool_call_id, outcome="failed")
    return replace(validated, args_valid=False, deferral=None, validation_error=ToolFailedError(refusal))


async def _validate_stream(original: Any, stream: Any, message: Any, *, allow_partial: bool = False) -> Any:
    """`run_stream` takes the calls straight from the reply, and cannot ask the model again."""
    output = await original(stream, message, allow_partial=allow_partial)
    run = active_run(NAME)
    if run and isinstance(output, DeferredToolRequests):
        for call in output.calls:
            if allow_partial:
                raise ModelRetry("The arguments are not complete.")
            judged = await _judge(run, stream._tool_manager, call)
            if judged.status != "ok":
                raise run.halted or judged.denied or Denied(judged.output, "effect")
    return output


def patch_external_tools() -> None:
    wrap(ToolManager, "validate_tool_call", _validate_call, called_in=_tool_execution)
    wrap(result.AgentStream, "validate_response_output", _validate_stream, called_in=result)
