import functools
import inspect
from collections.abc import Callable
from typing import Any

NAME = "openai-agents"


def wrap(owner: object, name: str, around: Callable[..., Any]) -> None:
    """Replaces a function by `around(original, *args, **kwargs)`. It fails closed if this version has none."""
    if not hasattr(owner, name):
        raise ImportError(
            f"killcord cannot guard this version of {NAME}, which has no {name}. "
            f"Upgrade killcord, or install a version of {NAME} in the range that killcord's extras name."
        )
    original = getattr(owner, name)

    def call(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await around(original, *args, **kwargs)

    wrapped = functools.wraps(original)(call_async if inspect.iscoroutinefunction(around) else call)
    setattr(owner, name, staticmethod(wrapped) if inspect.ismethod(original) else wrapped)
