"""What an app tells its user in the place of a raised `Halted`."""

from collections.abc import Awaitable, Callable

from ._context import live_context
from ._errors import Halted
from ._io_mode import IOMode

#: The last answer of a stopped run, or a function that makes it. If that returns None, `Halted` is raised.
OnHalt = str | Callable[[Halted], str | Awaitable[str | None] | None] | None


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def check_on_halt(on_halt: OnHalt) -> OnHalt:
    if on_halt is None or callable(on_halt) or _is_text(on_halt):
        return on_halt
    raise TypeError("on_halt must be a text that is not empty, or a function that returns one.")


async def last_answer(io: IOMode, on_halt: OnHalt, halted: Halted) -> str:
    """The last answer of a run that has ended. Without one, it raises `halted`."""
    if on_halt is None or await _is_in_stopped_run(io):
        raise halted
    answer = await io.call_any(on_halt, halted) if callable(on_halt) else on_halt
    if answer is None:
        raise halted
    if not _is_text(answer):
        raise TypeError("on_halt must return a text that is not empty, or None to raise Halted.") from halted
    return str(answer)


async def _is_in_stopped_run(io: IOMode) -> bool:
    """A stopped parent would take its sub-agent's answer for a result, and its own code would go on."""
    outer = live_context()
    if outer is None:
        return False
    # The child may have heard of the stop first. A stop that holds a run further up holds this one too.
    if not outer.session.halted:
        await outer.session.try_request(io, {"op": "refresh"})
    return outer.session.halted is not None
