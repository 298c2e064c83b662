from conftest import needs

needs("langgraph.checkpoint.sqlite")

import json
import os
import runpy
import subprocess
import sys

from conftest import BIN

APP = """
import sqlite3
from contextlib import asynccontextmanager
from typing import TypedDict
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
import killcord
from killcord.langgraph import guard

print("Loading.")

class State(TypedDict):
    step: int

def work(state):
    killcord.current_run().tool("send", dict(state), lambda: "Sent.")
    return {"step": state["step"] + 1}

builder = StateGraph(State).add_node(work).add_edge(START, "work")
builder.add_conditional_edges("work", lambda state: "work" if state["step"] < 3 else END)
saver = SqliteSaver(sqlite3.connect("graph.db", check_same_thread=False))
policy = {"agent": "support", "rules": [{"allow": "*"}], "effects": ["send"]}
graph = guard(builder.compile(checkpointer=saver), policy=policy)

@asynccontextmanager
async def make(config):
    async with AsyncSqliteSaver.from_conn_string("graph.db") as saver:
        yield builder.compile(checkpointer=saver)
"""
T1 = {"configurable": {"thread_id": "t1"}}


def test_the_command_line_rewinds_a_python_graph(folder):
    (folder / "app.py").write_text(APP)
    graph = runpy.run_path("app.py")["graph"]
    graph.invoke({"step": 0}, T1)

    def rewind(*args):
        env = {**os.environ, "VIRTUAL_ENV": sys.prefix}
        return subprocess.run([BIN, "rewind", "t1", "--json", *args], env=env, capture_output=True, text=True)

    done = rewind("--graph", "app.py", "--safe", "state.step < 2")
    assert done.returncode == 0, done.stderr
    rewound = json.loads(done.stdout)
    assert (rewound["next"], len(rewound["effects"]), graph.get_state(T1).values) == (["work"], 2, {"step": 1})

    done = rewind("--graph", "app.py:make")
    assert graph.get_state(T1).values == {"step": 0}, done.stderr

    done = rewind("--graph", "app.py:absent")
    assert (done.returncode, "app.py has no graph 'absent'" in done.stderr) == (2, True), done.stderr
