"""killcord for the OpenAI Agents SDK: `guard(Runner)` puts its tools, models and handoffs behind the gate."""

from ._guard import guard

__all__ = ["guard"]
