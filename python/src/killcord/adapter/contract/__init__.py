"""Plays the scenes of killcord's contract suite, which runs in Node and is both the model and the tools."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any, TextIO

from ..._errors import Halted, Unavailable

__all__ = ["Scene", "serve"]


class Scene:
    """One run of your framework. The environment already names the ledger, and the model's server if there is one."""

    def __init__(self, fields: dict[str, Any], channel: TextIO) -> None:
        self._channel = channel
        #: The path of the policy file.
        self.policy: str = fields["policy"]
        #: The names of the tools.
        self.tools: list[str] = fields.get("tools", [])
        #: The conversation so far, each with a `role` and a `content`. It ends with the user's message.
        self.history: list[dict[str, Any]] = fields.get("history", [])
        #: In the contract for model calls: the model's limit on its output, and whether to stream.
        self.max_tokens: int | None = fields.get("maxTokens")
        self.stream: bool = fields.get("stream", False)
        #: What your test file added to the scene as `variant`, so that one process can play several kinds of run.
        self.variant: str | None = fields.get("variant")

    def next(self, text: str | None = None) -> dict[str, Any] | None:
        """The model. It reads what came of its last call, and gives its next call's `name` and `args`, or None."""
        call: dict[str, Any] | None = self._ask("next", text)
        return call

    def perform(self, name: str, args: dict[str, Any]) -> str:
        """The tool, with its side effect."""
        return str(self._ask("perform", {"name": name, "args": args}))

    def decided(self) -> None:
        """Waits until no review is pending, for a framework that hands a review back to its caller."""
        self._ask("decided", None)

    def _ask(self, ask: str, given: object) -> Any:
        print(json.dumps({"ask": ask, "given": given}), file=self._channel)
        return json.loads(sys.stdin.readline())


def serve(play: Callable[[Scene], object]) -> None:
    """Calls `play` for each scene, until the suite is over. Let `Halted` and `Unavailable` pass through it."""
    # What a framework prints must not be taken for a message.
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    while line := sys.stdin.readline():
        fields = json.loads(line)
        os.environ.clear()
        os.environ.update(fields["env"])
        ending: dict[str, object] = {"halted": False}
        try:
            play(Scene(fields, channel))
        except Halted:
            ending = {"halted": True}
        except Unavailable as error:
            ending = {"unavailable": error.reason}
        print(json.dumps({"ending": ending}), file=channel)
