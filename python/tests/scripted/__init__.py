"""Each framework's real agent, on a model that follows a script."""

from collections.abc import Callable
from typing import Any

#: Reads the last message, and returns the calls to make, or the text to answer with.
Script = Callable[[str], Any]


def call(name: str, /, **args: Any) -> dict[str, Any]:
    return {"name": name, "args": args}


def replies(*planned: Any) -> Script:
    """Gives each reply in turn, and then "Done.". What the model read is in `.read`."""
    remaining = iter(planned)

    def script(text: str) -> Any:
        script.read.append(text)
        reply = next(remaining, "Done.")
        return reply() if callable(reply) else reply

    script.read = []
    return script


def calls_in(reply: Any) -> list[dict[str, Any]]:
    return reply if isinstance(reply, list) else [reply] if isinstance(reply, dict) else []
