"""A stopped run's last answer comes from a graph of one node, on the same state and the same thread.

LangGraph then stores it and streams it, in every mode, as it does any other message.
"""

import copy
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables.config import ensure_config, merge_configs
from langgraph.channels import LastValue
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from .._io_mode import IOMode
from ._messages import conversation_of, unanswered
from ._nodes import Invocation
from ._repair_history import repair_history, result_for
from ._stored_thread import StoredThread

NODE = "killcord"


def check_takes_answer(graph: Any) -> None:
    messages = graph.channels.get("messages")
    if not hasattr(graph, "builder") or messages is None or isinstance(messages, LastValue):
        raise ValueError(
            "guard(): on_halt adds a message to the state, so the graph needs a `messages` key with a reducer, "
            "as in MessagesState. For any other graph, catch Halted."
        )


def is_resume(given: object) -> bool:
    return given is None or isinstance(given, Command)


def is_interrupt(chunk: Any) -> bool:
    """Whether a stream's chunk reports an interrupt, in any of the forms that a chunk has."""
    payload = chunk[-1] if isinstance(chunk, tuple) else chunk
    if isinstance(payload, dict) and {"type", "ns", "data"} <= payload.keys():
        return bool(payload.get("interrupts")) or is_interrupt(payload["data"])
    return isinstance(payload, dict) and "__interrupt__" in payload


class _Seeded(LastValue[Any]):
    """Stands for a channel that starts as it is, and not from a checkpoint."""

    def __init__(self, live: Any) -> None:
        super().__init__(object)
        self._live = live

    def from_checkpoint(self, checkpoint: Any) -> Any:
        return self._live


async def answering_graph(
    io: IOMode, graph: Any, given: Any, config: Any, invocation: Invocation, text: str
) -> tuple[Any, Any, Any]:
    """A copy of `graph` that only gives the answer, with its input and its config."""
    live, calls = invocation.channels, invocation.calls
    began = live is not None and not live[START].is_available()
    if began and config:
        # The run has moved the thread on from the checkpoint that it named.
        keys = {key: value for key, value in (config.get("configurable") or {}).items() if key != "checkpoint_id"}
        config = {**config, "configurable": keys}
    whole = merge_configs(graph.config, ensure_config(config))
    thread = StoredThread.of(io, graph, whole)
    head = await thread.checkpoint(whole["configurable"].get("checkpoint_id")) if thread else None
    said = [] if began or is_resume(given) else conversation_of(given)
    first = await repair_history(io, graph, {"messages": said}, whole, head)

    # A resume that was refused leaves the thread as it is, so that it can be sent again after a reset.
    keeps = thread is not None and (began or not is_resume(given))
    seeds: Mapping[str, Any] = live if live and began and not keeps else {}
    if head and not keeps:
        values = (await io.call(graph.aget_state if io.is_async else graph.get_state, head.config)).values
        seeds = {key: graph.channels[key].from_checkpoint(value) for key, value in values.items()}

    def answer(state: MessagesState) -> dict[str, Any]:
        left = [result_for(it, [calls.calls], accounted=calls.complete) for it in unanswered(state["messages"])]
        return {"messages": [*([] if said else first["messages"] if head else left), AIMessage(text)]}

    built = StateGraph(MessagesState).add_node(NODE, answer).add_edge(START, NODE).compile()
    # LangGraph drops the tasks that were still to run, and logs a warning for each whose node it does not know.
    idle = built.nodes[NODE].copy({"triggers": []})
    last = copy.copy(graph)
    last.nodes = {**dict.fromkeys(graph.nodes, idle), **built.nodes}
    last.trigger_to_nodes = built.trigger_to_nodes
    seeded = {key: _Seeded(seeds[key]) for key in graph.builder.channels if key in seeds}
    last.channels = {**built.channels, **graph.channels, **seeded}
    last.checkpointer = graph.checkpointer if keeps else False
    last.interrupt_before_nodes = last.interrupt_after_nodes = ()
    return last, first if said else {"messages": []}, config
