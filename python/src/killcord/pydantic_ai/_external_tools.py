"""A call that the app runs after the run. It is judged, and charged, before the app is given it."""

from dataclasses import replace
from typing import Any

from pydantic_ai import CallDeferred, DeferredToolRequests, ModelRetry, _tool_execution, result, tool_manager
from pydantic_ai.exceptions import SkipToolExecution, ToolFailed, ToolFailedError
from pydantic_ai.messages import ToolReturnPart
from pydantic_ai.tool_manager import ToolManager
from pydantic_core import to_jsonable_python

from ..adapter import DEFERRED, AdapterRun, Denied, NotRun, ToolResult, active_run
from ._patching import NAME, wrap
from ._results import judge_result
from ._tools import STATUSES, is_mcp, sole_object


async def _hand_over(_edits: object) -> str:
    return DEFERRED


async def _judge_anew(run: AdapterRun, manager: Any, call: Any, validated: Any) -> ToolResult:
    """The app gets the model's arguments, and also those that validation and hooks made of them. Both must pass."""
    passed = False

    async def give_back(_edits: object) -> str:
        nonlocal passed
        passed = True
        raise NotRun("The app changed the arguments.")

    args = sent = call.args_as_dict()
    if validated:
        args = to_jsonable_python(
            sole_object(validated) or validated.validated_args, serialize_unknown=True, bytes_mode="base64"
        )
    about: dict[str, Any] = {
        "actor": getattr(manager.ctx.agent, "name", None),
        "mcp": is_mcp(manager.tools.get(call.tool_name)),
    }
    if not (isinstance(args, dict) and sent.items() <= args.items()):
        tried = await run.tool(call.tool_name, sent, give_back, **about)
        if not passed:
            return tried
    return await run.tool(call.tool_name, args, _hand_over, **about)


async def _judge(run: AdapterRun, manager: Any, call: Any, validated: Any = None) -> ToolResult:
    """A stream's calls may come here twice. The manager lasts for one reply."""
    judged: dict[object, ToolResult] = vars(manager).setdefault("_killcord_judged", {})
    key = (call.tool_call_id, call.tool_name, call.args_as_json_str())
    if key not in judged:
        judged[key] = await _judge_anew(run, manager, call, validated)
    return judged[key]


def _failure(call: Any, reason: str) -> ToolFailedError:
    return ToolFailedError(ToolReturnPart(call.tool_name, reason, call.tool_call_id, outcome="failed"))


async def _run_hooks(original: Any, manager: Any, validated: Any, **options: Any) -> Any:
    """A hook may defer a call, or give its result, in the place of the tool."""
    run, call = active_run(NAME), validated.call
    if run is None or validated.tool.tool_def.kind == "output":
        return await original(manager, validated, **options)
    statuses: list[str] = []
    token = STATUSES.set(statuses)
    try:
        output = await original(manager, validated, **options)
        if statuses:
            return output
        output = await judge_result(run, manager, call, output)
    except SkipToolExecution as skip:
        output = skip.result if statuses else await judge_result(run, manager, call, skip.result)
        if not isinstance(output, ToolFailed):
            raise SkipToolExecution(output) from None
    except CallDeferred:
        if "ok" in statuses or (judged := await _judge(run, manager, call, validated)).status == "ok":
            raise
        output = ToolFailed(judged.output)
    finally:
        STATUSES.reset(token)
    if isinstance(output, ToolFailed):
        raise _failure(call, output.message) if options.get("wrap_validation_errors", True) else output
    return output


async def _validate_call(original: Any, manager: Any, *args: Any, **options: Any) -> Any:
    validated = await original(manager, *args, **options)
    run, call = active_run(NAME), validated.call
    if not (run and validated.args_valid):
        return validated
    if validated.tool.tool_def.kind != "external" and not isinstance(validated.deferral, CallDeferred):
        return validated
    judged = await _judge(run, manager, call, validated)
    if judged.status == "ok":
        return validated
    return replace(validated, args_valid=False, deferral=None, validation_error=_failure(call, judged.output))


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
    wrap(ToolManager, "_run_execute_hooks", _run_hooks, called_in=tool_manager)
    wrap(result.AgentStream, "validate_response_output", _validate_stream, called_in=result)
