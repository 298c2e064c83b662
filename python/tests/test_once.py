import threading
import time
from concurrent.futures import ThreadPoolExecutor

from killcord._once import once


def test_threads_that_start_together_patch_once_and_each_finds_it_done():
    together, patches = threading.Barrier(8), []

    @once
    def patch():
        time.sleep(0.05)
        patches.append(True)

    def start(_):
        together.wait()
        patch()
        return len(patches)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(start, range(8))) == [1] * 8
