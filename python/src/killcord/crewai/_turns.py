"""An agent's turn at a task, its own or a delegated one, passes the gate as a node."""

import itertools
from collections.abc import Callable
from typing import Any

from .._pace import Pace
from .._place import Place
from .._step import Step
from ._kickoff import CHAIN, unretried


async def take_turn(pace: Pace, place: Place, agent: Any, go: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    given = dict(zip(("task", "context"), args, strict=False), **kwargs)
    role, chain = str(agent.role).strip(), place.doors[CHAIN]
    state = {"task": given["task"].description, "context": given.get("context"), "from": chain[-1] if chain else None}
    # A delegation is seen when it returns, and one that goes round a ring never does.
    if chain and (chain[-1], role) in itertools.pairwise(chain):
        handover = {"kind": "call", "actor": chain[-1], "name": "handover", "args": {"to": role}, "result": ""}
        await place.session.offer(pace, {"op": "see", "step": handover})
    inner = place._replace(node=role, actor=role).opened(CHAIN, (*chain, role))
    step = Step(inner, "node", role, state=state, owner=agent)
    return await unretried(step.perform(pace, lambda: go(*args, **kwargs)))
