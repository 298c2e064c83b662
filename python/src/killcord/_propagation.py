"""Python starts a thread with an empty context, and a pool's worker serves one run after another. So a job takes its
run along: a call made on it would otherwise escape that run, or belong to the one that started the worker."""

import functools
import importlib
import multiprocessing.pool
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

from ._context import CURRENT, RunContext, UseContext, live_context
from ._once import once
from ._session import Session


class _Job:
    def __init__(self, work: Callable[..., Any], context: RunContext | None) -> None:
        self._work, self._context = work, context

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with UseContext(self._context):
            return self._work(*args, **kwargs)


def _open_doors(names: list[str]) -> dict[str, Any]:
    guards = [importlib.import_module(f".{name}._guard", __package__) for name in names]
    return {key: state for guard in guards for key, state in guard.doors_in_worker().items()}


class _Doors(dict[str, Any]):
    """Unpickled, it guards the same frameworks in the worker."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _open_doors, ([name for name in ("langgraph", "crewai", "autogen") if name in self],)


class _ProcessJob:
    """It is pickled. The worker joins the run at its first action, and leaves it when the job is done."""

    def __init__(self, work: Callable[..., Any]) -> None:
        context = live_context()
        # First, since the work may be a framework's method, which must be patched before it is unpickled.
        self._doors = _Doors(context.doors if context else {})
        self._work, self._run = work, context and context.session.handle()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        inherited = CURRENT.get()
        if self._run is None:
            return _Job(self._work, None)(*args, **kwargs)
        if inherited and inherited.session.id == self._run.opening["run"]:
            return self._work(*args, **kwargs)
        session = Session.join(self._run)
        try:
            return _Job(self._work, RunContext(session, doors=self._doors))(*args, **kwargs)
        finally:
            session.detach()


def _propagate_to_jobs(pool_class: type, name: str) -> None:
    submit = getattr(pool_class, name)

    @functools.wraps(submit)
    def submit_here(pool: object, /, *args: Any, **kwargs: Any) -> Any:
        if not args and "func" not in kwargs:
            return submit(pool, **kwargs)
        work, context = args[0] if args else kwargs.pop("func"), CURRENT.get()
        if not isinstance(pool, ThreadPoolExecutor | multiprocessing.pool.ThreadPool):
            return submit(pool, _ProcessJob(work), *args[1:], **kwargs)
        if context is None and isinstance(pool, ThreadPoolExecutor):
            return submit(pool, work, *args[1:], **kwargs)
        # A worker that starts now will also serve other runs.
        with UseContext(None):
            return submit(pool, _Job(work, context), *args[1:], **kwargs)

    setattr(pool_class, name, submit_here)


@once
def propagate_context() -> None:
    start = threading.Thread.start

    @functools.wraps(start)
    def start_here(thread: threading.Thread) -> None:
        if (context := CURRENT.get()) is not None and thread.name != "killcord":
            thread.run = _Job(thread.run, context)  # type: ignore[method-assign]
        start(thread)

    threading.Thread.start = start_here  # type: ignore[method-assign, assignment]
    _propagate_to_jobs(ThreadPoolExecutor, "submit")
    _propagate_to_jobs(ProcessPoolExecutor, "submit")
    for name in ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered"):
        _propagate_to_jobs(multiprocessing.pool.Pool, name)
