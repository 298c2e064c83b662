"""What a server is told of a text in place of the text: its size, fingerprints, and what its own patterns find there.

The patterns and their meaning are the server's (`src/loops/outline.ts`). This module only runs them.
"""

import functools
import hashlib
import json
import re
import zlib
from typing import Any

#: So many outlines are kept, since a graph sends the same texts at every step.
MOST_KEPT = 4096
#: Of a longer text, so many characters at each end are searched.
EDGE = 2000
#: A text's words are sampled: the same ones win in every text, so two samples are about as alike as their texts.
MOST_WORDS = 48
#: A word is told only as one of so many groups, each of which holds many words.
WORD_GROUPS = 2048

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W_{_UNSPACED}]+)")
_compact = json.JSONEncoder(separators=(",", ":")).encode


class _Pattern:
    def __init__(self, given: dict[str, Any]) -> None:
        unless = f"(?P<unless>{given.get('unless') or '(?!)'})"
        self._pattern = re.compile(f"{unless}|(?:{given['find']})", re.ASCII | re.IGNORECASE)
        self._within: int = given.get("within", EDGE)
        self._longest: float = given.get("longest", float("inf"))

    def length_in(self, text: str) -> int:
        if len(text) > self._longest:
            return 0
        return sum(len(it[0]) for it in self._pattern.finditer(text[: self._within]) if it["unless"] is None)

    def cut_from(self, text: str) -> tuple[str, list[str]]:
        found: list[str] = []

        def cut(match: re.Match[str]) -> str:
            if match["unless"] is not None:
                return match[0]
            found.append(match[0])
            return "#"

        return self._pattern.sub(cut, text), found


class Outliner:
    def __init__(self, patterns: dict[str, Any], secret: str) -> None:
        """Processes with the same `secret` make the same fingerprints, so a loop is seen across them."""
        self._key = hashlib.sha256(f"outline {secret}".encode()).digest()
        self._hash = functools.partial(hashlib.blake2b, key=self._key, digest_size=8)
        self._forms, self._signs, self._cuts = (list(map(_Pattern, patterns[it])) for it in ("forms", "signs", "cuts"))
        self._kept: dict[str, list[Any]] = {}

    def _fingerprint(self, text: str) -> str:
        return self._hash(text.encode(errors="surrogatepass")).hexdigest()

    def outline(self, value: str | float, *, detailed: bool) -> str:
        """Only loop detection needs it `detailed`."""
        text = value if isinstance(value, str) else str(value)
        size = len(text) if text.isascii() else len(text.encode(errors="replace"))
        forms = (index for index, form in enumerate(self._forms) if form.length_in(text))
        fingerprint = self._fingerprint(text)
        head = [size, fingerprint, next(forms, None) if isinstance(value, str) else "number"]
        if not detailed:
            return _compact(head)
        if len(self._kept) >= MOST_KEPT:
            self._kept.clear()
        return _compact([*head, self._kept.get(fingerprint) or self._kept.setdefault(fingerprint, self._details(text))])

    def _details(self, text: str) -> list[Any]:
        signs = [sign.length_in(text) for sign in self._signs]
        rest, middle = (text, "") if len(text) <= 2 * EDGE else _edges_and_middle(text)
        spaces = len(rest.split())
        cuts = []
        for pattern in self._cuts:
            rest, found = pattern.cut_from(rest)
            cuts.append([len(found), self._fingerprint("\0".join(found)) if found else ""])
        words = {(pair or word).encode(errors="replace") for pair, word in _WORD.findall(rest.lower())}
        # The key has no say in which words are sampled or share a group, so a run gets the same verdict under any key.
        sample = sorted(map(zlib.crc32, words))[:MOST_WORDS]
        groups = sorted({(word ^ int.from_bytes(self._key[:2])) % WORD_GROUPS for word in sample})
        return [len(text), spaces, self._fingerprint(rest + middle), signs, cuts, groups]


def _edges_and_middle(text: str) -> tuple[str, str]:
    """Cut at line ends, which stay in place when a time in the text grows by a digit."""
    start = text.rfind("\n", 0, EDGE) + 1 or EDGE
    end = max(text.find("\n", len(text) - EDGE), len(text) - EDGE)
    return text[:start] + text[end:], text[start:end]
