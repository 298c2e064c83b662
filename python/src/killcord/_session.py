"""A run's state in this process: its connection to killcord, whether it is halted, and what it has yet to send."""

import contextlib
import itertools
import os
import threading
import warnings
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, NoReturn, TypeVar

from . import _alerts, _machine
from ._errors import Denied, ForcedHalt, Halted, Refusal, Unavailable, Unreachable, error_from
from ._io_mode import BLOCKING, IOMode, run_blocking
from ._json_values import to_lossy_json_or_none
from ._policy_source import Labels, PolicySource, digest_of, labels_of, thread_of
from ._wire.connection import Connection, Message
from ._wire.discovery import PRIVATE, Address, connection_to, nearest
from ._wire.outage import retry_during_outage

T = TypeVar("T")

#: Past this, the oldest unsent outcome is dropped: its reservation stays spent and its effect unknown.
MOST_UNSENT = 1000
#: How often `Halted` may be caught and ignored before `ForcedHalt` is raised instead.
MOST_IGNORED = 100

#: The policies that were last seen only to observe.
_observing: set[str] = set()


class Topology:
    def __init__(self, graph: Message) -> None:
        self.graph = graph
        self.digest = digest_of(graph)


class RunHandle(NamedTuple):
    """What another process needs to join a run."""

    source: PolicySource
    opening: Message
    private: bool
    latch: Message | None


class Session:
    def __init__(
        self,
        source: PolicySource,
        door: str,
        *,
        parent: "Session | None",
        path: str | None = None,
        step: int | str | None = None,
        thread: object = None,
        labels: Labels | None = None,
        topology: Topology | None = None,
    ) -> None:
        self.id = os.urandom(8).hex()
        self.source = source
        self.parent = parent
        self.address: Address = parent.address if parent else PRIVATE if source.memory else nearest()
        self.memory: str | None = parent.memory if parent else source.memory
        self.stopped = threading.Event()
        self.ended = False
        #: What killcord said of the run when it started.
        self.facts: Message = {}
        #: The last repeat, for `Run.notes`.
        self.notes: deque[str] = deque(maxlen=1)
        self._topology = topology
        self._opening: Message = {
            "op": "start",
            "run": self.id,
            "source": source.digest,
            "memory": self.memory,
            "door": door,
            "thread": thread_of(thread),
            "labels": to_lossy_json_or_none(labels_of(labels)),
            "parent": parent.id if parent else None if self.memory else os.environ.get("KILLCORD_RUN") or None,
            "path": path,
            "step": step,
            "topology": topology and topology.digest,
            "redacts": source.redact is not None,
        }
        self._owner = os.getpid()
        self._connection: Connection | None = None
        self._latch: Message | None = None
        self._aborts: set[Callable[[], None]] = set()
        self._raised = itertools.count(1)
        self._unsent: deque[Message] = deque(maxlen=MOST_UNSENT)
        self._warned = False

    def take_notes(self) -> list[str]:
        try:
            return [self.notes.pop()]
        except IndexError:
            return []

    def handle(self) -> RunHandle:
        return RunHandle(self.source, {**self._opening, "topology": None}, self.address is PRIVATE, self._latch)

    @classmethod
    def join(cls, handle: RunHandle) -> "Session":
        """Another process's run, which is not this one's to end."""
        session = cls(handle.source, "python", parent=None)
        session.id, session.memory = handle.opening["run"], handle.opening["memory"]
        session._opening, session._owner = handle.opening, 0
        if handle.private:
            session.address = PRIVATE
        if handle.latch:
            session.halt(handle.latch)
        return session

    def detach(self) -> None:
        """Leaves a run that was joined with `join`."""
        self.ended = True
        if self._connection:
            with contextlib.suppress(Unavailable, ValueError):
                run_blocking(self._connection.request(BLOCKING, {"op": "leave", "run": self.id}))
            self._connection.runs.pop(self.id, None)

    @property
    def halted(self) -> Halted | None:
        """A new exception each time, since threads cannot share a traceback."""
        error = self._latch and error_from(self._latch)
        return error if isinstance(error, Halted) else None

    def halt(self, latch: Message) -> None:
        self._latch = self._latch or latch
        self.stopped.set()
        for abort in list(self._aborts):
            abort()

    def redacted(self, text: str, key: str) -> str | None:
        """None if the app's redactor fails, and then nothing of the value is kept."""
        if not self._opening["redacts"]:
            return text
        try:
            kept = self.source.redact and self.source.redact(text, key)
        except Exception:
            return None
        return kept if isinstance(kept, str) else None

    def on_halt(self, abort: Callable[[], None]) -> Callable[[], None]:
        """`abort` is called on another thread. Returns how to stop."""
        self._aborts.add(abort)
        if self._latch:
            abort()
        return lambda: self._aborts.discard(abort)

    def check(self) -> None:
        if halted := self.halted:
            raise halted

    def refuse_if_over(self) -> None:
        if halted := self.halted:
            self._raise_halted(halted)
        if self.ended:
            raise Unavailable("The run that this action belongs to has ended. Wait for it inside the run.")

    def _raise_halted(self, halted: Halted) -> NoReturn:
        raise halted if next(self._raised) <= MOST_IGNORED else ForcedHalt(str(halted))

    def set_observing(self, observes: bool) -> None:
        self.facts["observes"] = observes
        (_observing.add if observes else _observing.discard)(self.source.digest)

    @property
    def _only_observes(self) -> bool:
        return self.source.digest in _observing and not self._opening["parent"]

    def ignores_outage(self, error: Unreachable) -> bool:
        """Whether the run goes on without killcord, because it only observes. It says so once."""
        if not self._only_observes:
            return False
        if not self._warned:
            warnings.warn(f"{error.reason} The policy only observes, so the run goes on.", RuntimeWarning, 2)
        self._warned = True
        return True

    async def start(self, io: IOMode) -> None:
        """Raises `Halted`, and ends the run, if a latch holds it already."""
        try:
            self._opening.update(await io.read_disk(_machine.environment))
            await self._await_connection(io)
            self.check()
        except BaseException as error:
            if isinstance(error, Unreachable) and self.ignores_outage(error):
                return
            await self.end(io, error)
            raise

    async def connection(self, io: IOMode) -> Connection:
        """A connection on which this run is known. After a loss or a fork, the run joins a new one."""
        if self._connection and not self._connection.lost:
            connection = self._connection
            if self._unsent:
                await self._flush(io, connection)
            return connection
        if self.parent and not self.parent.ended:
            await self.parent.connection(io)
        process = await _machine.process(io)
        connection = await connection_to(io, self.address)
        connection.runs[self.id] = self
        try:
            self.facts = await connection.request(io, {**self._opening, "process": process}, self._describe)
        except BaseException as error:
            connection.runs.pop(self.id, None)
            if self._connection is None and not isinstance(error, Exception):
                # The caller gave up, and the run may yet open.
                with contextlib.suppress(Unavailable):
                    connection.notify({"op": "end", "run": self.id, "state": "failed"})
            raise
        self.set_observing(self.facts["observes"])
        if self.facts.get("alerts"):
            _alerts.deliver_over(connection)
        if os.getpid() != self._owner:
            self._unsent.clear()
        await self._flush(io, connection)
        self._connection = connection
        return connection

    async def _flush(self, io: IOMode, connection: Connection) -> None:
        """A message stays until it is answered, so that no other thread overtakes it. Each may arrive twice."""
        for message in self._unsent.copy():
            try:
                await connection.request(io, dict(message))
            except Unreachable:
                raise
            except (Refusal, ValueError):
                pass
            with contextlib.suppress(ValueError, IndexError):
                self._unsent.remove(message)

    async def _describe(self, _pace: IOMode, question: Message) -> Any:
        if question["about"] == "topology" and self._topology:
            return self._topology.graph
        if question["about"] == "variables":
            return _alerts.variables(self.source.description, question["names"])
        return self.source.description

    def recover(self) -> bool:
        if not self.ended or self._unsent:
            try:
                connection = run_blocking(self.connection(BLOCKING))
                if self.ended:
                    connection.runs.pop(self.id, None)
            except Unavailable:
                return False
            except (Refusal, ValueError):
                pass
        return True

    async def with_retry(self, io: IOMode, send: Callable[[Connection], Awaitable[T]]) -> T:
        """Waits for a server that is away, and calls `send` again if its connection is lost."""
        wait = 0 if self._only_observes else self.address.wait
        try:
            return await retry_during_outage(io, wait, lambda: self.connection(io), send, self.stopped.is_set)
        except Unreachable:
            self.check()
            raise

    async def _await_connection(self, io: IOMode) -> None:
        async def nothing(_: Connection) -> None:
            pass

        await self.with_retry(io, nothing)

    async def request(self, io: IOMode, message: Message) -> Any:
        message["run"] = self.id
        return await (await self.connection(io)).request(io, message)

    async def try_request(self, io: IOMode, message: Message) -> Any:
        """For what need not wait for a killcord that is away, since the next action does."""
        try:
            return None if self.ended else await self.request(io, message)
        except Unavailable as error:
            # The user's words must be known before that action. A step that was seen twice would look like a loop.
            if isinstance(error, Unreachable) and message["op"] in ("hear", "input"):
                self.enqueue(message)
            return None

    def notify(self, message: Message) -> None:
        """Needs no answer, and never waits for a new connection."""
        message["run"] = self.id
        if self._connection:
            with contextlib.suppress(Unavailable):
                self._connection.notify(message)

    def enqueue(self, message: Message) -> None:
        """It is sent before the next request, or as soon as a lost connection is back."""
        if self._connection:
            self._unsent.append({**{key: value for key, value in message.items() if key != "id"}, "run": self.id})

    def send_or_enqueue(self, message: Message) -> None:
        if self._connection and not self._connection.lost:
            self.notify({key: value for key, value in message.items() if key != "id"})
        else:
            self.enqueue(message)

    async def end(self, io: IOMode, error: BaseException | None = None, state: str | None = None) -> None:
        """Records how the run ended. A forked child leaves that to its parent."""
        if self.ended:
            return
        self.ended = True
        if not self._connection or os.getpid() != self._owner:
            return
        ending: Message = {"op": "end", "run": self.id, "state": state or ("failed" if error else "completed")}
        if refusal := _refusal_in(error, 8):
            grounds = {"cause": refusal.cause, "rule": refusal.rule, "reason": refusal.reason}
            ending.update(state="blocked", grounds=grounds)
        # The process may be about to exit, and an effect whose outcome is lost needs an operator.
        if self._unsent and not refusal and isinstance(error, Exception | None):
            with contextlib.suppress(Refusal, ValueError):
                await self._await_connection(io)
        try:
            await self.request(io, ending)
        except Unreachable:
            self.send_or_enqueue(ending)
            return
        except (Denied, ValueError):
            pass
        self._connection.runs.pop(self.id, None)


def _refusal_in(error: BaseException | None, depth: int) -> Denied | Halted | None:
    """Frameworks wrap the errors that pass through them, and gather those of parallel work."""
    if error is None or isinstance(error, Denied | Halted):
        return error
    inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
    return _refusal_in(inner, depth - 1) if depth else None
