"""Applies a patch once, also when several threads start their first run together."""

import functools
import threading
from collections.abc import Callable


def once(patch: Callable[[], None]) -> Callable[[], None]:
    """A second caller waits for the first to finish. With `functools.cache`, it would patch again."""
    lock, done = threading.Lock(), False

    @functools.wraps(patch)
    def patch_once() -> None:
        nonlocal done
        if done:
            return
        with lock:
            if not done:
                patch()
                done = True

    return patch_once
