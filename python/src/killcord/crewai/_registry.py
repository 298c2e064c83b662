"""Which crews, flows and agents are guarded, and how."""

import os
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._last_answer import OnHalt
from .._policy_source import Labels, PolicySource


@dataclass(frozen=True)
class GuardSettings:
    source: PolicySource
    thread: str | Callable[[Mapping[str, Any]], str] | None
    labels: Labels | Callable[[Mapping[str, Any]], Labels] | None
    on_halt: OnHalt = None
    #: Identifies these settings in a checkpoint.
    token: str = field(default_factory=lambda: os.urandom(8).hex(), init=False)


@dataclass
class Registration:
    #: None for what was restored from a guarded one's saved state, when this process does not know that guard.
    settings: GuardSettings | None
    #: The same, with the thread and the labels that the latest kickoff worked out.
    latest: GuardSettings | None = None
    #: `guard()` may replace it.
    restored: bool = False


#: By `id`, since a crew is a pydantic model and cannot be a key.
_registrations: dict[int, Registration] = {}


def registration_of(target: object) -> Registration | None:
    return _registrations.get(id(target))


def register(target: object, registration: Registration) -> None:
    _registrations[id(target)] = registration
    weakref.finalize(target, _registrations.pop, id(target), None)
