"""A stop or a review leaves tool calls without results, and model APIs refuse a history like that."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.checkpoint.base import CheckpointTuple

from .._action_record import ActionRecord
from .._io_mode import IOMode
from .._json_values import as_text
from ._messages import content_of, conversation_key, conversation_of, unanswered
from ._saved_actions import ACTIONS_CHANNEL, read_actions
from ._step_calls import StepCalls
from ._stored_thread import StoredThread

NOT_RUN = "killcord: not run. The run ended before this call began."
UNKNOWN = "killcord: outcome unknown. The run ended during this call, which may or may not have taken effect."
WITHHELD = "killcord: the call ran, but its result was not released."
PAUSED = "killcord: not finished. This call was waiting for an answer when the conversation went on."


def _answers(message: object) -> object:
    return message.get("tool_call_id") if isinstance(message, Mapping) else getattr(message, "tool_call_id", None)


def result_for(
    call: Mapping[str, Any], seen: Sequence[Mapping[str, Any]], begun: Sequence[ActionRecord] = (), *, accounted: bool
) -> ToolMessage:
    """`seen` is what whole runs say of their calls, and `begun` what tasks do. If `accounted`, no other call began."""
    own = [record for record in begun if record.label == call["id"]]
    told = [calls[call["id"]] for calls in seen if call["id"] in calls]
    ended = next((it for it in told if "text" in it), None)
    record = next((record for record in own if record.state != "cut" and not record.held), None)
    if record and not ended:
        result = record.result[0] if type(record.result) is tuple else record.result
        ended = {"state": record.state, "text": str(result) if record.state == "threw" else as_text(content_of(result))}
    if ended:
        content = ended["text"]
    elif any(record.held for record in own):
        content = WITHHELD
    elif accounted and told and all(it["state"] == "paused" for it in told):
        content = PAUSED
    else:
        content = NOT_RUN if accounted and not own and not told else UNKNOWN
    status = "success" if ended and ended["state"] == "done" else "error"
    return ToolMessage(content, tool_call_id=call["id"], name=call["name"], status=status)


def _may_have_open_calls(head: CheckpointTuple, key: str | None = None) -> bool:
    """A channel that stores only its changes has no list here, and may have such calls too."""
    key = key or conversation_key(head.checkpoint["channel_values"]) or "messages"
    stored = head.checkpoint["channel_values"].get(key)
    return bool(unanswered(stored)) if isinstance(stored, list) else key in head.checkpoint["channel_versions"]


def _memos(head: CheckpointTuple) -> list[Mapping[str, Any]]:
    return [value for _, channel, value in head.pending_writes or [] if channel == ACTIONS_CHANNEL]


async def note_resume(thread: StoredThread, start: CheckpointTuple, run: str) -> None:
    """Call it before `run` goes on from `start` without new input. Its process may die in the middle of a call."""
    if _may_have_open_calls(start):
        # With no memo at all, the run before this one died, and will never say that it has ended.
        await thread.save_memo(start, resumed=run if _memos(start) else "a lost run")


async def note_end(thread: StoredThread, start: CheckpointTuple | None, run: str, calls: StepCalls) -> None:
    """Call it when `run`, which began at `start`, has ended before its graph did."""
    head = await thread.checkpoint()
    if head and _may_have_open_calls(head):
        new = not start or start.checkpoint["id"] != head.checkpoint["id"]
        made = new and datetime.fromisoformat(head.checkpoint["ts"]) >= calls.since
        complete = made and head.metadata.get("source") == "loop" and calls.complete
        await thread.save_memo(head, calls=calls.calls, complete=complete, ended=run)


async def repair_history(
    io: IOMode, graph: Any, given: Any, config: Mapping[str, Any], head: CheckpointTuple | None
) -> Any:
    """New input for a thread, with one result put in front of it for each call that `head` left unanswered."""
    key = conversation_key(given)
    if key is None or not head or not _may_have_open_calls(head, key):
        return given

    # With the checkpoint named, the state leaves out what finished tasks wrote, as new input does.
    named = {"configurable": {**config["configurable"], **head.config["configurable"]}}
    state = await io.call(graph.aget_state if io.is_async else graph.get_state, named)
    messages = conversation_of(given)
    supplied = {_answers(message) for message in messages}
    calls = [call for call in unanswered(conversation_of({key: state.values.get(key)})) if call["id"] not in supplied]
    if not calls:
        return given

    writes, memos = head.pending_writes or [], _memos(head)
    written = [
        message for _, channel, value in writes if channel == key for message in conversation_of({"messages": value})
    ]
    finished = {task for task, channel, _ in writes if channel == key}
    saved = {task.id: read_actions(writes, task.id) for task in state.tasks}
    reported = all(version or task in finished for task, (version, _) in saved.items())
    lost = {memo["resumed"] for memo in memos if "resumed" in memo} - {memo.get("ended") for memo in memos}
    accounted = not lost and (reported or any(memo.get("complete") for memo in memos))
    begun = [record for _, actions in saved.values() for record in actions]
    seen = [memo["calls"] for memo in memos if "calls" in memo]
    results = [
        next((it for it in written if _answers(it) == call["id"]), None)
        or result_for(call, seen, begun, accounted=accounted)
        for call in calls
    ]
    return {**given, key: [*results, *messages]}
