"""The kill switch for AI agents. This package asks the nearest killcord, and decides nothing itself."""

from ._errors import Denied, Halted, NotRun, Unavailable
from ._operator import Operator
from ._policy_source import Action, Predicate
from ._run import ModelCall, Run, current_run, run
from ._span import Span
from ._tool import tool

__all__ = [
    "Action",
    "Denied",
    "Halted",
    "ModelCall",
    "NotRun",
    "Operator",
    "Predicate",
    "Run",
    "Span",
    "Unavailable",
    "current_run",
    "run",
    "tool",
]
