"""The SDK's input items, in the form that killcord reads."""

import json
from typing import Any


def _content(content: Any) -> Any:
    if not isinstance(content, list):
        return content if isinstance(content, str) else [content] if isinstance(content, dict) else ""
    return [{"type": "text", "text": it["text"]} if isinstance(it, dict) and "text" in it else it for it in content]


def _message(item: Any) -> dict[str, Any]:
    fields: dict[str, Any] = item if isinstance(item, dict) else item.model_dump(exclude_unset=True)
    if "role" in fields:
        return {"role": fields["role"], "content": _content(fields.get("content"))}
    if fields.get("type") == "computer_call_output":
        return {"role": "tool", "content": [{"type": "image"}], "tool_call_id": fields.get("call_id")}
    if str(fields.get("type")).endswith("_output"):
        return {"role": "tool", "content": _content(fields.get("output")), "tool_call_id": fields.get("call_id")}
    if fields.get("type") == "function_call":
        call = {"id": fields.get("call_id"), "name": fields.get("name"), "args": fields.get("arguments")}
        return {"role": "assistant", "content": "", "tool_calls": [call]}
    small = {name: value for name, value in fields.items() if name not in ("encrypted_content", "result")}
    return {"role": "assistant", "content": json.dumps(small, default=str)}


def items_of(given: Any) -> list[Any]:
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def conversation(given: Any) -> list[dict[str, Any]]:
    return [_message(item) for item in items_of(given)]
