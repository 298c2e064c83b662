"""The checkpoints of the thread that a root graph is invoked on."""

import uuid
from collections.abc import Mapping
from typing import Any, Self

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from .._io_mode import END, IOMode
from ._saved_actions import ACTIONS_CHANNEL


class StoredThread:
    def __init__(self, io: IOMode, saver: BaseCheckpointSaver[Any], thread: str) -> None:
        self._io, self._saver = io, saver
        self._where = {"thread_id": thread, "checkpoint_ns": ""}

    @classmethod
    def of(cls, io: IOMode, graph: Any, config: Mapping[str, Any]) -> Self | None:
        """None for a graph with no checkpointer, and for a subgraph."""
        keys = config.get("configurable") or {}
        saver = graph.checkpointer is not False and keys.get("__pregel_checkpointer", graph.checkpointer)
        if keys.get("thread_id") is None or keys.get("checkpoint_ns") or not isinstance(saver, BaseCheckpointSaver):
            return None
        return cls(io, saver, str(keys["thread_id"]))

    async def checkpoint(self, named: str | None = None) -> CheckpointTuple | None:
        """The checkpoint with this id, or else the newest."""
        get = self._saver.aget_tuple if self._io.is_async else self._saver.get_tuple
        found: CheckpointTuple | None = await self._io.call(
            get, {"configurable": {**self._where, "checkpoint_id": named}}
        )
        return found

    async def save_memo(self, checkpoint: CheckpointTuple, **memo: Any) -> None:
        put = self._saver.aput_writes if self._io.is_async else self._saver.put_writes
        await self._io.call(put, checkpoint.config, [(ACTIONS_CHANNEL, {"task": "", **memo})], str(uuid.uuid4()))

    async def kept_by_branch(self, start: CheckpointTuple, *, named: bool) -> list[str] | None:
        """If a run from `start` leaves later checkpoints behind, as in time travel, the ones that it does not."""
        if not _is_update(start):
            newest = await self.checkpoint() if named else None
            if newest is None or newest.checkpoint["id"] == start.checkpoint["id"]:
                return None
        listed = (self._saver.alist if self._io.is_async else self._saver.list)({"configurable": self._where})
        parents: dict[str, Any] = {}
        # `update_state` runs nothing, so a branch starts at the checkpoint that was edited.
        ran: dict[str, None] = {}
        while (each := await self._io.next(listed)) is not END:
            parents[each.checkpoint["id"]] = each.parent_config and each.parent_config["configurable"]["checkpoint_id"]
            if not _is_update(each):
                ran[each.checkpoint["id"]] = None
        ancestry, at = [], start.checkpoint["id"]
        while at in parents:
            ancestry.append(at)
            at = parents.pop(at)
        base = next((it for it in ancestry if it in ran), None)
        return None if base == next(iter(ran), None) else [it for it in ancestry if it != base]


def _is_update(checkpoint: CheckpointTuple) -> bool:
    return (checkpoint.metadata or {}).get("source") == "update"
