import functools

from ..adapter import patch_function

NAME = "openai-agents"

wrap = functools.partial(patch_function, NAME)
