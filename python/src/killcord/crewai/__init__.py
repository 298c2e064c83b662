"""killcord for CrewAI: `guard(crew)` puts its agents' turns, tools and models behind the gate.

CrewAI runs a call whose hook has crashed, so this uses no hooks: it stands around the calls themselves.
"""

from ._guard import guard

__all__ = ["guard"]
