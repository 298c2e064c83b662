"""The path of one action: admit it, run it, settle it, and release its result."""

import contextlib
import inspect
import os
from collections.abc import AsyncGenerator, Callable
from typing import Any, ClassVar

from . import _machine
from ._abort import Abortable
from ._action_record import ActionRecord
from ._context import RunContext, UseContext
from ._errors import Denied, Halted, NotRun, TooLarge, Unavailable, Unreachable
from ._io_mode import END, IOMode, run_blocking
from ._json_values import Unreadable, apply_changes, is_plain, to_json, to_lossy_json, to_lossy_json_or_none
from ._policy_source import Action, digest_of
from ._wire.connection import Connection, Message, request_ids

#: A state with more values than this is sent only if a rule looks into it.
LARGEST_STATE = 20_000

#: A framework's control flow, which is no failure, with what it means for the action that it passes through.
CONTROL_FLOW: dict[type[BaseException], str] = {}


def control_flow_status(error: BaseException | None) -> str | None:
    return next((status for kind, status in CONTROL_FLOW.items() if isinstance(error, kind)), None)


class Step:
    #: Whether a rule may judge its result. Without that, an action that such a rule covers is refused.
    withholds: ClassVar[bool] = True

    def __init__(
        self,
        context: RunContext,
        scope: str,
        name: str,
        args: object = None,
        *,
        state: object = None,
        owner: object = None,
        label: str | None = None,
        mcp: bool = False,
        **more: Any,
    ) -> None:
        if mcp:
            # The framework holds it among the app's own tools, so rules of both scopes cover it.
            scope, more["asTool"] = "mcp", True
        self.context, self.session = context, context.session
        self.scope, self.name, self.args, self.state = scope, name, args, state
        #: The context in which its own work runs.
        self.inner = context._replace(step=self, span=None, inside=owner)
        self.ticket: int | None = None
        self.admission: Message = {}
        self.record = ActionRecord()
        #: For the model to read. They are filled if the action is a repeat, or if `wants_notes` is set.
        self.notes: list[str] = []
        self.wants_notes = False
        #: It is known to have done nothing.
        self.not_run = False
        #: Set by a door that runs the call with `edits`. It says whether the tool takes these arguments as they are.
        self.accepts: Callable[[dict[str, Any]], bool] | None = None
        self._label = label
        self._result: object = None
        self._described: Message = {
            "scope": scope,
            "name": name,
            "node": context.node,
            "path": context.path,
            "actor": context.actor,
            "checkpoint": context.checkpoint,
            "parent": context.parent,
            "withholds": self.withholds,
            **more,
        }

    @property
    def repeated(self) -> bool:
        """The effect had happened already, and the result is the one recorded then."""
        return self.admission.get("kind") == "repeat"

    @property
    def withheld(self) -> bool:
        return bool(self.admission.get("withheld"))

    @property
    def edits(self) -> dict[str, Any]:
        """The arguments that a reviewer changed, by name. The call must run with these."""
        edit = self.admission.get("edit")
        return self._changes(edit["args"]) if edit else {}

    def outcome(self, result: Any) -> Message:
        """What to say of a result when it is settled."""
        return {"result": to_lossy_json_or_none(result)}

    async def release(self, io: IOMode, result: Any) -> Any:
        """The result as the rules let it through."""
        plain = self.readable(result, "The call ran, but its result")
        return apply_changes(result, plain, await self.check_result(io, result, plain))

    async def perform(self, io: IOMode, work: Callable[[], Any]) -> Any:
        recorder = self.context.recorder
        with recorder.busy() if recorder else contextlib.nullcontext():
            await self.begin(io)
            return await self.complete(io, work)

    async def begin(self, io: IOMode) -> None:
        """Returns once the action may run, or need not. Raises `Denied` or `Halted`."""
        self.session.refuse_if_over()
        self._describe()
        if self._is_same_call_as_outer():
            return
        if self.context.recorder and self.scope != "node":
            self.record = self.context.recorder.record_for(self.key(), self._label, model=self.scope == "model")
        if self.record.state == "new":
            await self._admit(io)
        elif self.record.edit and self.record.edit["note"] not in str(self.record.result):
            # The note was lost with the run that was interrupted.
            self.session.notes.append(self.record.edit["note"])
        if self.record.edit:
            self._described["args"] = self.record.edit["args"]

    async def complete(self, io: IOMode, work: Callable[[], Any]) -> Any:
        record = self.record
        if self.repeated:
            self.notes.append(self.admission["note"])
            return self.admission.get("result")
        if record.state == "threw":
            raise record.result
        if record.state == "new":
            await self._run(io, work)
        if record.held:
            record.result = await self.release(io, record.result)
            record.held = False
        return record.result

    async def stream(
        self,
        io: IOMode,
        start: Callable[[], Any],
        join: Callable[[list[Any]], Any],
        split: Callable[[Any], list[Any]],
    ) -> AsyncGenerator[Any, None]:
        """Yields what `start()` does. If a rule judges the result, the pieces are joined, released and split again."""
        await self.begin(io)
        pieces: list[Any] = []
        source: Any = None
        started = False

        async def advance() -> Any:
            nonlocal source, started
            self.session.check()
            started = True
            with UseContext(self.inner), self._abortable(io):
                source = start() if source is None else source
                piece = await io.next(source)
            if piece is not END:
                pieces.append(piece)
            return piece

        async def whole() -> Any:
            while await advance() is not END:
                pass
            return join(pieces)

        try:
            if self.withheld or self.repeated or self.record.state != "new":
                for piece in split(await self.complete(io, whole if io.is_async else lambda: run_blocking(whole()))):
                    yield piece
                return
            try:
                while (piece := await advance()) is not END:
                    yield piece
                joined = join(pieces)
            except BaseException as error:
                # Cut short, it has used more than it had reported, so its reservation stays.
                await self._fail(io, error, "unknown" if pieces else None if started else "not-run")
                raise
            await self.settle(io, "ok", **self.outcome(joined))
        finally:
            with UseContext(self.inner):
                await io.close(source)

    def did_not_run(self, error: BaseException) -> bool:
        """Whether `error` says so of this call. One from an inner call does not: this one may have done something."""
        if not isinstance(error, NotRun) or self.scope in ("node", "model") or self.ticket is None:
            return False
        inner, error._ended = error._ended, next(request_ids)
        self.not_run |= inner < self.ticket
        return self.not_run

    def as_step(self, **outcome: Any) -> Message:
        """The call as loop detection sees it."""
        args = self._described.get("args")
        return {"kind": "call", "actor": self.context.actor, "name": self.name, "args": args, **outcome}

    def key(self) -> str:
        return digest_of([self._label, self.scope, self.name, self._described.get("args")])

    def readable(self, value: object, what: str) -> Any:
        try:
            return to_json(value)
        except Unreadable as error:
            if self.admission.get("resultObserved", self.session.facts.get("observes")):
                return to_lossy_json_or_none(value)
            raise Unavailable(f"{what} cannot be judged: {error}.") from None

    async def check_result(
        self, io: IOMode, result: object, judged: Any, parts: Any = None, *, holds: bool = True
    ) -> Any:
        """Has `judged` released. Returns `parts`, or else `judged`, with what the rules found masked."""
        self._result = result
        if "cwd" not in self._described:
            self._described["cwd"] = await io.read_disk(_machine.folder)
        message = {**self._described, "op": "release", "result": judged, "parts": parts}
        answer = await self._decide(io, message, holds=holds and not self.record.numbered)
        return answer.get("masked", judged if parts is None else parts)

    async def settle(self, io: IOMode, status: str, **outcome: Any) -> None:
        """Raises nothing of its own: the action has happened, and its caller must get the result."""
        if self.ticket is None or self.session.ended:
            return
        message = {"op": "settle", "ticket": self.ticket, "status": status, "notes": self.wants_notes, **outcome}
        message["reads"] = self.admission.get("reads")
        earlier = {"seq": self.admission["seq"], "action": self._described}
        try:
            connection = await self.session.connection(io)
            message.update(run=self.session.id, earlier=None if connection is self._connection else earlier)
            awaited = self.wants_notes or not self.admission.get("unawaited") or connection is not self._connection
            try:
                if not awaited:
                    connection.notify(message)
                    return
                answer = await connection.request(io, message)
            except TooLarge:
                answer = await connection.request(io, {**message, "result": None, "step": None})
        except Unreachable:
            self.session.send_or_enqueue({**message, "earlier": earlier})
        except (Denied, ValueError):
            pass
        else:
            self.notes += answer.get("notes") or []
            self.admission["withheld"] = self.withheld or answer.get("withheld")

    def _describe(self) -> None:
        described = self._described
        if self.args is not None and self.scope != "model":
            described["args"] = self.readable(self.args, "Its arguments")
        if self.state is not None:
            try:
                described["state"] = to_lossy_json(self.state, LARGEST_STATE)
            except Unreadable:
                described["large"] = True

    def _is_same_call_as_outer(self) -> bool:
        """One call may pass two doors, as when a framework's tool wraps a function that is a guarded tool itself."""
        outer = self.context.step
        if not outer or outer.ticket is None or type(outer) is type(self) or outer.admission.get("doubled"):
            return False
        if self.scope != "tool" or (outer.scope, outer.name) != ("tool", self.name):
            return False
        outer.admission["doubled"] = outer._described.get("args") == self._described.get("args")
        return bool(outer.admission["doubled"])

    async def _admit(self, io: IOMode) -> None:
        self._described["cwd"] = await io.read_disk(_machine.folder)
        number = next(request_ids)
        try:
            self.admission = await self._decide(
                io, {**self._described, "op": "admit", "id": number, "editable": self.accepts is not None}, holds=True
            )
        except Unreachable as error:
            if not self.session.ignores_outage(error):
                raise
        except BaseException as error:
            if not isinstance(error, Exception):
                self.session.notify({"op": "settle", "ticket": number, "status": "not-run"})
            raise
        if self.admission.get("kind") == "allow":
            self.ticket, self.record.edit = number, self.admission.get("edit")
            self.session.set_observing(self.admission["observes"])
            if self.session.stopped.is_set():
                await self.settle(io, "not-run")
                self.session.check()

    async def _decide(self, io: IOMode, message: Message, *, holds: bool) -> Message:
        recorder = self.context.recorder if holds else None
        request = {**message, "run": self.session.id, "holds": recorder is not None}
        send = self._ask_to_admit if message["op"] == "admit" else self._request
        answer = await self.session.with_retry(io, lambda connection: send(io, connection, request))
        if answer["kind"] == "review" and recorder:
            recorder.interrupt_for_review(answer["review"])
        # pip and npm are upgraded apart, and an answer that is new to this package is no permission.
        if answer["kind"] not in ("allow", "repeat"):
            raise Unavailable(f"killcord answered {answer['kind']!r}, which this Python package predates. Upgrade it.")
        return answer

    async def _request(self, io: IOMode, connection: Connection, request: Message) -> Message:
        answer: Message = await connection.request(io, request, self._answer_question)
        return answer

    async def _ask_to_admit(self, io: IOMode, connection: Connection, request: Message) -> Message:
        """An action whose answer is lost may have been admitted. It is withdrawn before anything else is asked."""
        self._connection = connection
        call = os.urandom(12).hex() if self.session.address.url else None
        try:
            return await self._request(io, connection, {**request, "call": call})
        except Unreachable:
            if call:
                self.session.enqueue({"op": "withdraw", "call": call, "scope": self.scope, "name": self.name})
            raise

    def _changes(self, edited: dict[str, Any]) -> dict[str, Any]:
        asked = to_json(self.args)
        return {name: value for name, value in edited.items() if value != asked[name]}

    def _takes_edit(self, edited: object) -> bool:
        """An edit is JSON, so it can replace only an argument that is plain data."""
        asked = self.args
        if not (
            self.accepts and isinstance(asked, dict) and isinstance(edited, dict) and edited.keys() == asked.keys()
        ):
            return False
        changes = self._changes(edited)
        return all(is_plain(asked[name]) for name in changes) and self.accepts(changes)

    async def _answer_question(self, io: IOMode, question: Message) -> Any:
        if question["about"] == "edit":
            return self._takes_edit(question["args"])
        if question["about"] == "paths":
            return await io.read_disk(lambda: [_machine.resolve_path(path) for path in question["paths"]])
        if question["about"] == "state":
            try:
                return to_lossy_json(self.state)
            except Unreadable as error:
                raise Unavailable(f"Its state cannot be judged: {error}.") from None
        if question["predicate"] not in self.session.source.predicates:
            raise Unavailable("it is in another process than this pool's worker")
        check = self.session.source.predicates[question["predicate"]].check
        action = Action(
            scope=self.scope,
            name=self.name,
            node=self.context.node,
            args=self.args,
            state=self.state,
            result=self._result,
            agent=question["agent"],
            labels=question["labels"],
        )
        verdict = await io.call_any(check, action)
        return verdict if isinstance(verdict, str) and verdict == "review" else verdict is True

    def _abortable(self, io: IOMode) -> contextlib.AbstractContextManager[None]:
        return Abortable(self.session) if io.is_async else contextlib.nullcontext()

    async def _run(self, io: IOMode, work: Callable[[], Any]) -> None:
        record = self.record
        record.state = "cut"
        try:
            with UseContext(self.inner), self._abortable(io):
                result = await io.call(work)
            if inspect.iscoroutine(result):
                result.close()
                raise TypeError(
                    f"{self.name} returned a coroutine, which would run outside the gate. Use the async form."
                )
        except BaseException as error:
            if await self._fail(io, error) != "error":
                raise
            # A tool's error reaches the model as its result does.
            if self.withheld and self.scope != "model":
                # LangGraph shows an error's repr, which holds all that it was made from, such as a group's members.
                shown = [str(error)] if error.args in ((), (str(error),)) else [str(error), repr(error)]
                released = await self.check_result(io, str(error), "\n".join(shown), shown, holds=False)
                if released != shown:
                    record.state, record.result = "threw", RuntimeError(released[0])
                    raise record.result from None
            record.state, record.result = "threw", error
            raise
        record.state, record.result, record.held = "done", result, self.withheld
        await self.settle(io, "ok", **self.outcome(result))
        record.held = self.withheld and self.withholds
        record.worth_keeping |= record.held

    def _billed(self) -> Message:
        """What a settlement says of the requests that a provider may bill."""
        return {}

    async def _fail(self, io: IOMode, error: BaseException, status: str | None = None) -> str:
        if not isinstance(error, Exception):
            # A task that is being cancelled is not kept waiting.
            if self.ticket is not None:
                self.session.notify({"op": "settle", "ticket": self.ticket, "status": "unknown", **self._billed()})
            return "unknown"
        if self.did_not_run(error):
            await self.settle(io, "not-run", result=str(error), step=self.as_step(result=str(error), failed=True))
            return "error"
        flow = control_flow_status(error)
        if flow and self.scope == "node":
            flow = "ok"
        status = status or flow or ("unknown" if isinstance(error, Halted) else "error")
        await self.settle(io, status, result=str(error) if status == "error" else None)
        return status
