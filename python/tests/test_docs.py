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
    ("page", "module"),
    [("python/README.md", "json"), ("docs/python.md", "json"), ("docs/python-langgraph.md", "langgraph")],
)
def test_each_example_prints_what_its_last_comments_say(page, module, folder, capsys):
    needs(module)
    shutil.copy(EXAMPLES / "killcord.yaml", folder)
    examples = [(block, found[0]) for block in blocks(page) if (found := re.search(r"(^# .*\n)+\Z", block, re.M))]
    assert examples
    for block, comments in examples:
        exec(block, {"__name__": "__main__"})
        assert capsys.readouterr().out == re.sub(r"(?m)^# ", "", comments)


def test_the_page_shows_the_plain_example():
    assert (EXAMPLES / "plain.py").read_text() in blocks("docs/python.md")


@pytest.mark.parametrize(
    ("page", "example", "module"),
    [
        ("python-langgraph", "graph", "langchain_openai"),
        ("crewai", "crew", "crewai"),
        ("autogen", "team", "autogen_ext"),
    ],
)
def test_each_framework_runs_its_example_with_its_own_client(
    page, example, module, upstream, folder, capsys, monkeypatch, operator
):
    needs(module)
    run_example(page, example, upstream, folder, capsys, monkeypatch, operator)


def run_example(page, example, upstream, folder, capsys, monkeypatch, operator):
    file = EXAMPLES / f"{example}.py"
    assert file.read_text() in blocks(f"docs/{page}.md")
    shutil.copy(EXAMPLES / "killcord.yaml", folder)
    for name, value in upstream.items():
        monkeypatch.setenv(name, value)
    runpy.run_path(str(file))
    assert capsys.readouterr().out == "Refunding 30000 on A-1.\nI refunded A-1 only.\n"
    [run] = operator("ledger.runs", {})
    assert (run["state"], run["tokens"]) == ("completed", 200)
    assert run["usd"] > 0
