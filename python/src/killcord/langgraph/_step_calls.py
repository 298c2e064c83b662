"""What became of the model's tool calls in the graph's latest step, for the history if the run ends there."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from langchain_core.messages import ToolMessage

from .._json_values import as_text
from .._step import Step, control_flow_status
from ._messages import content_of


class StepCalls:
    def __init__(self) -> None:
        self.since = datetime.now(UTC)
        self._asked: dict[str, Step] = {}
        self._ended: dict[str, dict[str, str]] = {}
        self._step: object = None
        #: The nodes that began, and have neither returned nor raised an interrupt.
        self._nodes: set[object] = set()
        self._lock = threading.Lock()

    @property
    def calls(self) -> dict[str, dict[str, str]]:
        """By id, each call's `state`, which is cut, paused, done or threw, and the `text` of its result."""
        begun = {call: {"state": "cut"} for call, step in self._asked.copy().items() if step.record.state != "new"}
        return begun | self._ended

    @property
    def complete(self) -> bool:
        """No other call began. A node that ran and used no tool may have made a call with its own code."""
        return bool(self._asked) or not self._nodes

    def enter(self, step: object) -> None:
        """One of the root graph's nodes is about to be put to the gate."""
        with self._lock:
            if step != self._step:
                self._step, self._asked, self._ended, self._nodes = step, {}, {}, set()

    @contextmanager
    def node(self, task: object) -> Iterator[None]:
        self._nodes.add(task)
        try:
            yield
        except BaseException as error:
            if control_flow_status(error):
                self._nodes.discard(task)
            raise
        self._nodes.discard(task)

    def asked(self, call: str | None, step: Step) -> None:
        if call is not None:
            self._asked[call] = step
            self._ended.pop(call, None)

    def paused(self, call: str | None) -> None:
        if call is not None and call in self.calls:
            self._ended[call] = {"state": "paused"}

    def ended(self, call: str | None, output: Any) -> None:
        if call is not None:
            failed = isinstance(output, ToolMessage) and output.status == "error"
            self._ended[call] = {"state": "threw" if failed else "done", "text": as_text(content_of(output))}
