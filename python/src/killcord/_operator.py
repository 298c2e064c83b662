"""An operator's commands. A killcord carries them out, as it does for the command line."""

import copy
import dataclasses
import functools
import os
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

from . import _machine
from ._io_mode import ASYNC, BLOCKING, IOMode, run_blocking
from ._json_values import Unreadable, to_json
from ._wire.discovery import connection_to, nearest

P = ParamSpec("P")
T = TypeVar("T")
Fields = dict[str, Any]


def _blocking(
    method: Callable[Concatenate["Operator", P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Operator", P], T]:
    @functools.wraps(method)
    def call(operator: "Operator", /, *args: P.args, **kwargs: P.kwargs) -> T:
        blocking = copy.copy(operator)
        blocking._io = BLOCKING
        return run_blocking(method(blocking, *args, **kwargs))

    call.__name__ = method.__name__.removeprefix("a")
    call.__qualname__ = f"Operator.{call.__name__}"
    return call


class Operator:
    """Stops and resets runs, decides reviews and issues keys. Each method has an async twin, such as `astop`.

    A target is written as on the command line. An answer has the fields that the command prints with `--json`. A
    mistake raises `ValueError`, and a server that is away or refuses the key raises `Unavailable`.
    """

    _io: IOMode = ASYNC

    def __init__(self, *, url: str | None = None, key: str | None = None) -> None:
        """The defaults are `KILLCORD_URL` and `KILLCORD_KEY`. With neither, it acts on this machine's ledger."""
        address = nearest(url, key)
        # A command holds nothing to keep from the server.
        self._address = dataclasses.replace(address, server=None) if address.server else address

    async def _ask(self, command: str, *args: object, **options: object) -> Any:
        try:
            given = to_json([*args, {name: value for name, value in options.items() if value is not None}])
        except Unreadable as error:
            raise ValueError(f"The arguments of {command} cannot be read: {error}.") from None
        origin = await self._io.read_disk(_machine.environment)
        request = {"op": "operate", "command": command, "args": given, "within": os.environ.get("KILLCORD_RUN") or None}
        return await (await connection_to(self._io, self._address)).request(self._io, {**request, **origin})

    async def _one(self, command: str, *args: object, **options: object) -> Fields:
        return dict(await self._ask(command, *args, **options))

    async def astop(self, target: str, *, reason: object = None, dry_run: bool = False) -> Fields:
        """Once this has returned, no action of the target is admitted, in any process."""
        return await self._one("stop", target, reason=_text(reason), dryRun=dry_run)

    async def apause(self, target: str, *, reason: object = None, dry_run: bool = False) -> Fields:
        """The target's runs wait at their next action, until a reset."""
        return await self._one("pause", target, reason=_text(reason), dryRun=dry_run)

    async def areset(self, target: str, *, reason: object = None) -> Fields:
        """Clears the stops and pauses that were set on the target, and says what still holds it."""
        return await self._one("reset", target, reason=_text(reason))

    async def arevoke(self, agent: str, tools: str | Sequence[str] = (), *, reason: object = None) -> Fields:
        """With no tools, it takes away every tool and model."""
        return await self._one("revoke", agent, tools, reason=_text(reason))

    async def agrant(
        self, agent: str, tools: str | Sequence[str] = (), *, expires: str | None = None, reason: object = None
    ) -> Fields:
        return await self._one("grant", agent, tools, expires=expires, reason=_text(reason))

    async def areviews(self, target: str | None = None, *, all: bool = False) -> list[Fields]:
        """The reviews that wait for a decision, or `all` of them."""
        return list(await self._ask("reviews", target=target, all=all))

    async def areview(self, id: str) -> Fields:
        """One review. Its `state` says whether it has been decided."""
        return await self._one("review", id)

    async def aapprove(self, id: str, *, args: object = None, by: str | None = None, note: str | None = None) -> Fields:
        """`args` replaces all of the call's arguments. `by` names the person who decided."""
        return await self._one("approve", id, args=args, by=by, note=note)

    async def areject(self, id: str, *, by: str | None = None, note: str | None = None) -> Fields:
        """The model reads the note."""
        return await self._one("reject", id, by=by, note=note)

    async def aeffects(self, target: str | None = None, *, unknown: bool = False) -> list[Fields]:
        return list(await self._ask("effects", target=target, unknown=unknown))

    async def aresolve(self, id: str, *, ran: bool, reason: object = None) -> Fields:
        """Settles an effect whose outcome is unknown. One that did not run may then be tried again."""
        return await self._one("resolve", id, ran=ran, reason=_text(reason))

    async def akeys(self) -> list[Fields]:
        """The newest 1,000 keys, without their secrets."""
        return list(await self._ask("keys"))

    async def aadd_key(
        self,
        name: str,
        *,
        role: Literal["agent", "viewer", "operator", "admin"] = "agent",
        expires: str | None = None,
        note: str | None = None,
        reason: object = None,
    ) -> Fields:
        """The answer's `key` is the secret, which is shown only once. `expires` is a time such as `"90d"`."""
        return await self._one("addKey", name, role=role, expires=expires, note=note, reason=_text(reason))

    async def arotate_key(self, id: str, *, grace: str | None = None, reason: object = None) -> Fields:
        """Replaces the key with that id or name. The old one works for as long as `grace` says."""
        return await self._one("rotateKey", id, grace=grace, reason=_text(reason))

    async def arevoke_key(self, id: str, *, reason: object = None) -> Fields:
        return await self._one("revokeKey", id, reason=_text(reason))

    stop = _blocking(astop)
    pause = _blocking(apause)
    reset = _blocking(areset)
    revoke = _blocking(arevoke)
    grant = _blocking(agrant)
    reviews = _blocking(areviews)
    review = _blocking(areview)
    approve = _blocking(aapprove)
    reject = _blocking(areject)
    effects = _blocking(aeffects)
    resolve = _blocking(aresolve)
    keys = _blocking(akeys)
    add_key = _blocking(aadd_key)
    rotate_key = _blocking(arotate_key)
    revoke_key = _blocking(arevoke_key)


def _text(reason: object) -> str | None:
    """An app may well give the exception that it caught."""
    return None if reason is None else str(reason)
