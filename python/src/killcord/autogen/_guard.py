import functools
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing
from typing import Any, Literal, TypeVar

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import Response, TaskResult
from autogen_agentchat.messages import ModelClientStreamingChunkEvent, StopMessage, TextMessage
from autogen_agentchat.teams import BaseGroupChat
from autogen_agentchat.teams._group_chat._base_group_chat_manager import BaseGroupChatManager
from autogen_core import MessageHandlerContext
from autogen_core.code_executor import CodeExecutor
from autogen_core.models import ChatCompletionClient
from autogen_core.tools import BaseStreamTool, BaseTool, Workbench

from .._context import RunContext, guarded_context
from .._errors import Denied, Halted
from .._io_mode import ASYNC
from .._last_answer import OnHalt, check_on_halt, last_answer
from .._lifecycle import call_as_run, end_run, start_run, stream_in_context
from .._once import once
from .._patch import patch_family, require
from .._policy_source import Labels, Policy, PolicySource, Predicate, Redactor
from .._provider_http import patch_httpx
from ._chat import DOOR, SPEAKER, Chat, end_chat, ending_of, manage
from ._models import create_reply, create_reply_stream
from ._tools import execute_blocks, pass_call, pass_call_stream, patch_blocking_tools, run_directly, run_directly_stream
from ._turns import ended_by, take_turn, take_turn_stream

G = TypeVar("G", bound=BaseGroupChat | BaseChatAgent)


@once
def _patch() -> None:
    require("autogen-agentchat", BaseGroupChatManager, "_apply_termination_condition", "_signal_termination")
    patch_blocking_tools()
    turns: Any = {"on_messages": ("async call", take_turn), "on_messages_stream": ("async stream", take_turn_stream)}
    calls: Any = {"call_tool": ("async call", pass_call), "call_tool_stream": ("async stream", pass_call_stream)}
    models: Any = {"create": ("async call", create_reply), "create_stream": ("async stream", create_reply_stream)}
    patch_family(BaseChatAgent, DOOR, turns)
    patch_family(Workbench, DOOR, calls)
    patch_family(ChatCompletionClient, DOOR, models)
    patch_httpx()
    direct: Any = dict.fromkeys(("run_json", "run"), ("async call", run_directly))
    direct_streams: Any = dict.fromkeys(("run_json_stream", "run_stream"), ("async stream", run_directly_stream))
    patch_family(BaseTool, DOOR, direct)
    patch_family(BaseStreamTool, DOOR, direct_streams)
    patch_family(CodeExecutor, DOOR, {"execute_code_blocks": ("async call", execute_blocks)})
    managing: Any = dict.fromkeys(
        ("handle_start", "_transition_to_next_speakers", "_orchestrate_step"), ("async call", manage)
    )
    patch_family(BaseGroupChatManager, DOOR, {"_apply_termination_condition": ("async call", end_chat), **managing})


def doors_in_worker() -> dict[str, Any]:
    _patch()
    return {DOOR: Chat(()), SPEAKER: None}


def _words(target: Any, task: Any) -> list[str]:
    """The task, where the user wrote it, and the agents' system messages."""
    messages = [] if task is None else task if isinstance(task, list) else [task]
    said = [it if isinstance(it, str) else it.to_text() for it in messages if getattr(it, "source", "user") == "user"]
    system = [message.content for message in getattr(target, "_system_messages", ())]
    return [*said, *system, *(text for member in getattr(target, "_participants", ()) for text in _words(member, None))]


def _is_fresh(task: Any) -> bool:
    """Whether it ends in a new message of the user's, and not in another agent's."""
    last = task[-1] if isinstance(task, list) and task else task
    return bool(last) and getattr(last, "source", "user") == "user"


def _is_in_team() -> bool:
    try:
        MessageHandlerContext.agent_id()
    except RuntimeError:
        return False
    return True


class _GuardInstaller:
    def __init__(
        self, target: Any, source: PolicySource, thread: str | None, labels: Labels | None, on_halt: OnHalt
    ) -> None:
        self._on_halt = on_halt
        self._target = target
        self._enter = functools.partial(start_run, ASYNC, source, DOOR, thread=thread, labels=labels)

    def install(self) -> None:
        target = self._target
        methods: dict[str, object] = {"run_stream": functools.partial(self._run_stream, target.run_stream)}
        # A team's `run` reads its own `run_stream`. An agent may also be asked for a turn, as an unguarded team does.
        if isinstance(target, BaseChatAgent):
            methods["run"] = functools.partial(self._run, target.run)
            methods["on_messages"] = functools.partial(self._turn, self._call, "on_messages")
            methods["on_messages_stream"] = functools.partial(self._turn, self._stream, "on_messages_stream")
        vars(target).update(methods)

    def _turn(self, as_run: Callable[..., Any], name: str, /, messages: Any, cancellation_token: Any) -> Any:
        turn = functools.partial(getattr(type(self._target), name), self._target, messages, cancellation_token)
        context = guarded_context(DOOR)
        if context and self._target in context.doors[DOOR].owners:
            return turn()
        running = as_run(lambda task: turn(), task=list(messages))
        # A guarded team would turn its member's stop into a RuntimeError, and could not run again.
        if context and context.step is None and name == "on_messages_stream":
            return self._as_member(context, running)
        # A team would take its member's last answer for a turn, and go on.
        if _is_in_team():
            return running
        return self._respond(running) if name == "on_messages" else self._respond_stream(running)

    async def _last_message(self, halted: Halted) -> TextMessage:
        return TextMessage(content=await last_answer(ASYNC, self._on_halt, halted), source=self._target.name)

    async def _respond(self, running: Awaitable[Response]) -> Response:
        try:
            return await running
        except Halted as halted:
            return Response(chat_message=await self._last_message(halted))

    async def _respond_stream(self, events: AsyncGenerator[Any, None]) -> AsyncGenerator[Any, None]:
        try:
            async with aclosing(events):
                async for event in events:
                    yield event
        except Halted as halted:
            yield Response(chat_message=await self._last_message(halted))

    async def _run(self, method: Callable[..., Any], /, **options: Any) -> Any:
        said: list[Any] = []

        async def keeping(**options: Any) -> Any:
            result = await method(**options)
            said.extend(result.messages[:-1])
            return result

        try:
            return await self._call(keeping, **options)
        except Halted as halted:
            return TaskResult(messages=[*said, await self._last_message(halted)], stop_reason=str(halted))

    async def _run_stream(self, method: Callable[..., Any], /, **options: Any) -> AsyncGenerator[Any, None]:
        said = []
        try:
            async with aclosing(self._stream(method, **options)) as events:
                async for event in events:
                    if not isinstance(event, ModelClientStreamingChunkEvent | TaskResult):
                        said.append(event)
                    yield event
        except Halted as halted:
            last = await self._last_message(halted)
            yield last
            yield TaskResult(messages=[*said, last], stop_reason=str(halted))

    async def _as_member(self, team: RunContext, events: AsyncGenerator[Any, None]) -> AsyncGenerator[Any, None]:
        try:
            async with aclosing(events):
                async for event in events:
                    yield event
        except (Denied, Halted) as refusal:
            yield ended_by(refusal, team, self._target)

    async def _begin(self, task: object) -> RunContext:
        outer = await self._enter()
        above: Chat | None = outer.doors.get(DOOR)
        chat = Chat((*(above.owners if above else ()), self._target))
        context = RunContext(outer.session, doors={**outer.doors, DOOR: chat, SPEAKER: None})
        await context.session.try_request(
            ASYNC, {"op": "hear", "texts": _words(self._target, task), "fresh": _is_fresh(task)}
        )
        return context

    async def _call(self, method: Callable[..., Any], /, **options: Any) -> Any:
        context = await self._begin(options.get("task"))

        async def work() -> Any:
            result = await method(**options)
            if ending := ending_of(context):
                raise ending
            return result

        return await call_as_run(ASYNC, context, work)

    async def _stream(self, method: Callable[..., Any], /, **options: Any) -> AsyncGenerator[Any, None]:
        context = await self._begin(options.get("task"))
        try:
            async with aclosing(stream_in_context(ASYNC, context, lambda: method(**options))) as events:
                async for event in events:
                    if ending_of(context) is None or not isinstance(event, StopMessage | Response | TaskResult):
                        yield event
            if ending := ending_of(context):
                raise ending
        except BaseException as error:
            blocked = context.doors[DOOR].blocked if isinstance(error, Exception) else None
            await end_run(ASYNC, context.session, blocked or error)
            if blocked and blocked is not error:
                raise blocked from None
            raise
        await end_run(ASYNC, context.session, None)


def guard(
    team: G,
    /,
    *,
    policy: Policy | None = None,
    thread: str | None = None,
    labels: Labels | None = None,
    predicates: Mapping[str, Predicate] | None = None,
    redact: Redactor | None = None,
    ledger: Literal["memory"] | None = None,
    on_halt: OnHalt = None,
) -> G:
    """Guards a team or a lone agent in place, and returns it. Each `run` or `run_stream` is a run.

    A stopped run raises `Halted`, or ends with the message that `on_halt` gives. A refused tool call goes back to the
    model as that call's result. A team remembers its conversation, so without a `thread` it is one thread of its own
    for as long as it lives.
    """
    if not isinstance(team, BaseGroupChat | BaseChatAgent):
        raise TypeError("guard() takes an AgentChat team, such as a RoundRobinGroupChat, or an agent.")
    if "run_stream" in vars(team):
        raise ValueError("guard() was given a team that is guarded already.")
    if not getattr(team, "_embedded_runtime", True):
        raise ValueError("A team with a runtime of its own runs its agents outside the run. Leave out `runtime=`.")
    source = PolicySource(policy, predicates, ledger, redact)
    installer = _GuardInstaller(
        team, source, thread or f"autogen-{os.urandom(6).hex()}", labels, check_on_halt(on_halt)
    )
    _patch()
    installer.install()
    return team
