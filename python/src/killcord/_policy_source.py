"""What a run is started from: a policy, the app's predicates and its labels."""

import base64
import hashlib
import inspect
import json
import os
import uuid
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from . import _machine
from ._io_mode import IOMode, is_async, on_event_loop, start_reading_disk
from ._json_values import Unreadable, to_json

POLICY_NAMES = ("killcord.yaml", "killcord.yml", "killcord.json")
LARGEST_POLICY = 4 * 1024 * 1024

Policy = str | os.PathLike[str] | Mapping[str, Any]
Labels = Mapping[str, str | int | float | bool | None]
#: Given each text, number and key of a captured value, and the key that it stands under. Returns what to keep.
Redactor = Callable[[str, str], str]
Verdict = bool | Literal["review"]


@dataclass(frozen=True, kw_only=True)
class Action:
    """What a predicate is asked about. `args`, `state` and `result` are your own objects, not copies."""

    scope: str
    name: str
    node: str | None
    args: Any
    state: Any
    result: Any
    agent: str
    labels: Labels


@dataclass(frozen=True, kw_only=True)
class Predicate:
    """A check that a rule names: `predicate: within_limit@2`. Only `True` allows, and `"review"` asks a person."""

    version: int | str
    description: str
    check: Callable[[Action], Verdict | Awaitable[Verdict]]


def _find() -> Path:
    folder = Path(_machine.folder())
    found = [folder / name for name in POLICY_NAMES if (folder / name).exists()]
    if not found:
        raise ValueError(f"There is no killcord.yaml in {folder}. Write one with: killcord init")
    if len(found) > 1:
        raise ValueError(f"There are two policies, {found[0]} and {found[1]}. Remove one, or name the one to use.")
    return found[0]


def _read(policy: Policy | None) -> dict[str, Any]:
    if isinstance(policy, Mapping):
        return {"document": policy, "folder": _machine.folder()}
    path = os.path.abspath(_find() if policy is None else policy)
    try:
        with open(path, "rb") as file:
            data = file.read(LARGEST_POLICY + 1)
    except FileNotFoundError:
        raise ValueError(f"There is no policy at {path}. Check the path, or write one with: killcord init") from None
    except OSError as error:
        raise ValueError(f"Cannot read the policy {path}: {error.strerror}.") from None
    if len(data) > LARGEST_POLICY:
        raise ValueError(f"Cannot read the policy {path}: it is larger than 4 MB.")
    return {"path": path, "bytes": base64.b64encode(data).decode()}


def thread_of(given: object) -> str | None:
    """As text, an object shows its address or its fields, so budgets, effects and latches would not follow it."""
    if given is None:
        return None
    kind = type(given)
    is_id = isinstance(given, int) or (kind.__str__ is not object.__str__ and not hasattr(kind, "model_fields"))
    if is_id and (text := str(given)):
        return text
    _discard(given)
    raise ValueError("The thread must be the conversation's id: text that is not empty, a whole number or a UUID.")


def labels_of(given: object) -> dict[str, Any]:
    if given is None or isinstance(given, Mapping):
        return {name: value for name, value in (given or {}).items() if value is not None}
    _discard(given)
    raise ValueError('labels must be a dict, such as {"customer": "ana"}, and not a coroutine that returns one.')


def _discard(given: object) -> None:
    if inspect.iscoroutine(given):
        given.close()


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


class PolicySource:
    """The policy is read at once, and killcord compiles it at the first run.

    On an event loop another thread reads it, so a file that cannot be read is reported when a run starts.
    """

    description: dict[str, Any]
    digest = ""

    def __init__(
        self,
        policy: Policy | None = None,
        predicates: Mapping[str, Predicate] | None = None,
        ledger: Literal["memory"] | None = None,
        redact: Redactor | None = None,
    ) -> None:
        if redact is not None and (not callable(redact) or is_async(redact)):
            raise ValueError("`redact` must be a plain function of a text and its key, which returns the text to keep.")
        self.redact = redact
        if ledger not in (None, "memory"):
            raise ValueError('`ledger` can only be "memory". Leave it out to use KILLCORD_URL or KILLCORD_HOME.')
        self.predicates = dict(predicates or {})
        for name, predicate in self.predicates.items():
            if not isinstance(predicate, Predicate) or not callable(predicate.check):
                raise ValueError(f"The predicate {name} must be a Predicate(version=…, description=…, check=function).")
        self.memory = uuid.uuid4().hex if ledger else None
        try:
            self._policy: Policy | None = to_json(policy) if isinstance(policy, Mapping) else policy
        except Unreadable as error:
            raise ValueError(f"The policy cannot be read: {error}.") from None
        if on_event_loop():
            start_reading_disk(self._load)
        else:
            self._load()

    def _load(self) -> None:
        if self.digest:
            return
        declared = {name: {"version": p.version, "description": p.description} for name, p in self.predicates.items()}
        self.description = {**_read(self._policy), "predicates": declared}
        self.digest = digest_of(self.description)

    async def load(self, io: IOMode) -> None:
        """Returns once `description` and `digest` are known. Raises `ValueError` if the policy cannot be read."""
        if not self.digest:
            await io.read_disk(self._load)

    def __getstate__(self) -> dict[str, Any]:
        """The app's functions stay behind. Without them, a predicate's rule refuses and captured values are dropped."""
        return {**vars(self), "predicates": {}, "redact": None}
