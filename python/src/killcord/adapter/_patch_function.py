"""Patches one function of a framework, and fails closed on a version that would go around the patch."""

import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from types import CodeType, ModuleType
from typing import Any

#: Threads may make their first guards at once, and a function that is patched twice has each call judged twice.
PATCHING = threading.RLock()
_patched: set[tuple[object, str, object]] = set()


def _names_in_code(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in_code(constant)


def _names_used(module: ModuleType) -> Iterator[str]:
    """The global names and attributes that the module's own functions and methods use."""
    found = list(vars(module).values())
    found += [member for it in found if isinstance(it, type) for member in vars(it).values()]
    for member in found:
        function = member.__func__ if isinstance(member, classmethod | staticmethod) else member
        if inspect.isfunction(function) and function.__module__ == module.__name__:
            yield from _names_in_code(getattr(inspect.unwrap(function), "__code__", function.__code__))


def patch_function(
    framework: str, owner: object, name: str, around: Callable[..., Any], *, called_in: ModuleType | None = None
) -> None:
    """Replaces a function of a module or class by `around(original, *args, **kwargs)`, inside and outside of runs.

    It raises `ImportError` if there is no such function, or if the module `called_in` no longer uses it.
    The same patch is made only once.
    """
    if not hasattr(owner, name) or (called_in and name not in _names_used(called_in)):
        raise ImportError(
            f"killcord cannot guard this version of {framework}, which no longer calls {name}. "
            f"Upgrade killcord, or install an earlier version of {framework}."
        )
    with PATCHING:
        if (owner, name, around) not in _patched:
            _replace(owner, name, around)
            _patched.add((owner, name, around))


def _replace(owner: object, name: str, around: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    def call(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await around(original, *args, **kwargs)

    wrapped = functools.wraps(original)(call_async if inspect.iscoroutinefunction(around) else call)
    setattr(owner, name, staticmethod(wrapped) if inspect.ismethod(original) else wrapped)
