import ast
import sys

import pytest

import killcord.adapter
from conftest import HERE

FRAMEWORKS = {"pydantic_ai": {"pydantic_ai", "pydantic_core"}, "openai_agents": {"agents", "openai"}}


@pytest.mark.parametrize("door", FRAMEWORKS)
def test_a_door_imports_nothing_of_killcord_but_the_adapter_api(door):
    files = sorted((HERE.parent / "src/killcord" / door).rglob("*.py"))
    assert files
    allowed = FRAMEWORKS[door] | sys.stdlib_module_names - {"importlib"}
    for file in files:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                assert {it.name.split(".")[0] for it in node.names} <= allowed, file
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                assert node.module.split(".")[0] in allowed, file
            elif isinstance(node, ast.ImportFrom) and node.level > 1:
                assert (node.level, node.module) == (2, "adapter"), file
                assert {it.name for it in node.names} <= set(killcord.adapter.__all__), file
