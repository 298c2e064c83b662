"""Reads a run's options, then a list of calls for each turn, and answers each line with "on" or "over"."""

import json
import os
import random
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import killcord

journal = os.open(os.environ["TEST_JOURNAL"], os.O_WRONLY)


def note(entry):
    os.write(journal, (json.dumps(entry) + "\n").encode())


def make(run, call):
    def perform():
        note({"is": "ran", "call": call["call"]})
        if random.random() < 0.01:
            note({"is": "count", "group": "faults", "kind": "agent killed"})
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(random.random() / 10)
        return f"Done: {call['call']}."

    try:
        run.tool(call["name"], call["args"], perform)
    except killcord.Denied:
        pass


def play(options):
    with killcord.run(**options) as run, ThreadPoolExecutor(3) as pool:
        print("on", flush=True)
        while calls := json.loads(sys.stdin.readline() or "[]"):
            for made in [pool.submit(make, run, call) for call in calls]:
                made.result()
            print("on", flush=True)


while line := sys.stdin.readline():
    try:
        play(json.loads(line))
    except (killcord.Denied, killcord.Halted):
        pass
    except BrokenPipeError:
        break
    except Exception as error:
        note({"is": "crash", "text": repr(error)[:1500]})
    print("over", flush=True)
