"""killcord for LangGraph: `guard(graph)` puts every node, tool, model and retriever behind the gate."""

from ._guard import guard
from ._guard_node import guard_node
from ._rewind import Rewound, arewind, rewind
from ._router import Finding, loop_router

__all__ = ["Finding", "Rewound", "arewind", "guard", "guard_node", "loop_router", "rewind"]
