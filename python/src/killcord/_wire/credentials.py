"""Finds credentials as `src/traces/credentials/` does, whose comments explain each step.

The patterns are the server's. `test/python/credentials.test.js` gives both languages the same cases.
"""

import base64
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

#: Where something starts and ends in a text.
Span = tuple[int, int]
#: Which word a credential is in, and where in that word it starts.
Position = tuple[int, int]
#: A word, and where it starts in its text.
Word = tuple[str, int]

REDACTED = "[redacted]"
MAX_QUOTINGS = 4

_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_NARROW = {
    **dict.fromkeys((0xA0, 0x2009, 0x202F), " "),
    **dict.fromkeys(range(0x2010, 0x2014), "-"),
    **{wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)},
}

_compiled = functools.cache(re.compile)


def _has(pattern: str, text: str) -> bool:
    return bool(_compiled(pattern).search(text))


def _decoded(text: str) -> str:
    digits = text.rstrip("=")
    return base64.urlsafe_b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + "==").decode("latin1")


def _is_flag(word: str) -> bool:
    return _has(r"^--?[a-zA-Z]", word)


def _lead(match: re.Match[str], length: int) -> str:
    return match.string[max(0, match.start() - length) : match.start()]


class Credentials:
    def __init__(self, given: dict[str, Any]) -> None:
        self._given = given
        self._patterns: dict[str, str] = given["patterns"]

    def matches(self, name: str, text: str) -> bool:
        return _has(self._patterns[name], text)

    def is_name(self, name: str) -> bool:
        """Whether what stands under this name is a credential, whatever it looks like."""
        return self.matches("CREDENTIAL", name[-100:])

    def labelled_keys(self, fields: dict[str, Any]) -> list[str]:
        """The keys whose credential another field names, as in `{"name": "Cookie", "value": ...}`."""
        labelled = "httpOnly" in fields or any(self._names(fields[key]) for key in fields if self.matches("LABEL", key))
        login = any(key.lower() in ("user", "username") for key in fields)
        return [
            key
            for key in fields
            if (labelled and self.matches("VALUE", key)) or (login and key.lower() in ("pass", "pw", "pwd"))
        ]

    def in_list(self, items: Sequence[str], program: str | None) -> Iterator[Position]:
        yield from self._in_command(items)
        names = items[::2]
        if len(items) <= 2 or (not _is_flag(items[1]) and all(_has(r"(?a)^:?\w[\w.-]*\Z", it) for it in names)):
            yield from ((2 * at + 1, 0) for at, name in enumerate(names) if not _is_flag(name) and self._names(name))
        if program is None and items and items[0].startswith(("-", "http:", "https:")):
            program = None if any(_has(r"(?a)^\d+:\d+\Z", item) for item in items) else "curl"
        if program is not None:
            before = program[:200].split(" ")
            yield from ((at - len(before), offset) for at, offset in self._after_program_flags([*before, *items]))

    def removed_from(self, text: str) -> str:
        if len(text) < 5:
            return text
        spans = list(self._in_any_quoting(text))
        starts = {start for start, _ in spans}
        normal = re.sub(r"\\[nrt]", "  ", text).translate(_NARROW)
        for kind in self._given["secrets"]:
            spans += (span for span in self._matching(kind, normal) if kind != "password" or span[0] not in starts)
        result, reached = "", -1
        for start, end in sorted(span for span in spans if span[0] < span[1]):
            if start > reached:
                result += text[max(reached, 0) : start] + REDACTED
            reached = max(reached, end)
        return result + text[max(reached, 0) :]

    def _names(self, text: object) -> bool:
        return isinstance(text, str) and _has(r"(?a)^[\w.:/@-]{1,100}\Z", text) and self.is_name(text)

    def _takes_one(self, flag: str) -> bool:
        return _has(r"(?a)^--?(?!-|no-|ask-|with-|use-|skip-|show-)[\w.-]+\Z", flag) and self.is_name(flag)

    def _is_given(self, found: str) -> bool:
        return not self.matches("NO_SECRET", found) or _has(r"^\$[a-z]", found)

    def _accepts(self, check: str | None, found: str, match: re.Match[str]) -> bool:
        real = not self.matches("PLACEHOLDER", found)
        match check:
            case "isGiven":
                return self._is_given(found)
            case "followsFlag":
                return self._takes_one(match["flag"]) and self._is_given(found)
            case "isHeader":
                name = re.split(r"(?a)[^\w.-]", _lead(match, 40) + match["ending"])[-1]
                header = _has(r"(?i)authori[sz]ation$|\w-\w", name) or ("cookie" in name.lower() and "=" in found)
                line = _has(r"""(?a)(?:^|[\n"'])[\s<>*-]*\w*\Z""", _lead(match, 80)) and found[-1] not in ",;{("
                return (header or line) and self._is_given(found)
            case "isBasic":
                return _has(r"^[ -~]+:[ -~]*\Z", _decoded(found))
            case "isReal":
                return real
            case "isOpenAi":
                random = real and all(_has(kind, found) for kind in (r"\d", "[a-z]", "[A-Z]"))
                return random or _has(r"^sk-(or-v1-)?[\da-f]{32,}$", found)
            case "hasCapital":
                return found != found.lower()
            case "isJwt":
                return '"alg"' in _decoded(found.partition(".")[0])
            case "isInUrl":
                return real and found.lower() not in ("pass", "password", "passwd", "pwd", "secret", "token")
            case "isBearer":
                return real and _has(r"\d|=$", found)
            case "isLiteral":
                code = _has(r"(?a)^[A-Za-z_]\w*(\.[A-Za-z_]|[(\[])|^[a-z]+(_[a-z]+)+\d?$", found)
                quoted = match[0][-len(found) - 1] in "\"'"
                return real and (quoted or not code) and _has("[A-Za-z]", found) and _has("[0-9!@#$%^&*]", found)
        # A check that only a newer server knows hides too much, and never too little.
        return True

    def _matching(self, kind: str, text: str) -> Iterator[Span]:
        for pattern, check in self._given["forms"][kind]:
            at = 0
            while match := _compiled(pattern).search(text, at):
                found = match.groupdict().get("value") or match[0]
                if accepted := self._accepts(check, found, match):
                    yield match.end() - len(found), match.end()
                at = match.end() if accepted or len(match[0]) > 64 else match.start() + 1

    def _after_program_flags(self, words: Sequence[str]) -> Iterator[Position]:
        for name, flag, value, until, attached in self._given["programs"]:
            active = False
            for at, word in enumerate(words):
                active = not _has(until, word) if active else _has(name, word)
                if not (match := active and _compiled(flag).search(word)) or (attached and match[0] == word):
                    continue
                index, offset = (at + 1, 0) if match[0] == word else (at, match.end())
                if index < len(words) and words[index] and _has(value, words[index][offset:]):
                    yield index, offset

    def _in_command(self, words: Sequence[str]) -> Iterator[Position]:
        if any(map(_is_flag, words)):
            yield from self._after_program_flags(words)
        if any(_has(r"(^|/)htpasswd\Z", it) for it in words) and any(_has("^-[a-zA-Z]*b", it) for it in words):
            yield len(words) - 1, 0
        for at, word in enumerate(words[:-1]):
            setting = at > 0 and words[at - 1] in ("set", "config", "--global") and _has("[_.:-]", word)
            takes = self._takes_one(word) if _is_flag(word) else setting and self._names(word)
            if takes and not _is_flag(words[at + 1]):
                yield at + 1, 0

    def _words(self, name: str, text: str, at: int) -> list[Word]:
        words = []
        while match := _compiled(self._patterns[name]).match(text, at):
            words.append((match[1], match.start(1)))
            at = match.end()
        return words

    def _spans(self, words: list[Word], find: Callable[[list[str]], Iterator[Position]]) -> Iterator[Span]:
        insides = []
        for word, start in words:
            quote = re.match(r"""(?s)b?(["'])(?=.*\1\Z)""", word)
            insides.append((word[quote.end() : -1], start + quote.end()) if quote else (word, start))
        for index, offset in find([word for word, _ in insides]):
            if 0 <= index < len(insides) and self._is_given(insides[index][0]):
                word, start = insides[index]
                yield start + offset, start + len(word)

    def _in_commands(self, text: str, depth: int = 0) -> Iterator[Span]:
        reached = 0
        for program in _compiled(self._patterns["PROGRAM"]).finditer(text):
            words = self._words("SHELL_WORD", text, program.start()) if program.start() >= reached else []
            yield from self._spans(words, self._in_command)
            for word, at in words:
                reached = at + len(word)
                if depth < MAX_QUOTINGS and _has(r"\s", word):
                    yield from ((at + start, at + end) for start, end in self._in_commands(word, depth + 1))

    def _in_items(self, items: list[Word], program: str | None, words: list[str]) -> Iterator[Position]:
        # In code, a bare word is a variable.
        literal = {at for at, (item, _) in enumerate(items) if item[-1] in "\"'"}
        found = self.in_list([word if at in literal else "" for at, word in enumerate(words)], program)
        return (position for position in found if position[0] in literal)

    def _in_lists(self, text: str) -> Iterator[Span]:
        reached = 0
        for opening in _compiled(self._patterns["LIST"]).finditer(text):
            if opening.start() >= reached and len(items := self._words("ITEM", text, opening.end())) > 1:
                reached = items[-1][1] + len(items[-1][0])
                yield from self._spans(items, functools.partial(self._in_items, items, opening[1]))

    def _in_any_quoting(self, text: str, depth: int = 0) -> Iterator[Span]:
        if self.matches("NAMED", text):
            yield from self._matching("byName", text)
        yield from (*self._matching("byForm", text), *self._in_commands(text), *self._in_lists(text))
        escape = _compiled(self._patterns["ESCAPE"])
        if depth < MAX_QUOTINGS and (escaped := {match.start(1) for match in escape.finditer(text)}):
            origins = [at for at in range(len(text) + 1) if at not in escaped]
            unescaped = escape.sub(lambda match: _ESCAPED.get(match[1], match[1]), text)
            yield from ((origins[start], origins[end]) for start, end in self._in_any_quoting(unescaped, depth + 1))
