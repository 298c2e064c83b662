"""`killcord rewind --graph FILE.py` runs this, to reach the checkpoints. The command decides where to go back to.

It writes the thread's checkpoints as JSON lines, reads which of them to copy, and writes the copy's config.
"""

import asyncio
import importlib
import inspect
import json
import os
import runpy
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, TextIO

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel

from .._json_values import to_lossy_json, to_lossy_json_or_none


class _Mistake(Exception):
    pass


def _names_in(file: Path) -> dict[str, Any]:
    """A file in a package is imported as a part of it, so that its relative imports work."""
    root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    sys.path[:0] = [str(root), os.getcwd()]
    if root == file.parent:
        return runpy.run_path(str(file), run_name=file.stem)
    return vars(importlib.import_module(".".join(file.relative_to(root).with_suffix("").parts)))


def _chosen(names: dict[str, Any], path: str, name: str) -> Any:
    graphs = [key for key, value in names.items() if isinstance(value, Pregel)]
    if not name and len(graphs) > 1:
        raise _Mistake(f"{path} has several graphs. Name one: {', '.join(f'{path}:{it}' for it in graphs)}.")
    name = name or next((it for it in (*graphs, "graph", "agent") if it in names), "")
    if name not in names:
        raise _Mistake(f"{path} has no graph{name and f' {name!r}'}. Name a compiled one, as {path}:NAME.")
    return names[name]


async def _opened(value: Any, stack: AsyncExitStack) -> Any:
    """As for `langgraph dev`, a function may make the graph. It may take a config, and be a context manager."""
    if callable(value) and not isinstance(value, Pregel):
        value = value({}) if inspect.signature(value).parameters else value()
    if hasattr(value, "__aenter__"):
        return await stack.enter_async_context(value)
    if hasattr(value, "__enter__"):
        return stack.enter_context(value)
    return await value if inspect.isawaitable(value) else value


def _config(config: Any) -> Any:
    return config and {"configurable": to_lossy_json(config["configurable"])}


async def _serve(value: Any, thread: str, output: TextIO) -> None:
    async with AsyncExitStack() as stack:
        graph = await _opened(value, stack)
        if not isinstance(graph, Pregel):
            raise _Mistake("It names no compiled graph.")
        if not isinstance(graph.checkpointer, BaseCheckpointSaver):
            raise _Mistake("This graph has no checkpointer, so there is nothing to go back to. Compile it with one.")
        config: Any = {"configurable": {"thread_id": thread, "checkpoint_ns": ""}}
        try:
            snapshots, blocking = [it async for it in graph.aget_state_history(config)], False
        except NotImplementedError:
            snapshots, blocking = list(graph.get_state_history(config)), True
        for it in snapshots:
            configs = {"config": _config(it.config), "parentConfig": _config(it.parent_config)}
            about = {"next": it.next, "metadata": {"source": (it.metadata or {}).get("source")}}
            print(
                json.dumps({"snapshot": {**configs, **about, "values": to_lossy_json_or_none(it.values)}}), file=output
            )
        print("{}", file=output)
        if line := sys.stdin.readline():
            copying = json.loads(line), None, "__copy__"
            copy = graph.update_state(*copying) if blocking else await graph.aupdate_state(*copying)
            print(json.dumps({"copy": _config(copy)}), file=output)


def main(path: str, name: str, thread: str) -> None:
    # What the app prints must not be taken for an answer.
    with open(os.dup(1), "w", buffering=1) as output:
        os.dup2(2, 1)
        try:
            asyncio.run(_serve(_chosen(_names_in(Path(path).resolve()), path, name), thread, output))
        except Exception as error:
            told = str(error) if isinstance(error, _Mistake) else f"{path} failed: {type(error).__name__}: {error}"
            print(json.dumps({"error": told}), file=output)


if __name__ == "__main__":
    main(*sys.argv[1:])
