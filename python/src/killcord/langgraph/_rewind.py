from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel
from langgraph.types import StateSnapshot

from .. import _machine
from .._io_mode import ASYNC, BLOCKING, END, IOMode, run_blocking
from .._policy_source import thread_of
from .._wire.connection import Message
from .._wire.discovery import PRIVATE, connect, nearest
from ._guard import settings_of
from ._messages import conversation_of, unanswered

Safe = Callable[[Any], bool | Awaitable[bool]]


@dataclass(frozen=True, kw_only=True)
class Rewound:
    thread: str
    #: The checkpoint that it went back to.
    to: str
    #: The copy of it that is now the thread's newest.
    head: str
    #: The nodes that will run when the thread is resumed.
    next: tuple[str, ...]
    #: What happened after that checkpoint, and stays done, as `killcord effects --json` lists it.
    effects: list[dict[str, Any]]


def _id(config: Any) -> Any:
    return config and config["configurable"].get("checkpoint_id")


def _ancestry_of(start: StateSnapshot, history: dict[str, StateSnapshot]) -> list[StateSnapshot]:
    ancestry = [start]
    while len(ancestry) <= len(history) and (parent := history.get(_id(ancestry[-1].parent_config))):
        ancestry.append(parent)
    return ancestry


async def _newest_safe(io: IOMode, ancestry: list[StateSnapshot], safe: Safe | None) -> StateSnapshot | None:
    if safe is None:
        return next((it for it in ancestry[1:] if not unanswered(conversation_of(it.values))), None)
    for snapshot in ancestry:
        # A thread's first checkpoint holds only the input, and has no state yet to ask about.
        blank = not snapshot.parent_config and (snapshot.metadata or {}).get("source") == "input"
        if not blank and await io.call_any(safe, snapshot.values):
            return snapshot
    return None


async def _abandon(io: IOMode, graph: object, thread: str, kept: list[str]) -> Any:
    settings = settings_of(graph)
    source = settings and settings.source
    if source:
        await source.load(io)

    async def describe(_pace: IOMode, _question: Message) -> Any:
        return source and source.description

    origin = await io.read_disk(_machine.environment)
    origin.update(source=source and source.digest, memory=source and source.memory)
    connection = await io.call_blocking(lambda: connect(PRIVATE if origin["memory"] else nearest()))
    return await connection.request(io, {"op": "abandon", "thread": thread, "kept": kept, **origin}, describe)


async def _rewind(io: IOMode, graph: Any, given: str, to: str | None, safe: Safe | None) -> Rewound:
    if (thread := thread_of(given)) is None:
        raise ValueError("rewind needs the thread's id.")
    if to is not None and safe is not None:
        raise ValueError("Name a checkpoint or give a condition, not both.")
    if not isinstance(getattr(graph, "checkpointer", None), BaseCheckpointSaver):
        raise ValueError("This graph has no checkpointer, so there is nothing to go back to. Compile it with one.")
    config = {"configurable": {"thread_id": thread, "checkpoint_ns": ""}}
    snapshots = graph.aget_state_history(config) if io.is_async else graph.get_state_history(config)
    history: dict[str, StateSnapshot] = {}
    while (snapshot := await io.next(snapshots)) is not END:
        history[_id(snapshot.config)] = snapshot
    if not history:
        raise ValueError(f"The graph's checkpointer has no thread {thread}. Is it the one that the agent used?")

    ancestry = _ancestry_of(next(iter(history.values())), history)
    target = await _newest_safe(io, ancestry, safe) if to is None else history.get(to)
    if target is None:
        what = to or ("for which the condition holds" if safe else "to go back to")
        newest = "\n".join(f"  {_id(it.config)}  next: {', '.join(it.next) or 'none'}" for it in ancestry[:10])
        raise ValueError(f"Thread {thread} has no checkpoint {what}. Nothing was changed. Its newest are:\n{newest}")

    # The ledger comes first: if the copy then fails, some calls need a review that they could have done without.
    effects = await _abandon(io, graph, thread, [_id(it.config) for it in _ancestry_of(target, history)[1:]])
    # `__copy__` makes a sibling of the target, with the same nodes to run next.
    copy = await io.call(graph.aupdate_state if io.is_async else graph.update_state, target.config, None, "__copy__")
    return Rewound(thread=thread, to=_id(target.config), head=_id(copy), next=target.next, effects=effects)


def rewind(
    graph: Pregel[Any, Any, Any, Any], thread: str, *, to: str | None = None, safe: Safe | None = None
) -> Rewound:
    """Makes a copy of an earlier checkpoint the thread's newest, and deletes none. Budgets and latches stay.

    It goes to the checkpoint `to`, or to the newest of whose state `safe` is true, or else to the newest earlier one
    that has no tool call waiting.
    """
    return run_blocking(_rewind(BLOCKING, graph, thread, to, safe))


async def arewind(
    graph: Pregel[Any, Any, Any, Any], thread: str, *, to: str | None = None, safe: Safe | None = None
) -> Rewound:
    """As `rewind`, for an async checkpointer."""
    return await _rewind(ASYNC, graph, thread, to, safe)
