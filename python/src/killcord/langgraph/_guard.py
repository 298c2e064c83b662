import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config, merge_configs
from langgraph.pregel import Pregel

from .._context import RunContext
from .._errors import Halted, Unreachable
from .._io_mode import ASYNC, BLOCKING, END, IOMode, iterate_blocking
from .._json_values import to_lossy_json_or_none
from .._last_answer import OnHalt, check_on_halt, last_answer
from .._lifecycle import end_run, start_run, stream_in_context
from .._once import once
from .._policy_source import Policy, PolicySource, Predicate, Redactor
from .._session import Session, Topology
from ._chains import CHAINS, Chains
from ._last_answer import answering_graph, check_takes_answer, is_interrupt, is_resume
from ._models import patch_models
from ._nodes import BRANCH, DOOR, Invocation, patch_nodes
from ._options import LabelsOption, run_options
from ._repair_history import note_end, note_resume, repair_history
from ._stored_thread import StoredThread
from ._tools import patch_tools
from ._topology import topology_of

G = TypeVar("G", bound=Pregel[Any, Any, Any, Any])


@dataclass(frozen=True)
class GuardSettings:
    source: PolicySource
    labels: LabelsOption
    topology: Topology
    system: object
    on_halt: OnHalt


def settings_of(graph: object) -> GuardSettings | None:
    return getattr(graph, "_killcord", None)


@once
def _patch() -> None:
    patch_nodes()
    patch_tools()
    patch_models()


def doors_in_worker() -> dict[str, Any]:
    _patch()
    return {DOOR: Invocation(), BRANCH: None, CHAINS: None}


def _system_prompt(graph: Any) -> object:
    """`create_agent` keeps it only in its model node's closure."""
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        names = inspect.getclosurevars(graph.nodes["model"].bound.func).nonlocals
        return to_lossy_json_or_none(names.get("system_message") or names.get("system_prompt"))
    return None


async def _invoke(
    io: IOMode,
    graph: Any,
    stream: Callable[..., Any],
    given: Any,
    config: RunnableConfig | None,
    options: dict[str, Any],
) -> AsyncGenerator[Any, None]:
    """`stream` is the unguarded method, which takes the graph first."""
    on_halt, invocation = graph._killcord.on_halt, Invocation()
    interrupts = []
    try:
        async with aclosing(_run(io, graph, stream, given, config, options, invocation)) as chunks:
            async for chunk in chunks:
                # A last answer would end the turn, and leave the caller with an interrupt that it cannot resume.
                if on_halt is not None and is_interrupt(chunk):
                    interrupts.append(chunk)
                else:
                    yield chunk
    except Halted as halted:
        text = await last_answer(io, on_halt, halted)
    else:
        for chunk in interrupts:
            yield chunk
        return
    answering = await answering_graph(io, graph, given, config, invocation, text)
    rest = stream(*answering, **{**options, "interrupt_before": None, "interrupt_after": None})
    try:
        while (chunk := await io.next(rest)) is not END:
            yield chunk
    finally:
        await io.close(rest)


async def _run(
    io: IOMode,
    graph: Any,
    stream: Callable[..., Any],
    given: Any,
    config: RunnableConfig | None,
    options: dict[str, Any],
    invocation: Invocation,
) -> AsyncGenerator[Any, None]:
    settings: GuardSettings = graph._killcord
    whole = merge_configs(graph.config, ensure_config(config))
    outer = await start_run(
        io, settings.source, DOOR, topology=settings.topology, **run_options(whole, settings.labels)
    )
    session, thread = outer.session, StoredThread.of(io, graph, whole)
    named = (whole.get("configurable") or {}).get("checkpoint_id")
    start, finished = None, False
    chains = Chains(outer) if "chain" in session.facts.get("spans", ()) else None
    context = RunContext(session, doors={**outer.doors, DOOR: invocation, BRANCH: None, CHAINS: chains})
    try:
        # An input that is too large to read is still a new turn, and is never taken for a retry.
        said = None if given is None else to_lossy_json_or_none(given)
        if said is None and given is not None:
            said = {"unread": session.id}
        await session.try_request(io, {"op": "input", "input": said, "system": settings.system})
        if thread and (start := await thread.checkpoint(named)):
            if (kept := await thread.kept_by_branch(start, named=named is not None)) is not None:
                await _leave_branch(io, session, kept)
            if is_resume(given):
                await note_resume(thread, start, session.id)
        repaired = await repair_history(io, graph, given, whole, start)
        traced = chains.add_to(config) if chains else config
        begin = functools.partial(stream, graph, repaired, traced, **options)
        async with aclosing(stream_in_context(io, context, begin)) as chunks:
            async for chunk in chunks:
                yield chunk
        session.check()
    except BaseException as error:
        await end_run(io, session, error)
        raise
    else:
        finished = not invocation.paused
        await end_run(io, session, None, None if finished else "paused")
    finally:
        if thread and invocation.channels and not finished:
            # Without this memo, the calls that are open count as unknown.
            with suppress(Exception):
                await note_end(thread, start, session.id, invocation.calls)


async def _leave_branch(io: IOMode, session: Session, kept: list[str]) -> None:
    """LangGraph's own way back to an earlier checkpoint leaves effects behind, as `rewind` does."""
    message = {"op": "branch", "run": session.id, "kept": kept}
    try:
        await session.with_retry(io, lambda connection: connection.request(io, dict(message)))
    except Unreachable as error:
        if not session.ignores_outage(error):
            raise


def guard(
    graph: G,
    /,
    *,
    policy: Policy | None = None,
    labels: LabelsOption = None,
    predicates: Mapping[str, Predicate] | None = None,
    redact: Redactor | None = None,
    ledger: Literal["memory"] | None = None,
    on_halt: OnHalt = None,
) -> G:
    """A copy of `graph` in which every node, tool, model and retriever passes the gate. Each invocation is a run.

    A stopped run raises `Halted`, or ends with the message that `on_halt` gives. A refused tool call goes back to the
    model as that call's result.
    """
    if not isinstance(graph, Pregel):
        raise TypeError("guard() takes a compiled graph, such as what compile() or create_agent() returns.")
    if settings_of(graph):
        raise ValueError("guard() was given a graph that is guarded already. Guard the original, once for each policy.")
    if check_on_halt(on_halt) is not None:
        check_takes_answer(graph)
    source = PolicySource(policy, predicates, ledger, redact)
    settings = GuardSettings(source, labels, Topology(topology_of(graph)), _system_prompt(graph), on_halt)
    _patch()
    base: Any = type(graph)

    # Every other way to run a graph goes through these two, and each copy of a graph keeps its class.
    @functools.wraps(base.stream)
    def stream(self: Any, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        yield from iterate_blocking(_invoke(BLOCKING, self, base.stream, input, config, options))

    @functools.wraps(base.astream)
    def astream(self: Any, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return _invoke(ASYNC, self, base.astream, input, config, options)

    members = {"stream": stream, "astream": astream, "_killcord": settings, "__module__": base.__module__}
    guarded = graph.copy()
    guarded.__class__ = type(base)(base.__name__, (base,), members)
    return guarded
