"""An operator's commands. A killcord carries them out, as it does for the command line."""

import copy
import dataclasses
import functools
import os
from collections.abc import Callable, Coroutine, Sequence
from datetime import datetime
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
    """Watches, stops and resets runs, decides reviews and issues keys. Each method has an async twin, such as `astop`.

    A target is written as on the command line. An answer has the fields that the command prints with `--json`. A
    mistake raises `ValueError`, and a server that is away or refuses the key raises `Unavailable`.
    """

    _io: IOMode = ASYNC

    def __init__(self, *, url: str | None = None, key: str | None = None) -> None:
        """The defaults are `KILLCORD_URL` and `KILLCORD_KEY`. With neither, it acts on this machine's ledger."""
        self._address = nearest(url, key)

    async def _ask(self, command: str, *args: object, **options: object) -> Any:
        try:
            given = to_json([*args, {name: value for name, value in options.items() if value is not None}])
        except Unreadable as error:
            raise ValueError(f"The arguments of {command} cannot be read: {error}.") from None
        origin = await self._io.read_disk(_machine.environment)
        request = {"op": "operate", "command": command, "args": given, "within": os.environ.get("KILLCORD_RUN") or None}
        # Only a killcord on this machine can reach its processes and files. Other commands go straight to the server.
        direct = self._address.server and command not in ("kill", "rollback")
        address = dataclasses.replace(self._address, server=None) if direct else self._address
        return await (await connection_to(self._io, address)).request(self._io, {**request, **origin})

    async def _one(self, command: str, *args: object, **options: object) -> Fields:
        return dict(await self._ask(command, *args, **options))

    async def astatus(self, target: str | None = None) -> Fields:
        """The live runs, the stops and pauses, the budgets, and what waits for a person."""
        return await self._one("status", target)

    async def alog(
        self,
        target: str | None = None,
        *,
        since: str | datetime | None = None,
        tool: str | None = None,
        refused: bool = False,
        limit: int | None = None,
    ) -> list[Fields]:
        """The last entries, oldest first. `since` may be a duration such as `"2h"`."""
        since = since.astimezone().isoformat(timespec="milliseconds") if isinstance(since, datetime) else since
        return list(await self._ask("log", target, since=since, tool=tool, refused=refused, limit=limit))

    async def astop(self, target: str, *, reason: object = None, dry_run: bool = False) -> Fields:
        """Once this has returned, no action of the target is admitted, in any process."""
        return await self._one("stop", target, reason=_text(reason), dryRun=dry_run)

    async def apause(self, target: str, *, reason: object = None, dry_run: bool = False) -> Fields:
        """The target's runs wait at their next action, until a reset."""
        return await self._one("pause", target, reason=_text(reason), dryRun=dry_run)

    async def akill(
        self,
        target: str | int,
        *,
        reason: object = None,
        grace: str | None = None,
        rollback: bool = False,
        dry_run: bool = False,
    ) -> Fields:
        """Stops the target, then ends its processes. `unconfirmed` lists the runs that are not known to have ended."""
        return await self._one("kill", target, reason=_text(reason), grace=grace, rollback=rollback, dryRun=dry_run)

    async def arollback(
        self,
        target: str,
        *,
        to: int | str | None = None,
        paths: Sequence[str] | None = None,
        undo: bool = False,
        exact: bool = False,
        force: bool = False,
        overwrite: bool = False,
        dry_run: bool = False,
    ) -> Fields:
        """Puts back the files that a supervised run changed on this machine. Check `complete` in the answer."""
        flags = {"undo": undo, "exact": exact, "force": force, "overwrite": overwrite, "dryRun": dry_run}
        return await self._one("rollback", target, to=to, paths=[paths] if isinstance(paths, str) else paths, **flags)

    async def atopup(
        self, budget: str, amount: float | str, *, target: str | None = None, by: object = None, reason: object = None
    ) -> Fields:
        """`amount` is written as the budget's limit is. `target` and `by` say which of the budget's totals is meant."""
        return await self._one("topup", budget, amount, by=by, reason=_text(reason), **{"for": target})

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

    status = _blocking(astatus)
    log = _blocking(alog)
    stop = _blocking(astop)
    pause = _blocking(apause)
    kill = _blocking(akill)
    rollback = _blocking(arollback)
    topup = _blocking(atopup)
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
