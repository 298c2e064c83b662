"""killcord for LangGraph: `guard(graph)` puts every node, tool, model and retriever behind the gate."""

from ._guard import guard
from ._guard_node import guard_node
from ._rewind import Rewound, arewind, rewind

__all__ = ["Rewound", "arewind", "guard", "guard_node", "rewind"]
