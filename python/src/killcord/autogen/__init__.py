"""killcord for AutoGen's AgentChat: `guard(team)` puts its agents' turns, tools and models behind the gate.

An error inside a team leaves it unable to run again, and one inside a tool call hangs its agent. So a refusal is a
tool's result, a stop ends the chat as a termination condition would, and `Halted` is raised only at the run's end.
"""

from ._guard import guard

__all__ = ["guard"]
