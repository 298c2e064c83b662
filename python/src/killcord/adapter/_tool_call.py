"""Tool calls and handoffs."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal, NamedTuple

from .._context import RunContext
from .._errors import Denied, NotRun, Unreachable
from .._io_mode import ASYNC, IOMode
from .._json_values import as_text
from .._step import Step
from .._wire.connection import Message

#: Return this from `execute` for a call that the app will run later. Rules on results wait for the real result.
DEFERRED = "The call was deferred."


class ToolStep(Step):
    async def release(self, io: IOMode, result: Any) -> Any:
        return result if result is DEFERRED else await super().release(io, result)


class ToolError(Exception):
    """Raise this for a tool's failure that the framework shows to the model. The message is what the model reads."""


class ToolResult(NamedTuple):
    #: What the tool returned, as the rules let it through. Unless the status is "ok", it is a text for the model.
    output: Any
    #: A refused call has "failed". A "repeat" did not run, because its effect had happened already.
    status: Literal["ok", "failed", "repeat"]
    #: The refusal, for a framework that has no way to tell the model of it.
    denied: Denied | None = None


async def call_tool(step: Step, execute: Callable[[dict[str, Any]], Awaitable[Any]]) -> ToolResult:
    shown = False

    async def work() -> Any:
        nonlocal shown
        try:
            return await execute(step.edits)
        except (ToolError, NotRun):
            shown = True
            raise

    try:
        output = await step.perform(ASYNC, work)
    except Exception as error:
        if isinstance(error, Denied):
            return ToolResult(str(error), "failed", error)
        # An error that a rule has masked is raised as one of another class.
        if shown and error is step.record.result:
            return ToolResult(str(error), "failed")
        raise
    if step.repeated:
        return ToolResult("\n\n".join([as_text(output), *step.notes]), "repeat")
    return ToolResult(output, "ok")


async def check_tool_result(step: Step, output: Any) -> ToolResult:
    try:
        step._describe()
        return ToolResult(await step.release(ASYNC, output), "ok")
    except Denied as error:
        if isinstance(error, Unreachable) and step.session.ignores_outage(error):
            return ToolResult(output, "ok")
        return ToolResult(str(error), "failed", error)


class _Handoff(Step):
    def outcome(self, result: Any) -> Message:
        """Loop detection sees it as the model's call."""
        return {"result": result, "step": self.as_step(name=f"transfer_to_{self.name}", args={}, result=result)}


async def hand_off(context: RunContext, to: str, execute: Callable[[], Awaitable[object]]) -> None:
    async def work() -> str:
        await execute()
        return "Transferred."

    await _Handoff(context, "node", to).perform(ASYNC, work)
