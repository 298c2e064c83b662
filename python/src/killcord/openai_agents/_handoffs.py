"""A handoff. If it is refused, the agent keeps its turn and reads the reason."""

from typing import Any

from agents import ItemHelpers, ToolCallOutputItem
from agents.run_internal import turn_resolution
from agents.run_internal.run_steps import NextStepRunAgain, SingleStepResult

from ..adapter import Denied, active_run
from ._patching import NAME, wrap


def _stay(step: dict[str, Any], reason: str) -> SingleStepResult:
    items = step["new_step_items"]
    answered = {
        it.raw_item.get("call_id") for it in items if it.type in ("tool_call_output_item", "handoff_output_item")
    }
    for index, call in enumerate(handoff.tool_call for handoff in step["run_handoffs"]):
        if call.call_id not in answered:
            text = "Multiple handoffs detected, ignoring this one." if index else reason
            raw_item = ItemHelpers.tool_call_output_item(call, text)
            items.append(ToolCallOutputItem(agent=step["public_agent"], output=text, raw_item=raw_item))
    return SingleStepResult(
        original_input=step["original_input"],
        model_response=step["new_response"],
        pre_step_items=step["pre_step_items"],
        new_step_items=items,
        next_step=NextStepRunAgain(),
        tool_input_guardrail_results=list(step.get("tool_input_guardrail_results") or ()),
        tool_output_guardrail_results=list(step.get("tool_output_guardrail_results") or ()),
    )


async def _execute_handoffs(original: Any, **step: Any) -> Any:
    run = active_run(NAME)
    if run is None:
        return await original(**step)
    result = None

    async def execute() -> None:
        nonlocal result
        result = await original(**step)

    # The SDK takes only the first.
    to = step["run_handoffs"][0].handoff.agent_name
    try:
        await run.handoff(to, execute, actor=step["public_agent"].name)
    except Denied as denied:
        return _stay(step, str(denied))
    return result or _stay(step, "killcord: not run")


def patch_handoffs() -> None:
    wrap(turn_resolution, "execute_handoffs", _execute_handoffs, called_in=turn_resolution)
