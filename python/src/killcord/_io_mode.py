"""Logic is written once, as coroutines that take an `IOMode`. With `BLOCKING` they never suspend, and need no loop."""

import asyncio
import contextlib
import functools
import inspect
import os
import queue
import threading
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, Final, Protocol, TypeVar

T = TypeVar("T")

END: Final = object()


class Mailbox(Protocol):
    def put(self, item: Any) -> None:
        """May be called from any thread."""

    async def get(self) -> Any: ...


class IOMode(Protocol):
    is_async: bool

    def mailbox(self) -> Mailbox: ...

    async def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Calls a function that is blocking or async, as this mode is."""

    async def call_any(self, function: Callable[..., Any], /, *args: Any) -> Any:
        """Calls a function that may be blocking or async."""

    async def call_blocking(self, function: Callable[[], T]) -> T:
        """Calls a blocking function without holding up an event loop."""

    async def read_disk(self, function: Callable[[], T]) -> T:
        """As `call_blocking`, for a brief call. These keep their order, and wait for none of the app's threads."""

    async def sleep(self, seconds: float) -> None: ...

    async def next(self, iterator: Any) -> Any:
        """The next item, or `END`."""

    async def close(self, iterator: Any) -> None: ...


class _BlockingMailbox:
    def __init__(self) -> None:
        self._items: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def put(self, item: Any) -> None:
        self._items.put(item)

    async def get(self) -> Any:
        return self._items.get()


class _AsyncMailbox:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._items: asyncio.Queue[Any] = asyncio.Queue()

    def put(self, item: Any) -> None:
        # A loop that has closed has no one left to tell.
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._items.put_nowait, item)

    async def get(self) -> Any:
        return await self._items.get()


_Job = tuple[Callable[[], Any], Future[Any]]


def _work_through(jobs: queue.SimpleQueue[_Job]) -> None:
    while True:
        function, future = jobs.get()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)


@functools.cache
def _disk_jobs(_pid: int) -> queue.SimpleQueue[_Job]:
    """A forked child lacks its parent's thread, so each process starts its own."""
    jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
    threading.Thread(target=_work_through, args=(jobs,), name="killcord", daemon=True).start()
    return jobs


def on_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def start_reading_disk(function: Callable[[], T]) -> Future[T]:
    """Calls `function` on another thread."""
    future: Future[T] = Future()
    _disk_jobs(os.getpid()).put((function, future))
    return future


async def _awaited(pending: Awaitable[T]) -> T:
    return await pending


class _Blocking:
    is_async = False

    def mailbox(self) -> Mailbox:
        return _BlockingMailbox()

    async def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    async def call_any(self, function: Callable[..., Any], /, *args: Any) -> Any:
        result = function(*args)
        if not inspect.isawaitable(result):
            return result
        # This thread may be in the middle of running a loop of its own.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(copy_context().run, asyncio.run, _awaited(result)).result()

    async def call_blocking(self, function: Callable[[], T]) -> T:
        return function()

    read_disk = call_blocking

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def next(self, iterator: Any) -> Any:
        return next(iterator, END)

    async def close(self, iterator: Any) -> None:
        if hasattr(iterator, "close"):
            iterator.close()


class _Async:
    is_async = True

    def mailbox(self) -> Mailbox:
        return _AsyncMailbox()

    async def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return await result if inspect.isawaitable(result) else result

    call_any = call

    async def call_blocking(self, function: Callable[[], T]) -> T:
        return await asyncio.to_thread(function)

    async def read_disk(self, function: Callable[[], T]) -> T:
        return await asyncio.wrap_future(start_reading_disk(function))

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def next(self, iterator: Any) -> Any:
        return await anext(iterator, END)

    async def close(self, iterator: Any) -> None:
        if hasattr(iterator, "aclose"):
            await iterator.aclose()


BLOCKING: Final[IOMode] = _Blocking()
ASYNC: Final[IOMode] = _Async()


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that was given `BLOCKING`."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    coroutine.close()
    raise RuntimeError("killcord tried to await in a blocking call.")


def iterate_blocking(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """Iterates over an async generator that was given `BLOCKING`."""
    try:
        while True:
            try:
                item = run_blocking(items.__anext__())
            except StopAsyncIteration:
                return
            yield item
    finally:
        run_blocking(items.aclose())


def is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
