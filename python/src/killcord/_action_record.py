"""A framework that interrupts for a review runs the interrupted code again. A recorder keeps what had finished."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, Protocol


@dataclass
class ActionRecord:
    """What came of one action."""

    key: str = ""
    #: The model's id for a tool call, or the model's name and how many calls had begun before this one.
    label: str | None = None
    #: One that was `cut` may or may not have had its effect.
    state: Literal["new", "cut", "done", "threw"] = "new"
    #: What it returned or raised.
    result: Any = None
    #: The rules have yet to release the result.
    held: bool = False
    #: It must run again, for the framework to find its place among the subgraphs and interrupts that follow.
    numbered: bool = False
    #: A model is asked again, unless a rule held its answer back.
    worth_keeping: bool = True
    #: It ran with a reviewer's edit: the `args`, and the `note` for the model.
    edit: dict[str, Any] | None = None


class ActionRecorder(Protocol):
    def record_for(self, key: str, label: str | None, *, model: bool) -> ActionRecord:
        """What an earlier pass left of this action, or else a new record."""

    def busy(self) -> AbstractContextManager[None]:
        """An interrupt waits for what is inside this."""

    def interrupt_for_review(self, review: str) -> NoReturn: ...
