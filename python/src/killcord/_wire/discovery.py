"""Finds the nearest killcord: the server at KILLCORD_URL, else the supervisor, else a private one.

Where killcord is installed, a private one also stands in front of the server, so that rules are judged on this machine.
"""

import contextlib
import functools
import ipaddress
import os
import re
import threading
from dataclasses import dataclass, field
from urllib.parse import SplitResult, urlsplit

from .._errors import Outage, Unreachable
from .._io_mode import BLOCKING, IOMode, run_blocking
from .conceal import Concealer
from .connection import Connection, Message
from .outage import ledger_wait
from .private_gate import PrivateGate
from .websocket import WebSocket, is_transient

PATH = "/api/v1/gate"


@dataclass(frozen=True)
class Address:
    url: SplitResult | None
    key: str = field(repr=False)
    where: str
    #: How many seconds a request waits while it is away. Only a server comes back by itself.
    wait: float = 0
    #: A server's URL, if a private killcord should stand in front of it.
    server: str | None = None


PRIVATE = Address(None, "", "The private killcord")


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _server(text: str, key: str) -> Address:
    wrong = ValueError("KILLCORD_URL must be a server's address, such as https://killcord.example.com.")
    try:
        url = urlsplit(text.strip())
        host = url.netloc.rpartition("@")[2]
        fits = url.scheme in ("http", "https") and url.port != 0 and re.fullmatch(r"[\x21-\x7e]*", url.path)
    except ValueError:
        raise wrong from None
    if not fits or not url.hostname:
        raise wrong
    if url.scheme == "http" and not _is_loopback(url.hostname) and os.environ.get("KILLCORD_ALLOW_HTTP") != "1":
        raise ValueError(
            f"KILLCORD_URL would send the key to {host} unencrypted. "
            "Use https, or set KILLCORD_ALLOW_HTTP=1 if you trust that network."
        )
    if not re.fullmatch(r"[\x21-\x7e]+", key):
        raise ValueError("KILLCORD_URL is set, so KILLCORD_KEY must hold a key for it.")
    base = url.path.rstrip("/")
    where = f"The server at {url.scheme}://{host}{base}"
    gate = SplitResult(url.scheme, host, base + PATH, "", "")
    return Address(gate, key, where, ledger_wait(), f"{url.scheme}://{host}{base}")


def _local(text: str, where: str) -> Address:
    url = urlsplit(text)
    return Address(url._replace(netloc=url.netloc.rpartition("@")[2], path=PATH), url.username or "", where)


def nearest(url: str | None = None, key: str | None = None) -> Address:
    server, supervisor = url or os.environ.get("KILLCORD_URL"), os.environ.get("KILLCORD_GATE")
    key = (os.environ.get("KILLCORD_KEY", "") if key is None else key).strip()
    # In a sandbox, KILLCORD_URL names the supervisor's socket for the ledger alone.
    if server and not (supervisor and server.startswith("unix:")):
        return _server(server, key)
    # On a ledger of its own, the agent would miss its fleet's stop.
    if not supervisor and key:
        raise ValueError(
            "KILLCORD_KEY is set, so KILLCORD_URL must name its server. For the local ledger, unset the key."
        )
    return _local(supervisor, "The supervisor") if supervisor else PRIVATE


_connections: dict[Address, Connection] = {}
_connecting = threading.Lock()
#: By the address whose ledger each one uses. None where a server must be reached without one.
_private: dict[Address, PrivateGate | None] = {}


def cached_connection(address: Address) -> Connection | None:
    connection = _connections.get(address)
    return connection if connection and not connection.lost else None


def connect(address: Address) -> Connection:
    """Blocks. Raises `Unreachable`."""
    with _connecting:
        connection = _connections[address] = cached_connection(address) or _dial_private(address) or _dial(address)
        return connection


async def connection_to(io: IOMode, address: Address) -> Connection:
    return cached_connection(address) or await io.call_blocking(lambda: connect(address))


def _dial(address: Address) -> Connection:
    assert address.url is not None
    try:
        connection = Connection(WebSocket(address.url, address.key), address.where)
    except OSError as error:
        kind = Outage if is_transient(error) else Unreachable
        raise kind(f"{address.where} cannot be used: {str(error.strerror or error).rstrip('.')}.") from None
    if address.server:
        patterns = _patterns_of(connection, address)
        # A run has its ledger's key for fingerprints. A loop router has no run.
        connection.concealer_for = functools.lru_cache(8)(lambda key: Concealer(patterns, key or address.key))
    return connection


def _patterns_of(connection: Connection, address: Address) -> Message:
    """Without them, nothing can be redacted, and so nothing is sent."""
    with contextlib.suppress(ValueError):
        patterns = run_blocking(connection.request(BLOCKING, {"op": "patterns"}))
        if isinstance(patterns, dict) and patterns.get("credentials"):
            return patterns
    connection.close()
    raise Unreachable(f"{address.where} sent no patterns for redaction, so it is older than this package. Upgrade it.")


def _start_private(address: Address) -> PrivateGate | None:
    if address is PRIVATE:
        return PrivateGate()
    if not address.server:
        return None
    wait = f"{address.wait * 1000:.0f}ms"
    try:
        return PrivateGate({"KILLCORD_URL": address.server, "KILLCORD_KEY": address.key, "KILLCORD_LEDGER_WAIT": wait})
    except Unreachable:
        return None


def _dial_private(address: Address) -> Connection | None:
    if gate := _private.get(address):
        try:
            return _dial(_local(gate.address, PRIVATE.where))
        except Unreachable:
            gate.close()
            del _private[address]
    if address not in _private:
        _private[address] = _start_private(address)
    gate = _private[address]
    return _dial(_local(gate.address, PRIVATE.where)) if gate else None


def _after_fork() -> None:
    global _connecting
    _connecting = threading.Lock()
    for connection in _connections.values():
        connection.close_after_fork()
    _connections.clear()
    for gate in filter(None, _private.values()):
        gate.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
