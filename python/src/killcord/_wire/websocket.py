"""The client's half of RFC 6455. A library would own a thread or a loop, which a forked child could not shed."""

import base64
import contextlib
import hashlib
import http.client
import json
import os
import selectors
import socket
import ssl
import struct
import threading
from collections import deque
from urllib.parse import SplitResult

#: The other side pings every 5 seconds.
LONGEST_SILENCE = 15.0
LARGEST_MESSAGE = 32 * 1024 * 1024
#: With more bytes than this waiting to be sent, the connection is given up.
MOST_UNSENT = 8 * LARGEST_MESSAGE

_CLOSE, _PING, _PONG, _TEXT = 0x8, 0x9, 0xA, 0x1
_ACCEPT_SALT = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
_NOT_YET = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
#: The close codes for a message that was malformed, and for one that was too large.
_BAD_MESSAGE = (1007, 1009)


class Rejected(ConnectionError):
    """The other side answered, and would answer the same again."""


def is_transient(error: BaseException) -> bool:
    return not isinstance(error, Rejected | ssl.SSLCertVerificationError)


def _refusal(response: http.client.HTTPResponse) -> str:
    try:
        return str(json.loads(response.read(4096))["error"]["message"]).rstrip(".")
    except (ValueError, LookupError, TypeError, http.client.HTTPException):
        return f"it answered with status {response.status}. Is it a killcord, and does its proxy pass WebSockets?"


class _Unbuffered:
    """Keeps `HTTPResponse` from reading past its headers, into the first frame."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def makefile(self, _mode: str) -> socket.SocketIO:
        return self._connection.makefile("rb", buffering=0)


def _upgrade(connection: socket.socket, url: SplitResult, key: str) -> None:
    nonce = base64.b64encode(os.urandom(16)).decode()
    lines = [
        f"GET {url.path} HTTP/1.1",
        f"Host: {url.netloc.rpartition('@')[2]}",
        f"Authorization: Bearer {key}",
        "Connection: Upgrade",
        "Upgrade: websocket",
        "Sec-WebSocket-Version: 13",
        f"Sec-WebSocket-Key: {nonce}",
    ]
    connection.sendall("\r\n".join([*lines, "", ""]).encode())
    with http.client.HTTPResponse(_Unbuffered(connection)) as response:  # type: ignore[arg-type]
        try:
            response.begin()
        except http.client.HTTPException:
            raise ConnectionError("it did not answer in HTTP") from None
        expected = base64.b64encode(hashlib.sha1((nonce + _ACCEPT_SALT).encode(), usedforsecurity=False).digest())
        if response.status != 101 or response.getheader("Sec-WebSocket-Accept") != expected.decode():
            away = response.status in (408, 429) or response.status >= 500
            raise (ConnectionError if away else Rejected)(_refusal(response))


def _frame(opcode: int, payload: bytes) -> bytes:
    size, mask = len(payload), os.urandom(4)
    if size < 126:
        head = struct.pack("!BB", 0x80 | opcode, 0x80 | size)
    elif size < 65536:
        head = struct.pack("!BBH", 0x80 | opcode, 0x80 | 126, size)
    else:
        head = struct.pack("!BBQ", 0x80 | opcode, 0x80 | 127, size)
    masked = int.from_bytes(payload) ^ int.from_bytes((mask * (size // 4 + 1))[:size])
    return head + mask + masked.to_bytes(size)


class WebSocket:
    """Any thread may send, and one receives. Each method raises `OSError` once the connection is lost."""

    def __init__(self, url: SplitResult, key: str) -> None:
        secure = url.scheme == "https"
        connection = socket.create_connection((url.hostname, url.port or (443 if secure else 80)), LONGEST_SILENCE)
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if secure:
                connection = ssl.create_default_context().wrap_socket(connection, server_hostname=url.hostname)
            _upgrade(connection, url, key)
        except BaseException:
            connection.close()
            raise
        # One TLS connection must not be read and written at once, so neither may block while it holds the lock.
        connection.setblocking(False)
        self._connection = connection
        self._in_use = threading.Lock()
        self._sending = threading.Lock()
        self._unsent: deque[memoryview] = deque()
        self._unread = bytearray()
        self._readable = _Selector()
        self._readable.register(connection, selectors.EVENT_READ)

    def send(self, payload: bytes, opcode: int = _TEXT) -> None:
        """Never waits for the network: what the socket cannot take at once, another thread sends."""
        frame = memoryview(_frame(opcode, payload))
        with self._sending:
            try:
                if self._unsent:
                    if sum(map(len, self._unsent)) > MOST_UNSENT:
                        raise TimeoutError("it reads too slowly")
                    self._unsent.append(frame)
                elif rest := frame[self._write(frame) :]:
                    self._unsent.append(rest)
                    threading.Thread(target=self._send_unsent, name="killcord", daemon=True).start()
            except BaseException:
                # Half a frame would garble all that follows.
                self.hang_up()
                raise

    def _send_unsent(self) -> None:
        try:
            with _Selector() as writable:
                writable.register(self._connection, selectors.EVENT_WRITE)
                while writable.select(LONGEST_SILENCE):
                    with self._sending:
                        if rest := self._unsent[0][self._write(self._unsent[0]) :]:
                            self._unsent[0] = rest
                        else:
                            self._unsent.popleft()
                        if not self._unsent:
                            return
        except (OSError, ValueError):
            pass
        self.hang_up()

    def _write(self, data: memoryview) -> int:
        try:
            with self._in_use:
                return self._connection.send(data)
        except _NOT_YET:
            return 0

    def receive(self) -> bytes:
        message = b""
        while True:
            first, size = self._take(2)
            if size >= 126:
                size = int.from_bytes(self._take(2 if size == 126 else 8))
            if len(message) + size > LARGEST_MESSAGE:
                raise Rejected("its answer is too long")
            opcode, payload = first & 0xF, self._take(size)
            if opcode == _CLOSE:
                kind = Rejected if int.from_bytes(payload[:2]) in _BAD_MESSAGE else ConnectionError
                raise kind(payload[2:].decode(errors="replace") or "it closed the connection")
            if opcode == _PING:
                self.send(payload, _PONG)
            elif opcode != _PONG:
                message += payload
                if first & 0x80:
                    return message

    def _take(self, size: int) -> bytes:
        while len(self._unread) < size:
            # The second look is for a machine that has just woken, where the first one's time ran out in its sleep.
            if not self._readable.select(LONGEST_SILENCE) and not self._readable.select(1):
                raise TimeoutError("it has stopped answering")
            try:
                # Larger than a TLS record, so that no part of one stays where the selector cannot see it.
                with self._in_use:
                    data = self._connection.recv(65536)
            except _NOT_YET:
                continue
            if not data:
                raise ConnectionError("it closed the connection")
            self._unread += data
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return taken

    def hang_up(self) -> None:
        """Wakes the receiver, which then closes."""
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self._connection, socket.SHUT_RDWR)

    def shut_down(self) -> None:
        """Ends the connection, also for a thread that waits on it."""
        self._connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Says nothing to the other side, so a forked child may close its copy."""
        self._connection.close()
