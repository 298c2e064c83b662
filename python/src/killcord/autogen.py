"""killcord for AutoGen's AgentChat: `guard(team)` puts its agents' turns, tools and models behind the gate.

An error inside a team leaves it unable to run again, and one inside a tool call hangs its agent. So a refusal is a
tool's result, a stop ends the chat as a termination condition would, and `Halted` is raised only at the run's end.
"""

import dataclasses
import functools
import os
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from typing import Any, Literal, TypeVar

from autogen_agentchat.agents import BaseChatAgent, UserProxyAgent
from autogen_agentchat.base import Response, TaskResult
from autogen_agentchat.messages import (
    BaseChatMessage,
    HandoffMessage,
    StopMessage,
    TextMessage,
    ToolCallSummaryMessage,
)
from autogen_agentchat.teams import BaseGroupChat
from autogen_agentchat.teams._group_chat._base_group_chat_manager import BaseGroupChatManager
from autogen_core import Image
from autogen_core.code_executor import CodeExecutor, CodeResult
from autogen_core.models import ChatCompletionClient, CreateResult, UserMessage
from autogen_core.tools import BaseStreamTool, BaseTool, TextResultContent, ToolResult, Workbench

from ._boundary import call_within, enter, leave, stream_at
from ._errors import Denied, Halted, Refusal
from ._models import ModelStep, usage_of
from ._pace import AWAITING, Pace
from ._patch import patch_family, require
from ._place import Place
from ._plain import READERS, as_text, rough_or_none
from ._source import Labels, Policy, Predicate, Source
from ._step import Step
from ._wire.line import Message

__all__ = ["guard"]

_DOOR = "autogen"
_SPEAKER = "autogen speaker"

G = TypeVar("G", bound=BaseGroupChat | BaseChatAgent)

READERS[Image] = lambda _: {"type": "image"}


@dataclasses.dataclass
class _Chat:
    owner: object
    #: How many model calls have begun.
    asked: int = 0
    #: A refusal that had no tool result to go in, and so ends the run.
    blocked: Denied | None = None


def _ending(place: Place) -> Refusal | None:
    chat: _Chat = place.doors[_DOOR]
    return place.session.halted or chat.blocked


def _is_own(place: Place) -> bool:
    """Whether this is the guarded chat itself, and not one that a tool holds."""
    step = place.step
    while step and step.scope == "node":
        step = step.place.step
    return step is None


class _Turn(Step):
    def outcome(self, result: Any) -> Message:
        message = result[-1].chat_message if result and isinstance(result[-1], Response) else None
        text = message.to_text() if message else None
        step: Message | None = {"kind": "message", "actor": self.name, "text": text}
        if isinstance(message, HandoffMessage):
            step = {
                "kind": "call",
                "actor": self.name,
                "name": "handover",
                "args": {"to": message.target},
                "result": "",
            }
        # Tool calls are steps already, and so is what the tool that holds an agent makes of its answer.
        elif not message or isinstance(message, ToolCallSummaryMessage) or not self.is_talk:
            step = None
        return {"result": text, "step": step}

    is_talk = True

    async def release(self, pace: Pace, result: Any) -> Any:
        """What the agent says to the others is judged. The events before it have been, each by its own rules."""
        *events, response = result
        text = response.chat_message.to_text()
        cleared = await self.cleared(pace, text, text)
        if cleared == text:
            return result
        message = response.chat_message
        plain = isinstance(getattr(message, "content", None), str)
        masked = (
            message.model_copy(update={"content": cleared}) if plain else TextMessage(content=cleared, source=self.name)
        )
        events = [event for event in events if event.type != "ModelClientStreamingChunkEvent"]
        return [*events, Response(chat_message=masked, inner_messages=response.inner_messages)]


async def _turn_stream(
    pace: Pace, place: Place, agent: Any, go: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> AsyncGenerator[Any, None]:
    messages: Sequence[BaseChatMessage] = args[0] if args else kwargs["messages"]
    state = {"messages": [{"source": it.source, "content": it.to_text()} for it in messages]}
    inner = place._replace(node=agent.name, actor=agent.name).opened(_SPEAKER, agent)
    turn = _Turn(inner, "node", agent.name, state=state, owner=agent)
    human = isinstance(agent, UserProxyAgent)
    turn.is_talk = _is_own(place) and not human
    response = None
    try:
        if ending := _ending(place):
            raise ending
        async with aclosing(turn.stream(pace, lambda: go(*args, **kwargs), list, list)) as events:
            async for event in events:
                # Whoever reads the response may read no further, and the turn must be settled first.
                if isinstance(event, Response):
                    response = event
                else:
                    yield event
    except (Denied, Halted) as refusal:
        if not _is_own(place):
            raise
        if isinstance(refusal, Denied):
            place.doors[_DOOR].blocked = refusal
        response = Response(chat_message=StopMessage(content=str(refusal), source=agent.name))
    else:
        if human and response:
            await place.session.offer(pace, {"op": "hear", "texts": [response.chat_message.to_text()], "fresh": True})
    if response:
        yield response


async def _turn(pace: Pace, place: Place, agent: Any, go: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    async def once(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
        yield await go(*args, **kwargs)

    return [event async for event in _turn_stream(pace, place, agent, once, *args, **kwargs)][-1]


async def _terminate(pace: Pace, place: Place, manager: Any, go: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    if (ending := _ending(place)) is None:
        return await go(*args, **kw)
    if manager._termination_condition:
        await manager._termination_condition.reset()
    manager._current_turn = 0
    await manager._signal_termination(StopMessage(content=str(ending), source=manager._name))
    return True


def _parsed(tool: Any, arguments: Mapping[str, Any]) -> Any:
    """The arguments that the tool will get, or None if they do not fit its schema."""
    try:
        return dict(tool.args_type().model_validate(arguments)) if isinstance(tool, BaseTool) else arguments
    except ValueError:
        return None


def _tool_result(name: str, text: str, *, failed: bool) -> ToolResult:
    return ToolResult(name=name, result=[TextResultContent(content=text)], is_error=failed)


class _ToolCall(Step):
    """Its result is a list of events that ends in a `ToolResult`."""

    #: The arguments do not fit the tool's schema, so its body never begins.
    unfit = False

    def outcome(self, result: Any) -> Message:
        return {"result": _text_in(result[-1]), "failed": result[-1].is_error}

    async def settle(self, pace: Pace, status: str, **outcome: Any) -> None:
        # A workbench makes a result of what a tool raises, and an effect that raised may not have happened.
        if status == "ok" and outcome["failed"]:
            status = "not-run" if self.unfit else "error"
            call = {"kind": "call", "actor": self.place.actor, "name": self.name, "args": self._described.get("args")}
            outcome["step"] = {**call, **outcome}
        await super().settle(pace, status, **outcome)

    async def release(self, pace: Pace, result: Any) -> Any:
        text = _text_in(result[-1])
        cleared = await self.cleared(pace, text, text)
        return result if cleared == text else [_tool_result(self.name, cleared, failed=result[-1].is_error)]


def _text_in(result: ToolResult) -> str:
    return result.to_text(replace_image="[image]")


async def _call_tool_stream(
    pace: Pace, place: Place, bench: Any, go: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> AsyncGenerator[Any, None]:
    given = dict(zip(("name", "arguments"), args, strict=False), **kwargs)
    name, arguments = given["name"], given.get("arguments") or {}
    original = getattr(bench, "_override_name_to_original", {}).get(name, name)
    tool = next((tool for tool in getattr(bench, "_tools", ()) if getattr(tool, "name", None) == original), None)
    reply = f"{place.session.id} {place.doors[_DOOR].asked}"
    parsed = _parsed(tool, arguments)
    call = _ToolCall(place, "tool", name, arguments if parsed is None else parsed, owner=bench, reply=reply)
    call.unfit = parsed is None
    call.inner = call.inner.opened(_SPEAKER, tool)

    def split(whole: Any) -> list[Any]:
        return (
            [_tool_result(name, "\n\n".join([as_text(whole), *call.notes]), failed=False)] if call.repeated else whole
        )

    try:
        async with aclosing(call.stream(pace, lambda: go(*args, **kwargs), list, split)) as events:
            async for event in events:
                yield event
    except (Denied, Halted) as refusal:
        yield _tool_result(name, str(refusal), failed=True)


async def _call_tool(pace: Pace, place: Place, bench: Any, go: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    async def once(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
        yield await go(*args, **kwargs)

    return [event async for event in _call_tool_stream(pace, place, bench, once, *args, **kw)][-1]


def _direct(place: Place, tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Step | None:
    """A call that code makes, past any workbench. A handoff is no call: the turn that it leads to is judged."""
    speaker = place.doors.get(_SPEAKER)
    if speaker is tool or any(tool is handoff for handoff in getattr(speaker, "_handoff_tools", ())):
        return None
    parsed = dict(tool.args_type().model_validate(args[0] if args else kwargs["args"]))
    return Step(place, "tool", tool.name, parsed, owner=tool)


async def _run_json(pace: Pace, place: Place, tool: Any, go: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    step = _direct(place, tool, args, kw)
    return await (step.perform(pace, lambda: go(*args, **kw)) if step else go(*args, **kw))


def _run_json_stream(pace: Pace, place: Place, tool: Any, go: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    step = _direct(place, tool, args, kw)
    return step.stream(pace, lambda: go(*args, **kw), list, list) if step else go(*args, **kw)


class _Execution(Step):
    def outcome(self, result: CodeResult) -> Message:
        return {"result": result.output, "failed": result.exit_code != 0}


async def _execute(pace: Pace, place: Place, executor: Any, go: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    blocks = args[0] if args else kw["code_blocks"]
    code = {"code": "\n".join(block.code for block in blocks), "languages": [block.language for block in blocks]}
    step = _Execution(place, "tool", "execute_code", code, owner=executor)
    try:
        result = await step.perform(pace, lambda: go(*args, **kw))
    except Denied as denial:
        return CodeResult(exit_code=1, output=str(denial))
    return CodeResult(exit_code=0, output="\n\n".join([as_text(result), *step.notes])) if step.repeated else result


_ROLES = {"SystemMessage": "system", "UserMessage": "user", "AssistantMessage": "assistant"}


class _ModelCall(ModelStep):
    """Its result is a list of pieces that ends in a `CreateResult`."""

    def __init__(self, place: Place, client: Any, messages: Sequence[Any], options: dict[str, Any]) -> None:
        settings = {**getattr(client, "_create_args", {}), **options.get("extra_create_args", {})}
        place.doors[_DOOR].asked += 1
        super().__init__(
            place,
            client,
            str(settings.get("model") or getattr(client, "_model_name", None) or type(client).__name__),
            messages=messages,
            prompts=[[{"role": _ROLES.get(it.type, "tool"), "content": it.content} for it in messages]],
            tools=[getattr(tool, "schema", tool) for tool in options.get("tools", ())],
            provider=None,
            max_tokens=settings.get("max_completion_tokens") or settings.get("max_tokens"),
        )

    def outcome(self, result: Any) -> Message:
        last = result[-1] if result else None
        if not isinstance(last, CreateResult):
            return {"result": "".join(result)}
        usage = usage_of(last.usage.prompt_tokens, last.usage.completion_tokens)
        return {"result": rough_or_none(last.content), "usage": usage}

    async def release(self, pace: Pace, result: Any) -> Any:
        last: CreateResult = result[-1]
        parts = {"thought": last.thought, **({"content": last.content} if isinstance(last.content, str) else {})}
        text = "\n".join(part for part in parts.values() if part)
        masked = await self.answer(pace, text, text, parts)
        return result if masked == parts else [last.model_copy(update={**masked, "logprobs": None})]


def _create_stream(pace: Pace, place: Place, client: Any, go: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    # A cache passes its misses on to the client that it holds.
    if isinstance(getattr(client, "client", None), ChatCompletionClient):
        return go(*args, **kw)
    messages = args[0] if args else kw.pop("messages")
    call = _ModelCall(place, client, messages, kw)

    def ask() -> Any:
        return go([*messages, UserMessage(content=note, source="killcord")] if (note := call.note) else messages, **kw)

    return call.stream(pace, ask, list, list)


async def _create(pace: Pace, place: Place, client: Any, go: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
    async def once(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
        yield await go(*args, **kwargs)

    try:
        return [piece async for piece in _create_stream(pace, place, client, once, *args, **kw)][-1]
    except Denied as denial:
        # A team's selector makes its own calls, and the team would report this as a RuntimeError.
        if place.step is None:
            place.doors[_DOOR].blocked = denial
        raise


@functools.cache
def _patch() -> None:
    require("autogen-agentchat", BaseGroupChatManager, "_apply_termination_condition", "_signal_termination")
    turns: Any = {"on_messages": ("async call", _turn), "on_messages_stream": ("async stream", _turn_stream)}
    calls: Any = {"call_tool": ("async call", _call_tool), "call_tool_stream": ("async stream", _call_tool_stream)}
    models: Any = {"create": ("async call", _create), "create_stream": ("async stream", _create_stream)}
    patch_family(BaseChatAgent, _DOOR, turns)
    patch_family(Workbench, _DOOR, calls)
    patch_family(ChatCompletionClient, _DOOR, models)
    patch_family(BaseTool, _DOOR, {"run_json": ("async call", _run_json)})
    patch_family(BaseStreamTool, _DOOR, {"run_json_stream": ("async stream", _run_json_stream)})
    patch_family(CodeExecutor, _DOOR, {"execute_code_blocks": ("async call", _execute)})
    patch_family(BaseGroupChatManager, _DOOR, {"_apply_termination_condition": ("async call", _terminate)})


def _words(target: Any, task: Any) -> list[str]:
    """The task, where the user wrote it, and the agents' system messages."""
    messages = [] if task is None else task if isinstance(task, list) else [task]
    said = [it if isinstance(it, str) else it.to_text() for it in messages if getattr(it, "source", "user") == "user"]
    system = [message.content for message in getattr(target, "_system_messages", ())]
    return [*said, *system, *(text for member in getattr(target, "_participants", ()) for text in _words(member, None))]


class _Guarding:
    def __init__(self, target: Any, source: Source, thread: str | None, labels: Labels | None) -> None:
        self._target = target
        self._enter = functools.partial(enter, AWAITING, source, _DOOR, thread=thread, labels=labels)
        self._run, self._run_stream = target.run, target.run_stream

    async def _begin(self, task: object) -> Place:
        outer = await self._enter()
        place = Place(outer.session, doors={**outer.doors, _DOOR: _Chat(self._target), _SPEAKER: None})
        await place.session.offer(AWAITING, {"op": "hear", "texts": _words(self._target, task), "fresh": bool(task)})
        return place

    async def run(self, **options: Any) -> Any:
        # A team's `run` reads its own `run_stream`.
        if isinstance(self._target, BaseGroupChat):
            return await self._run(**options)
        place = await self._begin(options.get("task"))

        async def work() -> Any:
            result = await self._run(**options)
            if ending := _ending(place):
                raise ending
            return result

        return await call_within(AWAITING, place, work)

    async def run_stream(self, **options: Any) -> AsyncGenerator[Any, None]:
        place = await self._begin(options.get("task"))
        try:
            async with aclosing(stream_at(AWAITING, place, lambda: self._run_stream(**options))) as events:
                async for event in events:
                    if _ending(place) is None or not isinstance(event, StopMessage | TaskResult):
                        yield event
            if ending := _ending(place):
                raise ending
        except BaseException as error:
            blocked = place.doors[_DOOR].blocked if isinstance(error, Exception) else None
            await leave(AWAITING, place.session, blocked or error)
            if blocked and blocked is not error:
                raise blocked from None
            raise
        await leave(AWAITING, place.session, None)


def guard(
    team: G,
    *,
    policy: Policy | None = None,
    thread: str | None = None,
    labels: Labels | None = None,
    predicates: Mapping[str, Predicate] | None = None,
    ledger: Literal["memory"] | None = None,
) -> G:
    """Guards a team or a lone agent in place, and returns it. Each `run` or `run_stream` is a run.

    It raises `Halted` when the run is stopped. A refused tool call goes back to the model as that call's result.
    A team remembers its conversation, so without a `thread` it is one thread of its own for as long as it lives.
    """
    if not isinstance(team, BaseGroupChat | BaseChatAgent):
        raise TypeError("guard() takes an AgentChat team, such as a RoundRobinGroupChat, or an agent.")
    if "run_stream" in vars(team):
        raise ValueError("guard() was given a team that is guarded already.")
    if not getattr(team, "_embedded_runtime", True):
        raise ValueError("A team with a runtime of its own runs its agents outside the run. Leave out `runtime=`.")
    guarding = _Guarding(team, Source(policy, predicates, ledger), thread or f"autogen-{os.urandom(6).hex()}", labels)
    _patch()
    vars(team).update(run=guarding.run, run_stream=guarding.run_stream)
    return team
