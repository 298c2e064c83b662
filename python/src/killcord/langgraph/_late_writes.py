"""When one of several tasks fails, as all do at a stop, LangGraph may close its pool before the others have saved.

It would then lose their writes, and log a traceback for each.
"""

import functools
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from langgraph.pregel import _loop

from .._patch import require

_closing: weakref.WeakSet[object] = weakref.WeakSet()


def keep_late_writes(loop: Any) -> None:
    """Called as a guarded graph's loop ends, before its pool closes."""
    if executor := getattr(loop.submit, "__self__", None):
        _closing.add(executor)


def patch_late_writes() -> None:
    loop: Any = _loop
    require("langgraph", loop, "BackgroundExecutor")
    submit = loop.BackgroundExecutor.submit

    @functools.wraps(submit)
    def submit_or_run(executor: object, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            return submit(executor, work, *args, **kwargs)
        except RuntimeError:
            # What waits for the next tick is a new task, which must not start any more.
            if executor not in _closing or kwargs.get("__next_tick__"):
                raise
        # This is one of the pool's own threads, so the graph waits for it.
        done: Future[Any] = Future()
        done.set_result(work(*args, **{name: value for name, value in kwargs.items() if not name.startswith("__")}))
        return done

    loop.BackgroundExecutor.submit = submit_or_run
