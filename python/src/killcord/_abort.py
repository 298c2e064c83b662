import asyncio
import contextlib
from types import TracebackType

from ._session import Session


class Abortable:
    """Cancels the current task if the run halts inside the `with`, and raises `Halted` there, as a timeout would."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._inside = False
        self._cancelled = False

    def __enter__(self) -> None:
        self._task = asyncio.current_task()
        self._loop = asyncio.get_running_loop()
        self._inside = True
        self._forget = self._session.on_halt(self._halted)

    def _halted(self) -> None:
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._cancel)

    def _cancel(self) -> None:
        if self._inside and self._task and not self._cancelled:
            self._cancelled = self._task.cancel()

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        self._inside = False
        self._forget()
        if self._task and self._cancelled:
            ours = self._task.uncancel() == 0
            if ours and isinstance(error, asyncio.CancelledError) and (halted := self._session.halted):
                raise halted from None
