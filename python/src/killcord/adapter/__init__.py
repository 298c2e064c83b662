"""Connects an agent framework to killcord. An adapter translates the framework's calls, and holds no rule."""

from .._errors import Denied, Halted, NotRun, Unavailable
from ._adapter import Adapter, AdapterRun, GuardOptions, active_run, intercept
from ._model_call import ModelCall, ModelRequest, Usage
from ._patch_function import patch_function
from ._tool_call import DEFERRED, ToolError, ToolResult

__all__ = [
    "DEFERRED",
    "Adapter",
    "AdapterRun",
    "Denied",
    "GuardOptions",
    "Halted",
    "ModelCall",
    "ModelRequest",
    "NotRun",
    "ToolError",
    "ToolResult",
    "Unavailable",
    "Usage",
    "active_run",
    "intercept",
    "patch_function",
]
