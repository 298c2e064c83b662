import functools

from ..adapter import patch_function

NAME = "pydantic-ai"
#: The attribute of a guarded agent that holds its adapter.
ADAPTER = "_killcord_adapter"

wrap = functools.partial(patch_function, NAME)
