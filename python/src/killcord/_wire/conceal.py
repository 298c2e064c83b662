"""Keeps content on this machine when the server judges: a request has an outline in place of each text and number.

The server asks for the fields that a rule reads. `docs/internals/remote-gate.md` describes the exchange.
"""

import os
import re
from typing import Any

from .capture import ABSENT, Paths, Redact, below, capture
from .credentials import Credentials
from .outline import Outliner

Message = dict[str, Any]

#: The fields of a request that hold content.
CONTENT = ("args", "state", "result", "answers", "texts", "text", "input", "system")
#: Of one value, so many texts get the details that loop detection reads.
MOST_DETAILED = 200
#: Whole numbers up to this are sent as they are. Loop detection reads them as counts and positions.
LARGEST_COUNT = 100

_FIELD_NAME = re.compile(r"[a-z_$][A-Za-z_-]{0,39}\d{0,2}")
_USER_ROLES = ("user", "human", "system", "developer")


def _is_users(item: Any, key: str) -> bool:
    """Whether it is a message in the user's or the system's role, in any form that LangChain takes."""
    if isinstance(item, dict):
        return "content" in item and item.get("role", item.get("type")) in _USER_ROLES
    if isinstance(item, list):
        return len(item) == 2 and item[0] in _USER_ROLES
    return isinstance(item, str) and key == "messages"


class Concealer:
    def __init__(self, patterns: Message, secret: str) -> None:
        #: It starts each outline. No content can know it.
        self._mark = f"~{os.urandom(6).hex()}"
        self._outliner = Outliner(patterns, secret)
        self._credentials = Credentials(patterns["credentials"])
        self._structure, self._billing = re.compile(patterns["structure"]), re.compile(patterns["billing"])

    def request(self, message: Message, reads: Message, redact: Redact) -> Message:
        """`reads` is what the server last said that the run's policy reads."""
        op, words = message["op"], bool(reads.get("words"))

        def captured(value: Any, kind: object, side: int) -> Message | None:
            """What is captured of what goes into a step (side 0), or of what comes out of it."""
            paths = reads["capture"][kind][side] if kind in reads.get("capture", ()) else None
            return capture(value, paths, reads["bytes"], self._credentials, redact) if paths else None

        if op in ("begin", "finish"):
            field, side = ("input", 0) if op == "begin" else ("output", 1)
            return {**message, field: None, "captured": captured(message[field], message["kind"], side)}
        if op == "start":
            return {**message, "redacts": False, "mark": self._mark}
        # The `state` of an `end` is how the run ended, and the `args` of an `operate` are a command's.
        if op in ("end", "operate", "answer") or (words and op in ("hear", "input")):
            return message
        concealed = {**self._fields(message, words), "mark": self._mark}
        if op == "admit":
            concealed["captured"] = captured(_input_of(message), message["scope"], 0)
        elif op == "release":
            concealed["result"] = message["result"]
        elif op == "settle":
            own = message.get("reads") or {}
            concealed["captured"] = captured(message.get("result", ABSENT), own.get("scope"), 1)
            concealed["replies"] = [{**it, "parts": self._billed(it["parts"])} for it in message.get("replies", ())]
            # An effect's result is kept, to answer a repeat.
            if own.get("result") and message["status"] == "ok":
                concealed["result"] = message.get("result")
            if words:
                concealed["answers"] = message.get("answers")
            if earlier := message.get("earlier"):
                concealed["earlier"] = {**earlier, "action": self._fields(earlier["action"], words)}
        return concealed

    def revealing(self, message: Message, paths: Paths, reads: Message) -> Message:
        """The arguments and the state of a request, with the parts at `paths` as they are."""
        args = message.get("args")
        if model := message.get("model"):
            args = {"messages": [it for prompt in model["prompts"] for it in _listed(prompt)]}
        words, fields = bool(reads.get("words")), {"args": args, "state": message.get("state")}
        detail = {"args": not model, "state": True}
        return {name: self.value(it, words, below(paths, name), detailed=detail[name]) for name, it in fields.items()}

    def _fields(self, message: Message, words: bool) -> Message:
        concealed = {**message, **{name: self.value(message[name], words) for name in CONTENT if name in message}}
        if step := message.get("step"):
            concealed["step"] = self._fields(step, words)
        if model := message.get("model"):
            prompts = self.value(model["prompts"], words, detailed=False)
            tools = [self._tool(it) for it in model["tools"]] if isinstance(model["tools"], list) else None
            concealed.update(args=None, model={**model, "prompts": prompts, "tools": tools})
        return concealed

    def _tool(self, tool: Any) -> Any:
        """The settings of a provider's own tool are judged and priced. The app's own tools only take up room."""
        own = not isinstance(tool, dict) or tool.keys() & {"function", "description", "parameters", "input_schema"}
        return self.value(tool, False, detailed=False) if own else tool

    def _billed(self, value: Any, key: str = "") -> Any:
        """A provider's reply, with only what says something of its cost."""
        if key and self._billing.fullmatch(key):
            return value
        if key in ("input", "args", "arguments", "parameters", "metadata") or not isinstance(value, dict | list):
            return self.value(value, False, detailed=False)
        if isinstance(value, list):
            return [self._billed(item) for item in value]
        return {name: self._billed(item, name) for name, item in value.items()}

    def value(self, root: Any, words: bool, paths: Paths = (), *, detailed: bool = True) -> Any:
        """With `words`, the user's and the system's messages stay as they are, for `from_user`."""
        left = MOST_DETAILED

        def walk(value: Any, key: str, paths: Paths, detailed: bool) -> Any:
            nonlocal left
            if value is None or isinstance(value, bool) or any(not path for path in paths):
                return value
            if words and _is_users(value, key):
                return value
            if isinstance(value, list):
                # Loop detection reads only the last message of a conversation.
                last = len(value) - 1
                return [
                    walk(it, key, paths, detailed and (at == last or not _is_message(it)))
                    for at, it in enumerate(value)
                ]
            if isinstance(value, dict):
                return {
                    name if paths or _FIELD_NAME.fullmatch(name) else self._outlined(name, False): item
                    if name == "name" and _names_tool(value, key)
                    else walk(item, name, below(paths, name), detailed)
                    for name, item in value.items()
                }
            if self._structure.fullmatch(value) if isinstance(value, str) else value in range(LARGEST_COUNT + 1):
                return value
            left -= detailed
            return self._outlined(value, detailed and left >= 0)

        return walk(root, "", paths, detailed)

    def _outlined(self, value: Any, detailed: bool) -> str:
        return self._mark + self._outliner.outline(value, detailed=detailed)


def _is_message(item: Any) -> bool:
    return isinstance(item, dict) and "content" in item and ("role" in item or "type" in item)


def _names_tool(fields: Message, key: str) -> bool:
    return key == "tool_calls" or "tool_call_id" in fields


def _listed(prompt: Any) -> list[Any]:
    return prompt if isinstance(prompt, list) else [prompt]


def _input_of(action: Message) -> Any:
    if model := action.get("model"):
        return model["prompts"][0] if len(model["prompts"]) == 1 else model["prompts"]
    return action.get("state", action.get("args", ABSENT))
