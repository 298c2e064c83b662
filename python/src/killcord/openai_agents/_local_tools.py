"""The tools that the SDK defines and the app runs: shells, patches, the computer and custom tools."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import agents
from agents.editor import ApplyPatchResult
from agents.run_internal import tool_actions

from ..adapter import AdapterRun, ToolResult, active_run
from ._patching import NAME, wrap


async def _call(run: AdapterRun, name: str, args: object, work: Callable[[], Any]) -> ToolResult:
    async def execute(_edits: object) -> Any:
        output = work()
        return await output if inspect.isawaitable(output) else output

    return await run.tool(name, args, execute)


class _Gated:
    """Stands in for a tool's function for good. Outside a guarded run, it calls straight through."""

    def __init__(self, name: str, function: Any, describe: Callable[..., object], refusal: Any = str) -> None:
        self._name, self._describe, self._refusal = name, describe, refusal
        self.__wrapped__ = function

    def __call__(self, *args: Any) -> Any:
        run = active_run(NAME)
        return self._gated(run, args) if run else self.__wrapped__(*args)

    async def _gated(self, run: AdapterRun, args: tuple[Any, ...]) -> Any:
        result = await _call(run, self._name, self._describe(*args), lambda: self.__wrapped__(*args))
        return result.output if result.status == "ok" else self._refusal(result.output)


def _operation(operation: Any) -> dict[str, Any]:
    fields = {name: getattr(operation, name, None) for name in ("type", "path", "diff", "move_to")}
    return {name: value for name, value in fields.items() if value is not None}


class _GatedEditor:
    def __init__(self, name: str, editor: Any) -> None:
        self._name, self.__wrapped__ = name, editor

    def __getattr__(self, name: str) -> Any:
        member = getattr(object.__getattribute__(self, "__wrapped__"), name)
        if name not in ("create_file", "update_file", "delete_file"):
            return member
        return _Gated(self._name, member, _operation, functools.partial(ApplyPatchResult, "failed"))


def _shell(request: Any) -> dict[str, Any]:
    action = request.data.action
    return {"commands": action.commands, "timeout_ms": action.timeout_ms, "command": "\n".join(action.commands)}


def gate_if_local(tool: Any) -> None:
    if isinstance(tool, agents.ApplyPatchTool):
        if not isinstance(tool.editor, _GatedEditor):
            tool.editor = _GatedEditor(tool.name, tool.editor)
        return
    describe: Callable[..., object]
    if isinstance(tool, agents.ShellTool):
        member, describe = "executor", _shell
    elif isinstance(tool, agents.LocalShellTool):
        member, describe = "executor", lambda request: request.data.action.model_dump(exclude_none=True)
    elif isinstance(tool, agents.CustomTool):
        member, describe = "on_invoke_tool", lambda _context, text: {"input": text}
    else:
        return
    function = getattr(tool, member)
    if function and not isinstance(function, _Gated):
        setattr(tool, member, _Gated(tool.name, function, describe))


async def _get_all_tools(original: Any, agent: Any, *args: Any, **kwargs: Any) -> Any:
    """A run that resumes calls its tools before any model is asked."""
    for tool in agent.tools:
        gate_if_local(tool)
    return await original(agent, *args, **kwargs)


def _set_member(original: Any, tool: Any, name: str, value: object) -> None:
    """A hook may give a tool another function or editor, just before the call."""
    gated = isinstance(vars(tool).get(name), _Gated | _GatedEditor)
    original(tool, name, value)
    if gated:
        gate_if_local(tool)


async def _use_computer(original: Any, computer: Any, tool_call: Any) -> Any:
    run = active_run(NAME)
    if run is None:
        return await original(computer, tool_call)
    screenshot = ""
    for action in getattr(tool_call, "actions", None) or [tool_call.action]:
        one = tool_call.model_copy(update={"action": action, "actions": None})
        result = await _call(run, "computer", action, functools.partial(original, computer, one))
        # The result can only be a picture, so the model cannot be given the reason.
        if result.status != "ok":
            raise result.denied or RuntimeError(result.output)
        screenshot = result.output
    return screenshot


def patch_local_tools() -> None:
    wrap(agents.Agent, "get_all_tools", _get_all_tools)
    for kind in (agents.ShellTool, agents.LocalShellTool, agents.ApplyPatchTool, agents.CustomTool):
        wrap(kind, "__setattr__", _set_member)
    wrap(tool_actions.ComputerAction, "_execute_action_and_capture", _use_computer, called_in=tool_actions)
