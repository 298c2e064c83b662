"""An output function, or the action of a choice. The model picks it and its arguments, so it is a tool call."""

import functools
import inspect
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic_ai import ModelRetry, _output

from ..adapter import AdapterRun, ToolError, active_run
from ._patching import NAME, wrap

_DATA = (str, int, float, Decimal, UUID, date, PurePath, Enum, list, tuple, dict, type(None))


async def _call(run: AdapterRun, function: Any, args: object, work: Callable[[], Any], actor: str | None) -> Any:
    raised: ModelRetry | None = None

    async def execute(_edits: object) -> Any:
        nonlocal raised
        try:
            return await work()
        except ModelRetry as error:
            raised = error
            raise ToolError(str(error)) from error

    result = await run.tool(getattr(function, "__name__", type(function).__name__), args, execute, actor=actor)
    if result.status == "ok":
        return result.output
    if halted := run.halted:
        # The last answer is a text, so it can stand in only for a text.
        if inspect.signature(function).return_annotation in (str, "str"):
            return await run.last_answer(halted)
        raise halted
    raise raised if raised and result.output == str(raised) else ModelRetry(result.output)


async def _execute_function(original: Any, schema: Any, *, run_context: Any, args: Any, **options: Any) -> Any:
    work = functools.partial(original, schema, run_context=run_context, args=args, **options)
    run = active_run(NAME)
    if run is None:
        return await work()
    # A stream calls the function with each beginning of its arguments, and passes over a call that raises this.
    if run_context.partial_output:
        raise ModelRetry("The arguments are not complete.")
    # The framework wraps a `ModelRetry` for the model further out too.
    work = functools.partial(work, wrap_validation_errors=False)
    actor = getattr(run_context.agent, "name", None)
    return await _call(run, schema.function, args.get(schema.single_arg_name, args), work, actor)


async def _execute_choice(original: Any, action: Any) -> Any:
    run = active_run(NAME)
    if run is None:
        return await original(action)
    function, args = action, {}
    if isinstance(action, functools.partial):
        function = action.func
        bound = inspect.signature(function).bind_partial(*action.args, **action.keywords).arguments
        # The app may also bind a client or a connection, which no rule can read.
        args = {name: it for name, it in bound.items() if isinstance(it, _DATA) or hasattr(it, "model_dump")}
    return await _call(run, function, args, lambda: original(action), None)


def patch_outputs() -> None:
    wrap(_output, "execute_output_function", _execute_function, called_in=_output)
    if hasattr(_output.ObjectOutputProcessor, "_choice_values"):
        wrap(_output, "execute_choice_action", _execute_choice, called_in=_output)
