"""Python's values as the JSON that conditions, fingerprints and reviewers see."""

import base64
import copy
import dataclasses
import datetime
import decimal
import enum
import hashlib
import json
import math
import os
import uuid
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

MOST_DEPTH = 90
MOST_VALUES = 2_000_000
#: A long text counts as so many values.
CHARACTERS_A_VALUE = 50
#: Neither `json` nor the gate takes an integer of more digits.
LARGEST_INT = 10**4300 - 1

#: A framework's own types, each with a function that gives a simpler value.
READERS: dict[type, Callable[[Any], Any]] = {}


class Unreadable(Exception):
    """The message says why, and holds no value."""


def to_json(value: object) -> Any:
    """For a value that is judged. Raises `Unreadable` rather than let two different ones look the same."""
    return _Reader(MOST_VALUES, strict=True).read(value, 0)


def to_lossy_json(value: object, most: int = MOST_VALUES) -> Any:
    """An object that cannot be read becomes its type and a digest. Raises `Unreadable` if too large or too deep."""
    return _Reader(most, strict=False).read(value, 0)


def to_lossy_json_or_none(value: object, most: int = MOST_VALUES) -> Any:
    try:
        return to_lossy_json(value, most)
    except Unreadable:
        return None


class _Reader:
    def __init__(self, most: int, *, strict: bool) -> None:
        self._left = most
        self._strict = strict

    def read(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind is str:
            if len(value) > CHARACTERS_A_VALUE:
                self._count(len(value) // CHARACTERS_A_VALUE)
            return value
        if value is None or kind is bool:
            return value
        if kind is int:
            return value if abs(value) <= LARGEST_INT else str(decimal.Decimal(value))
        if kind is float:
            return value if math.isfinite(value) else str(value)
        if depth > MOST_DEPTH:
            raise Unreadable(f"they are circular, or nested over {MOST_DEPTH} deep")
        if kind is dict:
            return self._mapping(value, depth + 1)
        if kind is list or kind is tuple:
            self._count(len(value))
            return [self.read(item, depth + 1) for item in value]
        try:
            simpler = self._simpler(value, depth + 1)
        except Unreadable:
            raise
        except Exception as error:
            if self._strict:
                raise Unreadable(f"reading a {kind.__name__} raised {type(error).__name__}") from error
            return f"<{kind.__name__}>"
        return self.read(simpler, depth + 1)

    def _count(self, values: int) -> None:
        self._left -= values
        if self._left < 0:
            raise Unreadable("they are too large")

    def _mapping(self, value: dict[Any, Any], depth: int) -> dict[str, Any]:
        self._count(len(value))
        read = {
            key if type(key) is str else str(self.read(key, depth)): self.read(item, depth)
            for key, item in list(value.items())
        }
        if self._strict and len(read) < len(value):
            raise Unreadable("two keys of one dict are the same as text")
        return read

    def _simpler(self, value: Any, depth: int) -> Any:
        for known, reader in READERS.items():
            if isinstance(value, known):
                return reader(value)
        match value:
            case enum.Enum():
                return value.value
            case str():
                return str.__str__(value)
            case int():
                return int(value)
            case float():
                return float(value)
            case decimal.Decimal():
                return _number(value)
            case bytes() | bytearray() | memoryview():
                return _text(bytes(value))
            case datetime.date() | datetime.time():
                return value.isoformat()
            case uuid.UUID():
                return str(value)
            case os.PathLike():
                return os.fsdecode(value)
            case Mapping():
                return dict(value)
            case list() | tuple() | deque():
                return list(value)
            case set() | frozenset():
                return sorted((self.read(item, depth) for item in value), key=repr)
            case type():
                return repr(value)
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        kind = type(value)
        if hasattr(kind, "model_fields"):
            return dict(value)
        # An array's or a table's repr leaves its middle out.
        for method in ("tolist", "to_dict"):
            if hasattr(kind, method) and isinstance(size := getattr(value, "size", None), int):
                if size > self._left:
                    raise Unreadable("they are too large")
                return getattr(value, method)()
        return self._opaque(value)

    def _opaque(self, value: Any) -> str:
        name, shown = type(value).__name__, repr(value)
        if " at 0x" not in shown:
            return str(value)
        if self._strict:
            raise Unreadable(f"a {name} is not plain data. Pass its fields instead, or name its argument in `ignore`")
        # Loop detection must see it change, and its attributes may hold a key.
        inner = repr(getattr(value, "__dict__", shown)).encode(errors="replace")
        return f"<{name} {hashlib.sha256(inner).hexdigest()[:12]}>"


def _number(value: decimal.Decimal) -> float | str:
    near = float(value) if value.is_finite() else None
    return near if near is not None and decimal.Decimal(repr(near)) == value else str(value)


def _text(data: bytes) -> str | dict[str, str]:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"$bytes": base64.b64encode(data).decode()}


def apply_changes(original: Any, before: Any, after: Any) -> Any:
    """`original`, with the changes by which its plain form `before` became `after`. What did not change is kept."""
    if before == after:
        return original
    if isinstance(before, list) and isinstance(after, list) and type(original) in (list, tuple):
        return type(original)(apply_changes(*parts) for parts in zip(original, before, after, strict=True))
    if not (isinstance(before, dict) and isinstance(after, dict) and before.keys() == after.keys()):
        return after
    if isinstance(original, Mapping):
        return {
            key: apply_changes(item, before[k], after[k])
            for (key, item), k in zip(original.items(), before, strict=True)
        }
    changed = [key for key in before if before[key] != after[key]]
    if not all(hasattr(original, key) for key in changed):
        return after
    changes = {key: apply_changes(getattr(original, key), before[key], after[key]) for key in changed}
    if hasattr(original, "model_copy"):
        return original.model_copy(update=changes)
    if dataclasses.is_dataclass(original):
        copied = copy.copy(original)
        for key, value in changes.items():
            object.__setattr__(copied, key, value)
        return copied
    return after


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(to_lossy_json_or_none(value), ensure_ascii=False)


def is_plain(value: object) -> bool:
    """Whether JSON gives the value back with the same types."""
    if type(value) is dict:
        return all(type(key) is str and is_plain(item) for key, item in value.items())
    if type(value) is list:
        return all(map(is_plain, value))
    return value is None or type(value) in (str, int, float, bool)
