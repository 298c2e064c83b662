"""killcord for Pydantic AI: `guard(agent)` puts its tools, its models and its sub-agents behind the gate."""

from ._guard import guard

__all__ = ["guard"]
