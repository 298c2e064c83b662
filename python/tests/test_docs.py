import json
import re
import runpy
import shutil
import subprocess

import pytest

from conftest import HERE, needs

ROOT = HERE.parents[1]
EXAMPLES = ROOT / "examples/python"


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


@pytest.fixture(scope="module")
def upstream():
    with subprocess.Popen(["node", HERE / "upstream.mjs"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield json.loads(process.stdout.readline())


@pytest.mark.parametrize(
    "code", [*blocks("python/README.md"), (EXAMPLES / "plain.py").read_text()], ids=["readme", "plain"]
)
def test_each_example_prints_what_its_last_comments_say(code, folder, capsys):
    shutil.copy(EXAMPLES / "killcord.yaml", folder)
    exec(code, {"__name__": "__main__"})
    assert capsys.readouterr().out == "".join(re.findall(r"^# (.*\n)", code, re.M))


def test_the_guide_shows_the_langgraph_example():
    assert (EXAMPLES / "graph.py").read_text() in blocks("docs/guides/python.md")


@pytest.mark.parametrize(
    ("example", "module"), [("graph", "langchain_openai"), ("crew", "crewai"), ("team", "autogen_ext")]
)
def test_each_framework_runs_its_example_with_its_own_client(
    example, module, upstream, folder, capsys, monkeypatch, operator
):
    needs(module)
    run_example(example, upstream, folder, capsys, monkeypatch, operator)


def run_example(example, upstream, folder, capsys, monkeypatch, operator):
    file = EXAMPLES / f"{example}.py"
    shutil.copy(EXAMPLES / "killcord.yaml", folder)
    for name, value in upstream.items():
        monkeypatch.setenv(name, value)
    runpy.run_path(str(file))
    assert capsys.readouterr().out == "Refunding 30000 on A-1.\nI refunded A-1 only.\n"
    [run] = operator("ledger.runs", {})
    assert (run["state"], run["tokens"]) == ("completed", 200)
    assert run["usd"] > 0
