import gc
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest

# Importing the frameworks makes millions of objects that live for good, which the default would keep going over.
gc.set_threshold(200_000, 50, 50)

HERE = Path(__file__).parent
BIN = HERE.parents[1] / "dist/cli/bin.cjs"
if not BIN.exists():
    pytest.exit("Build killcord first: npm run build")

# The frameworks read their settings, and make folders in the home, as they are imported.
HOME = tempfile.mkdtemp(prefix="killcord-pytest-")
for name in [name for name in os.environ if not re.fullmatch(r"PATH|SYSTEMROOT|TMPDIR|LANG|CI|TEST_\w+", name)]:
    del os.environ[name]
os.environ.update(
    HOME=HOME,
    KILLCORD_HOME=f"{HOME}/killcord",
    KILLCORD_OFFLINE="1",
    KILLCORD_BIN=str(BIN),
    PYTHONPATH=str(HERE.parent / "src"),
    OTEL_SDK_DISABLED="true",
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    LANGSMITH_TRACING="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
    FASTMCP_CHECK_FOR_UPDATES="off",
)


def pytest_unconfigure():
    shutil.rmtree(HOME, ignore_errors=True)


def needs(module):
    """Skips the file if a framework is missing, unless TEST_REQUIRE_ALL is set."""
    if not os.environ.get("TEST_REQUIRE_ALL"):
        pytest.importorskip(module)


def policy(*rules, **more):
    """For the agent `support`. With no rules, it allows every tool."""
    return {"agent": "support", "rules": list(rules) or [{"allow": "*"}], **more}


def until(probe, seconds=30):
    """The first truthy value of `probe`. The limit catches a hang, and measures nothing."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working folder, and a ledger, for this test alone."""
    work = tmp_path / "work"
    work.mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setenv("KILLCORD_HOME", str(tmp_path / "state"))
    return work


class Operator:
    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(["node", HERE / "operator.mjs"], cwd=HOME, text=True, **pipes)
        self.lock = threading.Lock()

    def __call__(self, method, *args):
        with self.lock:
            print(json.dumps([os.environ["KILLCORD_HOME"], method, *args]), file=self.process.stdin, flush=True)
            answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer.get("value")

    def states(self):
        """How each run stands, oldest first."""
        return [run["state"] for run in reversed(self("ledger.runs", {}))]

    def actions(self, scope):
        records = self("ledger.records", {})
        return [f"{it['decision']} {it['name']}" for it in records if it["kind"] == "action" and it["scope"] == scope]

    def tokens(self):
        return sum(run["tokens"] for run in self("ledger.runs", {}))


@pytest.fixture(scope="session")
def operator():
    started = Operator()
    yield started
    started.process.communicate()
