import functools

from ..adapter import patch_function

NAME = "pydantic-ai"

wrap = functools.partial(patch_function, NAME)
