"""What a task stores beside its checkpoint: the actions that it had begun, in a form that a checkpointer can keep."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult, Generation, LLMResult
from langchain_core.tools import ToolException
from langgraph.checkpoint.base import BaseCheckpointSaver

from .._keeping import Kept
from .._plain import rough_or_none

#: No graph has a channel of this name, so LangGraph stores these writes and applies none.
MEMO = "__killcord__"

Write = tuple[str, str, Any]


def _packed(result: Any) -> tuple[str, Any]:
    if isinstance(result, BaseException):
        return "tool error" if isinstance(result, ToolException) else "error", str(result)
    if isinstance(result, ChatResult):
        return "chat", [generation.message for generation in result.generations]
    if isinstance(result, LLMResult):
        return "texts", [[generation.text for generation in choices] for choices in result.generations]
    return ("tuple", list(result)) if type(result) is tuple else ("value", result)


def _unpacked(form: str, value: Any) -> Any:
    match form:
        case "tool error":
            return ToolException(value)
        case "error":
            return RuntimeError(value)
        case "chat":
            kinds = [ChatGenerationChunk if isinstance(it, BaseMessageChunk) else ChatGeneration for it in value]
            return ChatResult(generations=[kind(message=it) for kind, it in zip(kinds, value, strict=True)])
        case "texts":
            return LLMResult(generations=[[Generation(text=text) for text in choices] for choices in value])
        case "tuple":
            return tuple(value)
    return value


def write_memo(saver: BaseCheckpointSaver[Any], task: str, edition: int, actions: Sequence[Kept]) -> dict[str, Any]:
    def stored(kept: Kept) -> dict[str, Any]:
        form, value = _packed(kept.result)
        try:
            saver.serde.dumps_typed(value)
        except Exception:
            value = rough_or_none(value)
        return {**vars(kept), "result": [form, value]}

    return {"task": task, "edition": edition, "actions": [stored(kept) for kept in actions]}


def read_memo(writes: Sequence[Write], task: str) -> tuple[int, list[Kept]]:
    """The newest edition of a task's memo, counted from 1, and what it holds."""
    memos = [value for _, channel, value in writes if channel == MEMO and value["task"] == task]
    newest: Any = max(memos, key=lambda memo: memo["edition"], default={"edition": 0, "actions": []})
    return newest["edition"], [Kept(**{**it, "result": _unpacked(*it["result"])}) for it in newest["actions"]]
