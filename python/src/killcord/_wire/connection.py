"""One connection to a killcord. Many requests share it, and a stop comes back over it unasked."""

import contextlib
import itertools
import json
import threading
import time
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from .._errors import Outage, TooLarge, Unavailable, Unreachable, error_from
from .._io_mode import IOMode, Mailbox
from .conceal import Concealer
from .websocket import LARGEST_MESSAGE, WebSocket, is_transient

Message = dict[str, Any]
#: Answers what killcord must know before it can decide.
QuestionHandler = Callable[[IOMode, Message], Awaitable[Any]]

#: For so many seconds a lost connection is retried in the background. After that, only an action does so.
LONGEST_RECOVERY = 3600

request_ids = itertools.count(1)
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


class Listener(Protocol):
    #: What killcord last said of the run.
    facts: Message

    def halt(self, latch: Message) -> None: ...

    def redacted(self, text: str, key: str) -> str | None: ...

    def recover(self) -> bool:
        """Tries to carry on over a new connection. Returns whether there is nothing more to try."""


class Connection:
    def __init__(self, socket: WebSocket, where: str) -> None:
        self.lost: str | None = None
        self._loss: type[Unreachable] = Outage
        self.runs: dict[str, Listener] = {}
        #: Set on a connection to a server, which must not be sent content that it does not need.
        self.concealer_for: Callable[[str | None], Concealer] | None = None
        self._socket = socket
        self._where = where
        self._waiting: dict[int, Mailbox] = {}
        threading.Thread(target=self._listen, name="killcord", daemon=True).start()

    def _reads(self, message: Message) -> Message:
        run = self.runs.get(message.get("run", ""))
        return run.facts.get("reads", {}) if run else {}

    def notify(self, message: Message) -> None:
        if self.concealer_for:
            run, reads = self.runs.get(message.get("run", "")), self._reads(message)
            redact = run.redacted if run else lambda *_: None
            message = self.concealer_for(reads.get("key")).request(message, reads, redact)
        data = _encode(message).encode()
        if len(data) > LARGEST_MESSAGE:
            raise TooLarge(f"It is too large to judge: over {LARGEST_MESSAGE >> 20} MiB of JSON.")
        if self.lost:
            raise self._loss(self.lost)
        try:
            self._socket.send(data)
        except (OSError, ValueError) as error:
            raise self._lose(error) from None

    async def request(self, io: IOMode, message: Message, on_question: QuestionHandler | None = None) -> Any:
        number = message.setdefault("id", next(request_ids))
        mailbox = self._waiting[number] = io.mailbox()
        try:
            self.notify(message)
            while (reply := await mailbox.get()) is not None:
                if "error" in reply:
                    raise error_from(reply["error"])
                if "question" not in reply:
                    return reply.get("answer")
                await self._answer_question(io, message, reply, on_question)
            raise self._loss(self.lost or "")
        finally:
            del self._waiting[number]

    async def _answer_to(self, io: IOMode, request: Message, question: Message, handler: QuestionHandler | None) -> Any:
        if question["about"] == "reads":
            # A published policy has changed what is read, in the middle of the run.
            self.runs[request["run"]].facts["reads"] = question["reads"]
            return None
        reads = self._reads(request)
        concealer = self.concealer_for(reads.get("key")) if self.concealer_for else None
        if concealer and question["about"] == "content":
            return concealer.revealing(request, question["paths"], reads)
        if handler is None:
            raise LookupError
        answer = await handler(io, question)
        if not concealer or question["about"] != "state":
            return answer
        request["state"] = answer
        return concealer.value(answer, bool(reads.get("words")))

    async def _answer_question(
        self, io: IOMode, request: Message, question: Message, handler: QuestionHandler | None
    ) -> None:
        head = {"op": "answer", "question": question["question"]}
        try:
            self.notify({**head, "value": await self._answer_to(io, request, question, handler)})
        except Unreachable:
            raise
        except Exception as error:
            # An exception's text may quote the arguments, which must not reach the log.
            self.notify({**head, "failure": error.reason if isinstance(error, Unavailable) else type(error).__name__})

    def _redact(self, question: Message) -> None:
        run = self.runs.get(question["run"])
        kept = [run and run.redacted(text, key) for text, key in question["texts"]]
        with contextlib.suppress(Unavailable):
            self.notify({"op": "answer", "question": question["question"], "value": kept})

    def _lose(self, error: BaseException) -> Unreachable:
        if not is_transient(error):
            self._loss = Unreachable
        self.lost = self.lost or f"{self._where} was lost: {error}."
        return self._loss(self.lost)

    def _listen(self) -> None:
        try:
            while True:
                message = json.loads(self._socket.receive())
                if "halted" in message:
                    if run := self.runs.get(message["run"]):
                        run.halt(message["halted"])
                elif message.get("about") == "redact":
                    # The app's redactor may be slow, and a stop must still be received.
                    threading.Thread(target=self._redact, args=(message,), name="killcord", daemon=True).start()
                elif mailbox := self._waiting.get(message["id"]):
                    mailbox.put(message)
        except Exception as error:
            self._lose(error)
        self._socket.close()
        for mailbox in list(self._waiting.values()):
            mailbox.put(None)
        # A run that is in the middle of a long call would otherwise not learn of a stop.
        disconnected = list(self.runs.values())
        deadline = time.monotonic() + LONGEST_RECOVERY
        while disconnected and time.monotonic() < deadline:
            time.sleep(1)
            disconnected = [run for run in disconnected if not run.recover()]

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shut_down()

    def close_after_fork(self) -> None:
        """For a forked child, which has the socket but not the thread that listens to it."""
        self.lost = f"{self._where} belongs to the parent process."
        with contextlib.suppress(OSError):
            self._socket.close()
