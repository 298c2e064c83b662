"""The start and the end of a run."""

from collections.abc import AsyncGenerator, Callable
from typing import Any

from ._context import RunContext, UseContext, live_context
from ._errors import ForcedHalt
from ._io_mode import END, IOMode
from ._policy_source import Labels, PolicySource
from ._propagation import propagate_context
from ._session import Session, Topology
from ._step import control_flow_status


async def start_run(
    io: IOMode,
    source: PolicySource,
    door: str,
    *,
    thread: object = None,
    labels: Labels | None = None,
    topology: Topology | None = None,
) -> RunContext:
    """Starts a run, as the child of the one that this is called inside. Raises `Halted` if a latch holds it."""
    propagate_context()
    await source.load(io)
    outer = live_context()
    if outer:
        outer.session.refuse_if_over()
    parent, path, step = (outer.session, outer.path, outer.parent) if outer else (None, None, None)
    session = Session(
        source, door, parent=parent, path=path, step=step, thread=thread, labels=labels, topology=topology
    )
    await session.start(io)
    return outer._replace(session=session, step=None, span=None, path=None) if outer else RunContext(session)


async def end_run(io: IOMode, session: Session, error: BaseException | None, state: str | None = None) -> None:
    """Ends the run. A framework or an SDK turns a stop into an error of its own, so this raises `Halted` instead."""
    if flow := control_flow_status(error):
        state = "completed" if flow == "ok" else "paused"
    await session.end(io, error, state)
    halted = session.halted
    if halted and isinstance(error, Exception | ForcedHalt) and type(error) is not type(halted):
        raise halted from error


class EndingRun:
    """Ends a session's run with the outcome of an `async with`. Without a session it does nothing."""

    def __init__(self, io: IOMode, session: Session | None) -> None:
        self._io, self._session = io, session

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._session:
            await end_run(self._io, self._session, error)


async def call_as_run(io: IOMode, context: RunContext, work: Callable[[], Any]) -> Any:
    """Calls `work` as the whole of the run of `context`."""
    async with EndingRun(io, context.session):
        with UseContext(context):
            result = await io.call(work)
        context.session.check()
    return result


async def stream_in_context(io: IOMode, context: RunContext, start: Callable[[], Any]) -> AsyncGenerator[Any, None]:
    """Yields what `start()` does, with `context` current only while that runs."""
    with UseContext(context):
        source = start()
    try:
        while True:
            with UseContext(context):
                item = await io.next(source)
            if item is END:
                return
            yield item
    finally:
        with UseContext(context):
            await io.close(source)
