"""Facts about this machine, which the killcord that judges may not share."""

import errno
import os
import socket
import sys
import time
from pathlib import Path
from typing import Any

from ._io_mode import IOMode

STATE_VARIABLES = ("KILLCORD_HOME", "XDG_STATE_HOME", "LOCALAPPDATA")

_identities: dict[int, dict[str, Any]] = {}


def _identity(pid: int) -> dict[str, Any]:
    host = socket.gethostname()
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        # The command's name comes in brackets, and may hold spaces and brackets itself.
        started = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19].decode()
        return {"host": host, "space": f"{boot} {os.readlink('/proc/self/ns/pid')}", "pid": pid, "started": started}
    except OSError:
        # Outside Linux a process is known by a time at which it ran.
        started = "" if sys.platform == "linux" else str(time.time_ns() // 1_000_000)
        return {"host": host, "space": host, "pid": pid, "started": started}


async def process(io: IOMode) -> dict[str, Any]:
    """This process as the ledger names it, so that `killcord kill` can find it."""
    pid = os.getpid()
    return _identities.get(pid) or _identities.setdefault(pid, await io.read_disk(lambda: _identity(pid)))


def folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        # It has been removed, so no relative path leads anywhere.
        return os.path.join(os.path.abspath(os.sep), "removed")


def environment() -> dict[str, Any]:
    env = {name: os.path.abspath(value) for name in STATE_VARIABLES if (value := os.environ.get(name))}
    return {"cwd": folder(), "home": os.path.expanduser("~"), "env": env, "separator": os.sep}


def resolve_path(path: str) -> dict[str, Any]:
    """Where opening `path` would lead, also if nothing is there yet."""
    try:
        return {"place": os.path.realpath(path, strict=True), "exists": True}
    except OSError as error:
        if error.errno == errno.ELOOP:
            return {"exists": False}
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
            return {"place": os.path.realpath(path), "exists": False}
        return {"exists": False, "hidden": True}
