"""A killcord of this process's own. It ends when its input closes, which it does when this process ends."""

import atexit
import contextlib
import json
import os
import shutil
import ssl
import subprocess
import threading
from pathlib import Path

from .. import _machine
from .._errors import Unreachable

LONGEST_START = 60
INSTALL = (
    "Install Node.js 20.19 or later and run `npm install -g killcord`, "
    "or set KILLCORD_URL and KILLCORD_KEY to a server."
)


def _program() -> str:
    if named := os.environ.get("KILLCORD_BIN"):
        return named
    folder = Path(_machine.folder())
    found = shutil.which("killcord", path=folder / "node_modules" / ".bin") or shutil.which("killcord")
    if not found:
        raise Unreachable(f"There is no killcord to judge it. {INSTALL}")
    return found


def _trusted_certificates() -> dict[str, str]:
    """Node has a list of its own, which lacks an authority that was added to the system."""
    file = ssl.get_default_verify_paths().cafile
    return {"NODE_EXTRA_CA_CERTS": file} if file else {}


class PrivateGate:
    def __init__(self, server: dict[str, str] | None = None) -> None:
        """With the variables that name a `server`, its ledger is that server's."""
        program = _program()
        try:
            # In a session of its own it outlasts a Ctrl-C, and can record the run's end.
            self._process = subprocess.Popen(
                # A killcord that is too old to know the flag refuses it, and so never uses the wrong ledger.
                [program, "gate", *(["--server"] if server else [])],
                env={**_trusted_certificates(), **os.environ, **server} if server else None,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                # Node would make a stderr that it shared non-blocking.
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise Unreachable(f"{program} could not be started: {error.strerror}. {INSTALL}") from None
        threading.Thread(target=self._relay_warnings, name="killcord", daemon=True).start()
        address = self._read_address()
        if address is None:
            self._process.kill()
            self._process.wait()
            self.close()
            raise Unreachable(f"{program} did not start, and may have said why on stderr. {INSTALL}")
        self.address = address
        atexit.register(self.close)

    def _relay_warnings(self) -> None:
        assert self._process.stderr is not None
        with self._process.stderr as warnings:
            while text := warnings.read(65536):
                with contextlib.suppress(OSError):
                    os.write(2, text)

    def _read_address(self) -> str | None:
        lines: list[bytes] = []
        output = self._process.stdout
        assert output is not None
        reader = threading.Thread(target=lambda: lines.append(output.readline(4096)), daemon=True)
        reader.start()
        reader.join(LONGEST_START)
        try:
            return str(json.loads(lines[0])["address"])
        except (ValueError, LookupError, TypeError):
            return None

    def close(self) -> None:
        """In a forked child, this closes only the child's copy of the pipe."""
        atexit.unregister(self.close)
        for pipe in (self._process.stdin, self._process.stdout):
            if pipe:
                pipe.close()
        # It may still serve a forked child, so it is not waited for. This keeps `Popen` from warning of that.
        if self._process.poll() is None:
            self._process.returncode = 0
