"""Pydantic AI's messages, in the form that killcord reads."""

from collections.abc import Sequence
from typing import Any

from pydantic_ai.messages import ModelMessage

_ROLES = {"system-prompt": "system", "user-prompt": "user", "tool-return": "tool", "retry-prompt": "tool"}


def _block(item: Any) -> dict[str, Any]:
    text = item if isinstance(item, str) else getattr(item, "content", None)
    if isinstance(text, str):
        return {"type": "text", "text": text}
    kind = getattr(item, "kind", "")
    if kind == "binary":
        kind = "image" if item.is_image else "audio" if item.is_audio else "video" if item.is_video else "file"
    return {"type": kind}


def _user_content(content: Any) -> Any:
    return content if isinstance(content, str) else [_block(item) for item in content]


def _blocks(part: Any) -> list[dict[str, Any]]:
    if hasattr(part, "args_as_json_str"):
        return [_block(f"{part.tool_name} {part.args_as_json_str()}")]
    if hasattr(part, "model_response_str"):
        return [_block(it) for it in (part.model_response_str(), *getattr(part, "files", ()))]
    if hasattr(part, "model_response"):
        return [_block(part.model_response())]
    content = getattr(part, "content", None) or ""
    return [_block(item) for item in (content if isinstance(content, list | tuple) else [content])]


def prompt_message(message: ModelMessage) -> dict[str, Any]:
    """A whole message, for the estimate of a model call."""
    roles = {_ROLES.get(part.part_kind) for part in message.parts}
    role = "assistant" if message.kind == "response" else "tool" if "tool" in roles else "user"
    return {"role": role, "content": [block for part in message.parts for block in _blocks(part)]}


def conversation(history: Sequence[ModelMessage], user_prompt: Any) -> list[dict[str, Any]]:
    """Each part of a request apart, so that only what the user said has the user's role."""
    messages: list[dict[str, Any]] = []
    for message in history:
        if message.kind == "response":
            calls = [{"id": it.tool_call_id, "name": it.tool_name, "args": it.args} for it in message.tool_calls]
            messages.append({"role": "assistant", "content": message.text or "", "tool_calls": calls})
            continue
        for part in message.parts:
            role, answers = _ROLES.get(part.part_kind, "tool"), getattr(part, "tool_call_id", None)
            messages.append({"role": role, "content": _blocks(part), "tool_call_id": answers})
    return messages if user_prompt is None else [*messages, {"role": "user", "content": _user_content(user_prompt)}]
