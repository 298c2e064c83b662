"""What the actions of one run share, and how it is ended."""

import asyncio
import dataclasses
from collections.abc import Callable
from typing import Any

from autogen_agentchat.messages import StopMessage

from .._errors import Refusal
from .._pace import Pace
from .._place import Place

DOOR = "autogen"
SPEAKER = "autogen speaker"


@dataclasses.dataclass
class Chat:
    #: The guarded teams and agents whose runs this is, or is inside.
    owners: tuple[object, ...]
    #: How many model calls have begun.
    asked: int = 0
    #: A refusal that had no tool result to go in, or a child's stop, and so ends the run.
    blocked: Refusal | None = None
    #: The turns of blocking tools at each loop's workers.
    workers: dict[asyncio.AbstractEventLoop, asyncio.Semaphore] = dataclasses.field(default_factory=dict)


def ending_of(place: Place) -> Refusal | None:
    chat: Chat = place.doors[DOOR]
    return place.session.halted or chat.blocked


async def end_chat(pace: Pace, place: Place, manager: Any, go: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    if (ending := ending_of(place)) is None:
        return await go(*args, **kw)
    if manager._termination_condition:
        await manager._termination_condition.reset()
    manager._current_turn = 0
    await manager._signal_termination(StopMessage(content=str(ending), source=manager._name))
    return True
