"""A guardrail that asks a model fails in a stopped run. That must not take the run's last answer away."""

from typing import Any

import agents

from ..adapter import Halted, active_run
from ._patching import NAME, wrap

_PASSED = agents.GuardrailFunctionOutput(output_info=None, tripwire_triggered=False)


async def _check_input(original: Any, guardrail: Any, *args: Any, **kwargs: Any) -> Any:
    run = active_run(NAME)
    # After a later stop, the model may have answered already, and that answer must not pass unchecked.
    stopped = run and run.halted
    try:
        return await original(guardrail, *args, **kwargs)
    except Halted:
        if not (run and stopped):
            raise
        await run.last_answer(stopped)
        return agents.InputGuardrailResult(guardrail, _PASSED)


async def _check_output(original: Any, guardrail: Any, context: Any, agent: Any, agent_output: Any) -> Any:
    run = active_run(NAME)
    try:
        return await original(guardrail, context, agent, agent_output)
    except Halted as halted:
        if not (run and run.halted) or agent_output != await run.last_answer(halted):
            raise
        return agents.OutputGuardrailResult(guardrail, agent_output, agent, _PASSED)


def patch_guardrails() -> None:
    wrap(agents.InputGuardrail, "run", _check_input)
    wrap(agents.OutputGuardrail, "run", _check_output)
