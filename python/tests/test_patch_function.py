from types import ModuleType

import pytest

from killcord.adapter import patch_function

SOURCE = """
def invoke():
    return "ran"

def left_behind():
    return "ran"

class Loop:
    @classmethod
    def turn(cls):
        return (lambda: invoke())()
"""


def framework():
    module = ModuleType("framework")
    exec(SOURCE, vars(module))
    return module


def test_a_function_that_is_missing_or_no_longer_called_cannot_be_patched():
    module = framework()
    for name in ("missing", "left_behind"):
        with pytest.raises(ImportError, match=f"this version of my-agent, which no longer calls {name}"):
            patch_function("my-agent", module, name, print, called_in=module)


def test_the_same_patch_is_made_once():
    def judge(original):
        return f"judged and {original()}"

    module = framework()
    for _ in range(2):
        patch_function("my-agent", module, "invoke", judge, called_in=module)
    assert module.Loop.turn() == "judged and ran"
