"""The limit on a model's output, in a model's settings or in a request's body. Each provider has its own name."""

import re
from collections.abc import Mapping
from typing import Any

_NAMES = ("max_completion_tokens", "max_output_tokens", "max_tokens")
#: OpenAI's own models may refuse `max_tokens`, and other servers may silently ignore its successor.
_OPENAI_MODEL = re.compile(r"(ft:)?(gpt-(?!oss)|chatgpt-|o\d)")
#: Below this many tokens of output, a call is not worth its input.
_LEAST_OUTPUT = 256
_LEAST_THINKING = 1024
#: Each change of the budget for thinking empties the prompt cache, so it is lowered in few steps.
_THINKING_STEPS = (16_384, 4096)


def _count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 1e15 else 0


class OutputLimit:
    """A limit can be set under each name that `settings` has, even if its value is None."""

    def __init__(self, model: str, settings: Mapping[str, Any]) -> None:
        self._asked = {name: _count(settings[name]) for name in _NAMES if _count(settings.get(name))}
        #: What the model writes at most, if its settings say.
        self.asked = max(self._asked.values(), default=None)
        usual = _NAMES if _OPENAI_MODEL.match(model) else _NAMES[1:]
        self._default_name = next((name for name in usual if name in settings), None)
        thinking = settings.get("thinking")
        self._thinking = dict(thinking) if isinstance(thinking, Mapping) else {}
        self._budget = _count(self._thinking.get("budget_tokens"))

    @classmethod
    def fixed(cls, tokens: int | None) -> "OutputLimit":
        """One that cannot be lowered."""
        limit = cls("", {})
        limit.asked = _count(tokens) or None
        return limit

    @classmethod
    def of_request(cls, model: str, path: str, body: Mapping[str, Any]) -> "OutputLimit":
        """One that can be set also where the body has none."""
        names = ("max_output_tokens",) if path.endswith("/responses") else ("max_completion_tokens", "max_tokens")
        return cls(model, {**dict.fromkeys(() if path.endswith("/compact") else names), **body})

    @property
    def least(self) -> int | None:
        """How far it can be lowered, if at all."""
        if not self._asked and not self._default_name:
            return None
        return _LEAST_OUTPUT + (_LEAST_THINKING if self._budget else 0)

    def changes(self, tokens: int) -> dict[str, Any]:
        """The settings to replace, so that the model writes at most `tokens`."""
        changes: dict[str, Any] = {name: min(tokens, asked) for name, asked in self._asked.items()}
        if not changes and self._default_name:
            changes[self._default_name] = tokens
        # Anthropic wants the limit above the budget for thinking.
        if self._budget >= tokens:
            budget = next((step for step in _THINKING_STEPS if step + _LEAST_OUTPUT <= tokens), _LEAST_THINKING)
            changes["thinking"] = {**self._thinking, "budget_tokens": budget}
        return changes
