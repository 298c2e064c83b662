"""`langgraph dev` fails a run that makes a blocking call on its event loop, with the same detector."""

from conftest import needs

needs("blockbuster")
needs("langchain")

import asyncio
import json
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

import killcord
from conftest import HERE
from killcord._wire import websocket

#: In a process of its own, so that the import, the first guard and the first connection are all on the loop.
APP = """
import asyncio
from blockbuster import blockbuster_ctx
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from scripted import call, replies
from scripted.langgraph import Model

async def write(path: str) -> str:
    "Writes."
    return "Wrote."

calls = replies(*(call("write", path=path) for path in ("a", "../a", "held")))
graph = create_agent(Model(script=calls), [write], checkpointer=InMemorySaver())
config = {"configurable": {"thread_id": "t1"}}

async def main():
    import killcord
    from killcord.langgraph import arewind, guard, guard_node, loop_router

    agent, operator = guard(graph), killcord.Operator()
    await agent.ainvoke({"messages": ["Go."]}, config)
    [review] = await operator.areviews()
    await operator.aapprove(review["id"])
    await agent.ainvoke(Command(resume=True), config)
    print([text[:7] for text in calls.read])
    await arewind(agent, "t1")

    async def node(state):
        return {"messages": [("ai", await killcord.tool(write)("b"))]}

    async def route(state):
        return "node"

    builder = StateGraph(MessagesState).add_node("node", guard_node("node", node)).add_edge(START, "node")
    await builder.add_conditional_edges("node", loop_router(route, exit="__end__")).compile().ainvoke({"messages": []})
    await killcord.tool(write)("c")
    await operator.astop("all")
    try:
        async with killcord.run():
            pass
    except killcord.Halted:
        print("Halted")

with blockbuster_ctx():
    asyncio.run(main())
"""


def test_nothing_blocks_the_event_loop_from_the_import_to_a_stop(folder, monkeypatch):
    rules = [{"allow": "write", "when": 'inside(args.path, ".")'}, {"review": "write", "when": 'args.path == "held"'}]
    (folder / "killcord.json").write_text(json.dumps({"agent": "support", "rules": rules}))
    monkeypatch.setenv("PYTHONPATH", f"{HERE.parent / 'src'}:{HERE}")
    done = subprocess.run([sys.executable, "-c", APP], capture_output=True, text=True, timeout=200)
    assert done.stdout == "['Go.', 'Wrote.', 'Refused', 'Wrote.']\nHalted\n", done.stderr


def test_a_policy_that_is_missing_is_reported_when_the_run_starts():
    async def main():
        async with killcord.run(policy="absent.yaml"):
            pytest.fail("it ran")

    with pytest.raises(ValueError, match=r"There is no policy at .*absent\.yaml"):
        asyncio.run(main())


def test_a_sender_does_not_wait_for_a_server_that_reads_slowly(monkeypatch):
    monkeypatch.setattr(websocket, "_upgrade", lambda *_: None)
    monkeypatch.setattr(websocket, "_frame", lambda _, payload: payload)
    messages = [letter * 8_000_000 for letter in (b"a", b"b", b"c")]
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = websocket.WebSocket(urlsplit(f"http://127.0.0.1:{server.getsockname()[1]}"), "")
        for message in messages:
            client.send(message)
        with server.accept()[0] as accepted, accepted.makefile("rb") as received:
            assert received.read(24_000_000) == b"".join(messages)
        client.close()
