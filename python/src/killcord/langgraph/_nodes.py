"""Every task that LangGraph's runner starts passes the gate as a node, at each attempt."""

import dataclasses
import functools
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, NamedTuple

from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.pregel import _loop, _runner
from langgraph.types import PregelExecutableTask

from .._context import RunContext, guarded_context
from .._errors import Refusal
from .._io_mode import ASYNC, BLOCKING, IOMode, run_blocking
from .._json_values import to_lossy_json_or_none
from .._patch import patch, require
from .._step import LARGEST_STATE, Step, control_flow_status
from .._wire.connection import Message
from ._late_writes import keep_late_writes, patch_late_writes
from ._step_calls import StepCalls
from ._task import Task

DOOR = "langgraph"
BRANCH = "langgraph branch"


class Invocation:
    """What the nodes of one run share."""

    def __init__(self) -> None:
        self.paused = False
        self.calls = StepCalls()
        #: The graph's state as of its last whole step, once its loop has ended.
        self.channels: Mapping[str, Any] | None = None
        #: How many model calls have begun.
        self.asked = 0
        #: How many calls of each tool code has in flight.
        self.in_flight: Counter[str] = Counter()


class Branch(NamedTuple):
    """Work that is fanned out is told apart by its position, so that ten copies of an agent are not one in a loop."""

    task: Task
    position: str


def _is_one_call(state: object) -> bool:
    """The prebuilt agents use `Send` to give each call of one reply a task."""
    if isinstance(state, list):
        return len(state) == 1 and isinstance(state[0], dict) and state[0].get("type") == "tool_call"
    return isinstance(state, dict) and state.get("__type") == "tool_call_with_context"


def _update_in(pregel_task: PregelExecutableTask) -> object:
    """A node that is streamed returns nothing, so its update is read from its writes."""
    update: dict[str, Any] = {}
    for channel, value in list(pregel_task.writes):
        if channel in ("__root__", "__return__"):
            return value
        if not channel.startswith(("__", "branch:", "join:")):
            both = isinstance(update.get(channel), list) and isinstance(value, list)
            update[channel] = update[channel] + value if both else value
    return update


class _Node(Step):
    withholds = False
    told: Callable[[], Message]

    def outcome(self, result: Any) -> Message:
        return self.told()


class _Gated:
    """Stands in for a task's runnable."""

    def __init__(self, pregel_task: PregelExecutableTask, context: RunContext) -> None:
        self._pregel_task = pregel_task
        self._context = context
        self._attempts = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pregel_task.proc, name)

    def invoke(self, state: Any, config: Any) -> Any:
        return run_blocking(self._run(BLOCKING, state, config, lambda: self._pregel_task.proc.invoke(state, config)))

    async def ainvoke(self, state: Any, config: Any) -> Any:
        return await self._run(ASYNC, state, config, lambda: self._pregel_task.proc.ainvoke(state, config))

    async def astream(self, state: Any, config: Any) -> AsyncIterator[None]:
        async def read() -> None:
            async for _ in self._pregel_task.proc.astream(state, config):
                pass

        await self._run(ASYNC, state, config, read)
        yield None

    async def admits_cached(self, io: IOMode) -> bool:
        """A refusal or a review can be raised only inside the task, so it is left to run and to meet that again."""
        pregel_task = self._pregel_task
        try:
            await self._run(io, pregel_task.input, pregel_task.config, lambda: None)
        except (Refusal, GraphInterrupt):
            pregel_task.writes.clear()
            return False
        return True

    def _node(self, task: Task, state: Any) -> _Node:
        name, path = self._pregel_task.name, self._pregel_task.path
        above: Branch | None = self._context.doors.get(BRANCH)
        nth = re.search(r"\|(\d+)$", task.namespace)
        graph = above.position + (f"/{nth[1]}" if nth else "") if above else ""
        pushed = path[0] == "__pregel_push"
        position = f"{graph}#{path[1]}" if pushed and isinstance(path[1], int) and path[1] else graph
        context = task.at(self._context, name, name + (graph if _is_one_call(state) else position))
        context = context._replace(path=f"{context.path}:{name}" if context.path else name)
        opening = task.metadata.get("langgraph_step") == 1 and "|" not in task.address
        # The functional API's `@task` has no state of its own for loop detection to follow.
        is_call = pushed and not isinstance(path[1], int)
        node = _Node(
            context.with_door(BRANCH, Branch(task, position)),
            "node",
            name,
            state=state,
            attempt=self._attempts if self._attempts > 1 else None,
            graph=None if is_call else {"position": position, "opening": opening},
        )
        node.told = lambda: {
            "result": to_lossy_json_or_none(_update_in(self._pregel_task), LARGEST_STATE),
            "answers": [answer if isinstance(answer, str) else None for answer in task.answers],
        }
        return node

    async def _run(self, io: IOMode, state: Any, config: Mapping[str, Any], work: Callable[[], Any]) -> Any:
        self._attempts += 1
        task = Task(config)
        await task.resume(io)
        node = self._node(task, state)
        calls: StepCalls = self._context.doors[DOOR].calls
        if self._context.step is None:
            calls.enter(task.metadata.get("langgraph_step"))
        try:
            await node.begin(io)
            with calls.node(task):
                return await node.complete(io, work)
        except BaseException as error:
            await suspend(io, task, self._context, error)
            raise


async def suspend(io: IOMode, task: Task, context: RunContext, error: BaseException) -> None:
    if control_flow_status(error) == "not-run":
        await task.suspend(io, error, wait=True)
    elif halted := context.session.halted:
        await task.suspend(io, halted, wait=False)


def _gating(run_task: Callable[..., Any], kind: IOMode) -> Callable[..., Any]:
    def gated(pregel_task: PregelExecutableTask) -> PregelExecutableTask:
        context = guarded_context(DOOR)
        if context is None or pregel_task.name == "__start__":
            return pregel_task
        stand_in: Any = _Gated(pregel_task, context)
        return dataclasses.replace(pregel_task, proc=stand_in)

    def run(pregel_task: PregelExecutableTask, *args: Any, **kwargs: Any) -> Any:
        return run_task(gated(pregel_task), *args, **kwargs)

    async def run_async(pregel_task: PregelExecutableTask, *args: Any, **kwargs: Any) -> Any:
        return await run_task(gated(pregel_task), *args, **kwargs)

    return functools.wraps(run_task)(run_async if kind.is_async else run)


async def _match_cached(
    io: IOMode, context: RunContext, _: object, call_original: Callable[[], Any]
) -> list[PregelExecutableTask]:
    """LangGraph answers a node that has a `cache_policy` without starting its task."""
    return [hit for hit in await io.call(call_original) if await _Gated(hit, context).admits_cached(io)]


def patch_nodes() -> None:
    runner: Any = _runner
    loop: Any = _loop.PregelLoop
    require("langgraph", runner, "run_with_retry", "arun_with_retry")
    require("langgraph", loop, "_suppress_interrupt")
    runner.run_with_retry = _gating(runner.run_with_retry, BLOCKING)
    runner.arun_with_retry = _gating(runner.arun_with_retry, ASYNC)
    patch(_loop.SyncPregelLoop, "match_cached_writes", DOOR, "call", _match_cached)
    patch(_loop.AsyncPregelLoop, "amatch_cached_writes", DOOR, "async call", _match_cached)
    patch_late_writes()
    rest = loop._suppress_interrupt

    @functools.wraps(rest)
    def rest_seen(self: Any, kind: object, error: object, traceback: object) -> Any:
        context = guarded_context(DOOR)
        if context:
            keep_late_writes(self)
        if context and context.step is None:
            context.doors[DOOR].paused = isinstance(error, GraphInterrupt)
            context.doors[DOOR].channels = self.channels
        elif context and context.recorder and kind is None and self.is_nested and self.durability == "exit":
            # LangGraph then stores a subgraph only if it is given an error, and a review beside it would run it again.
            error = GraphBubbleUp()
        return rest(self, kind, error, traceback)

    loop._suppress_interrupt = rest_seen
