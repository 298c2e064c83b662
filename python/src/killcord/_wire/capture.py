"""What may be sent of a captured value: the picked fields, without credentials, as in `src/traces/capture.ts`."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from .credentials import REDACTED, Credentials

#: Keys, from a value inwards. A path leads through a list to each of its items.
Paths = Sequence[Sequence[str]]
#: Gives None if the app's redactor fails.
Redact = Callable[[str, str], str | None]

MAX_ENTRIES = 500
#: How far past its cut a text is still read, so that a secret which lies across the cut is found.
OVERLAP = 4096
#: How much of a list's item is read to tell whether it is a name, a flag or a flag's value.
LONGEST_WORD = 1000
#: How many characters of one value are searched. It bounds the time, since a long secret takes up little room.
MOST_SEARCHED = 300_000
#: What a list's item counts towards that.
WORD_COST = 25

ABSENT = object()


class _RedactorFailed(Exception):
    pass


def below(paths: Paths, key: str) -> Paths:
    return [path[1:] for path in paths if path[0] == key]


def _picked(value: Any, paths: Paths) -> Any:
    if not all(paths):
        return value
    if isinstance(value, list):
        items = (_picked(item, paths) if isinstance(item, dict) else None for item in value)
        return [None if item is ABSENT else item for item in items]
    if not isinstance(value, dict):
        return ABSENT
    parts = {key: _picked(value[key], below(paths, key)) for key, *_ in paths if key in value}
    return {key: part for key, part in parts.items() if part is not ABSENT} or ABSENT


class _Copy:
    """It stops a little after the size that the policy keeps. The server makes the exact cut."""

    def __init__(self, room: int, credentials: Credentials, redact: Redact) -> None:
        self.redacted = self.truncated = False
        self._room, self._entries, self._searched = room, MAX_ENTRIES, 0
        self._credentials, self._redact = credentials, redact

    def of(self, value: Any, key: str = "", secret_from: int | None = None, program: str | None = None) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if secret_from == 0 or self._credentials.is_name(key):
            self.redacted = True
            return REDACTED
        if isinstance(value, list):
            words = [item[:LONGEST_WORD] if isinstance(item, str) else "?" for item in value[: self._entries + 1]]
            self._searched += WORD_COST * len(words)
            secrets = dict(self._credentials.in_list(words, program))
            return [
                self.of(item, key, secrets.get(at)) for at, item in enumerate(itertools.takewhile(self._fits, value))
            ]
        if isinstance(value, dict):
            secret = dict.fromkeys(self._credentials.labelled_keys(value), 0)
            programs = (value[name] for name in value if self._credentials.matches("PROGRAM_KEY", name))
            program = next((it for it in programs if isinstance(it, str)), None)
            return {
                self._text(name, ""): self.of(value[name], name[-100:], secret.get(name), program)
                for name in itertools.takewhile(self._fits, value)
            }
        text = str(value)
        self.redacted |= secret_from is not None
        clean = self._text(text if secret_from is None else text[:secret_from] + REDACTED, key)
        return value if clean == text else clean

    def _fits(self, _entry: object) -> bool:
        self._entries -= 1
        self.truncated |= self._entries < 0 or self._room < 0 or self._searched > MOST_SEARCHED
        return not self.truncated

    def _text(self, text: str, key: str) -> str:
        room = max(self._room, 0)
        long = len(text) > room + 2 * OVERLAP
        read = text[: room + OVERLAP] if long else text
        self._searched += len(read)
        if (clean := self._redact(self._credentials.removed_from(read), key)) is None:
            raise _RedactorFailed
        self.redacted |= clean != read
        self.truncated |= long
        clean = clean[:-OVERLAP] + "…" if long else clean
        self._room -= len(clean)
        return clean


def capture(value: Any, paths: Paths, size: int, credentials: Credentials, redact: Redact) -> dict[str, Any]:
    """A value that cannot be redacted is left out."""
    copy = _Copy(size, credentials, redact)
    try:
        if (picked := _picked(value, paths)) is ABSENT:
            return {"mark": "missing"}
        kept = copy.of(picked)
    except Exception as error:
        return {"mark": "redacted" if isinstance(error, _RedactorFailed) else "missing"}
    return {"mark": "truncated" if copy.truncated else "redacted" if copy.redacted else "captured", "value": kept}
