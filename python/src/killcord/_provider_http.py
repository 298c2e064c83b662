"""Wraps httpx, to read what providers say of a call's cost, and to count a guarded run's direct calls.

A direct call is a request to a model API that does not pass a framework's model class, such as one for embeddings.
"""

import asyncio
import codecs
import contextlib
import functools
import importlib
import json
import os
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

from ._context import RunContext, live_context
from ._errors import Denied, Halted
from ._io_mode import ASYNC, BLOCKING, IOMode, run_blocking
from ._models import BEFORE_MODEL_CALL, ModelStep, vouch_in_httpx
from ._once import once
from ._output_limit import OutputLimit
from ._wire.connection import Message

_EMBEDS = re.compile(r"(/embeddings|:(batchE|e)mbedContents?)$")
_WRITES = re.compile(r"(/(chat/completions|responses(/compact)?|messages)|[gG]enerateContent|[rR]awPredict)$")
#: An event with a usage, or one that says that the usage after it is the last.
_HAS_USAGE = re.compile(r'"usage(Metadata)?": ?\{|"finish_reason": ?"')
#: In characters. Of a longer reply or event, the framework's own report is charged.
_LONGEST_PART = 64 * 2**20
#: A stream may have a running total in every event. The first and the latest are enough.
_MOST_PARTS = 50
#: A longer text says nothing of the cost, so it is not sent to killcord.
_LONGEST_TEXT = 4000
#: On the gateway's error for a request that the provider received and did not answer.
_DROPPED_HEADER = "x-killcord-dropped"

#: A direct call or a retry is being decided. A request that a predicate makes meanwhile must not be another.
_DECIDING: ContextVar[bool] = ContextVar("killcord deciding", default=False)


@contextlib.contextmanager
def _deciding() -> Iterator[None]:
    token = _DECIDING.set(True)
    try:
        yield
    finally:
        _DECIDING.reset(token)


def _parsed(text: str | bytes, hook: Callable[[Message], Message] | None = None) -> Message | None:
    with contextlib.suppress(ValueError, RecursionError):
        value = json.loads(text, object_hook=hook, parse_constant=lambda _: None)
        return value if isinstance(value, dict) else None
    return None


def _without_bulk(fields: Message) -> Message:
    kept = {key: value for key, value in fields.items() if key not in ("embedding", "values", "logprobs")}
    return {key: value[:_LONGEST_TEXT] if isinstance(value, str) else value for key, value in kept.items()}


class _UsageCollector:
    """Keeps the parts of a reply that tell its usage, as they pass to the client."""

    def __init__(self, response: Any, path: str) -> None:
        self._path = path
        self._streamed = "event-stream" in response.headers.get("content-type", "")
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._events: list[str] = []
        self._rest = ""

    def add(self, chunk: bytes) -> None:
        if len(self._rest) > _LONGEST_PART:
            return
        self._rest += (text := self._decoder.decode(chunk))
        if self._streamed and "\n" in text:
            *lines, self._rest = self._rest.split("\n")
            self._events += filter(_HAS_USAGE.search, lines)
            del self._events[1:-_MOST_PARTS]

    def reply(self) -> Message:
        parts = (_parsed(text.removeprefix("data:"), _without_bulk) for text in [*self._events, self._rest])
        return {"path": self._path, "streamed": self._streamed, "parts": [part for part in parts if part]}


async def _tap(
    io: IOMode, step: ModelStep, response: Any, path: str, ended: Callable[[bool], Awaitable[None]] | None = None
) -> None:
    """Has `step` charged by the response. `ended` is told whether all of the body was read."""
    collector = _UsageCollector(response, path)
    step.replies.append(collector.reply)
    if hasattr(response, "_content"):
        collector.add(response.content)
        return await ended(True) if ended else None

    @contextlib.contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except (Exception, asyncio.CancelledError):
            step.broke_off |= collector.reply in step.replies
            raise

    # Every other way to read a response comes to these two.
    def iter_bytes(*args: Any, read: Any = response.iter_bytes, **kwargs: Any) -> Iterator[bytes]:
        del response.iter_bytes
        whole = False
        try:
            with reading():
                for chunk in read(*args, **kwargs):
                    collector.add(chunk)
                    yield chunk
            whole = True
        finally:
            if ended:
                run_blocking(ended(whole))  # type: ignore[arg-type]

    async def aiter_bytes(*args: Any, read: Any = response.aiter_bytes, **kwargs: Any) -> AsyncIterator[bytes]:
        del response.aiter_bytes
        whole = False
        try:
            with reading():
                async for chunk in read(*args, **kwargs):
                    collector.add(chunk)
                    yield chunk
            whole = True
        finally:
            if ended:
                await ended(whole)

    vars(response).update({"aiter_bytes": aiter_bytes} if io.is_async else {"iter_bytes": iter_bytes})


async def _attempt(io: IOMode, library: Any, step: ModelStep, request: Any, send: Callable[[Any], Any]) -> Any:
    """Sends one of the step's requests, and counts it if the client gives up on it."""
    extensions, attempt = request.extensions, step.attempt
    sent = lost = False

    async def trace(event: str, details: object) -> None:
        nonlocal sent
        sent = sent or event.endswith(".send_request_body.complete")
        if "trace" in extensions:
            await extensions["trace"](event, details)

    if io.is_async:
        request.extensions = {**extensions, "trace": trace}
    try:
        response = await io.call(send, request)
        lost = _DROPPED_HEADER in response.headers
        return response
    except BaseException as error:
        lost = isinstance(error, (library.ReadTimeout, library.ReadError, library.RemoteProtocolError))
        # A connection that was opened under an earlier `asyncio.run` can still send a request, but not read its reply.
        lost |= isinstance(error, asyncio.CancelledError) or (sent and isinstance(error, RuntimeError))
        raise
    finally:
        # One charge covers all the requests of a batch.
        if lost and attempt == step.attempt:
            step.dropped = 1
        request.extensions = extensions


def _model_in(path: str, body: Message) -> object:
    """An app's own API may have the same path, so the body must be a model API's too."""
    if in_path := re.search(r"/models/([^/]+):\w+$", path):
        return in_path[1]
    if path.endswith(("/messages", "/completions")):
        messages = body.get("messages")
        asks = isinstance(messages, list) and any(isinstance(it, dict) and it.get("role") for it in messages)
    else:
        asks = bool(body.get("input") or body.get("previous_response_id"))
    return asks and body.get("model")


async def _admit_direct(io: IOMode, context: RunContext, request: Any, body: Message) -> ModelStep | None:
    name = _model_in(request.url.path, body)
    if not name or not isinstance(name, str):
        return None
    if await context.session.try_request(io, {"op": "counts", "name": name, "host": request.url.host}) is False:
        return None
    limit = None if _EMBEDS.search(request.url.path) else OutputLimit(name, body)
    direct = context._replace(recorder=None)
    step = ModelStep(direct, None, name, messages=None, prompts=[[body]], tools=None, provider=None, limit=limit)
    step.reads_notes = False
    await step.begin(io)
    # A response that is dropped is settled by the garbage collector, which must not wait.
    step.admission["unawaited"] = True
    return step


def _refused(library: Any, request: Any, refusal: Exception) -> Any:
    """SDKs take an exception for a fault of the network, and try again."""
    error = {"error": {"type": "killcord", "message": str(refusal)}}
    return library.Response(402, json=error, headers={"x-should-retry": "false"}, request=request)


def _with_body(library: Any, request: Any, body: Message) -> Any:
    headers = [pair for pair in request.headers.multi_items() if pair[0] != "content-length"]
    return library.Request(request.method, request.url, headers=headers, json=body, extensions=request.extensions)


def _retry_body(step: ModelStep, path: str, text: object) -> Message | None:
    """A retry's body with a lower limit on its output, if its ticket has less room than the body asks for."""
    tokens = step.attempt > 1 and step.admission.get("outputLimit")
    if not tokens or not isinstance(text, str | bytes) or not (body := _parsed(text)):
        return None
    if path.endswith("enerateContent"):
        config = body.get("generationConfig") or {}
        changes = {
            "generationConfig": {**config, "maxOutputTokens": min(tokens, config.get("maxOutputTokens") or tokens)}
        }
    else:
        changes = OutputLimit.of_request(step.name, path, body).changes(tokens)
    return {**body, **changes}


def _step_sending(context: RunContext | None, path: str) -> ModelStep | None:
    """The framework's model call that a request to `path` belongs to."""
    step = context.step if context and _WRITES.search(path) and not _DECIDING.get() else None
    return step if isinstance(step, ModelStep) and not step.settled else None


async def _direct(io: IOMode, library: Any, context: RunContext, request: Any, send: Callable[[Any], Any]) -> Any:
    body = _parsed(getattr(request, "_content", b"")) or {}
    try:
        with _deciding():
            step = await _admit_direct(io, context, request, body)
    except (Denied, Halted) as refusal:
        return _refused(library, request, refusal)
    if step is None:
        return await io.call(send, request)
    if changes := step.lowered():
        request = _with_body(library, request, {**body, **changes})
    try:
        response = await _attempt(io, library, step, request, send)
    except BaseException as failure:
        await step._fail(io, failure)
        raise
    if response.is_success:
        await _tap(io, step, response, request.url.path, lambda whole: step.settle(io, "ok" if whole else "unknown"))
    else:
        await step.settle(io, "error")
    return response


async def _send(io: IOMode, library: Any, context: RunContext, request: Any, send: Callable[[Any], Any]) -> Any:
    path = request.url.path
    if step := _step_sending(context, path):
        with _deciding():
            refusal = await step.clear_request(io)
        if refusal:
            return _refused(library, request, refusal)
        if step.attempt > 1:
            vouch_in_httpx(None, request)
        if body := _retry_body(step, path, getattr(request, "_content", None)):
            request = _with_body(library, request, body)
        response = await _attempt(io, library, step, request, send)
        if response.is_success:
            await _tap(io, step, response, path)
        return response
    # The app meters a call in `Run.model` itself. Under a supervisor, its gateway counts the direct calls.
    metered = context.step and context.step.scope == "model" and not isinstance(context.step, ModelStep)
    if metered or _DECIDING.get() or os.environ.get("KILLCORD_GATEWAY"):
        return await io.call(send, request)
    return await _direct(io, library, context, request, send)


def _patch(library: Any, client: Any, io: IOMode) -> None:
    original = client.send

    @functools.wraps(original)
    def send(self: Any, request: Any, **options: Any) -> Any:
        context = live_context()
        path = request.url.path if context and context.doors and request.method == "POST" else ""
        if not context or not (_WRITES.search(path) or _EMBEDS.search(path)):
            return original(self, request, **options)
        sending = _send(io, library, context, request, lambda given: original(self, given, **options))
        return sending if io.is_async else run_blocking(sending)

    @functools.wraps(original)
    async def send_async(self: Any, request: Any, **options: Any) -> Any:
        return await send(self, request, **options)

    client.send = send_async if io.is_async else send


@once
def _patch_aiohttp() -> None:
    """Google's SDK sends its async requests through aiohttp if that is installed. Its own count is charged."""
    library = importlib.import_module("aiohttp")
    original = library.ClientSession._request
    cut_off = (library.ClientConnectionError, asyncio.TimeoutError, asyncio.CancelledError)
    unconnected = (library.ClientConnectorError, getattr(library, "ConnectionTimeoutError", ()))

    @functools.wraps(original)
    async def request(self: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        context = live_context()
        path = urlsplit(str(str_or_url)).path if context and method.upper() == "POST" else ""
        if not (step := _step_sending(context, path)):
            return await original(self, method, str_or_url, **options)
        with _deciding():
            if refusal := await step.clear_request(ASYNC):
                raise refusal
        if body := _retry_body(step, path, options.get("data")):
            options["data"] = json.dumps(body)
        attempt, lost = step.attempt, False
        try:
            response = await original(self, method, str_or_url, **options)
            lost = _DROPPED_HEADER in response.headers
            return response
        except cut_off as error:
            lost = not isinstance(error, unconnected)
            raise
        finally:
            if lost and attempt == step.attempt:
                step.dropped = 1

    library.ClientSession._request = request


@once
def patch_httpx() -> None:
    # aiohttp is slow to import, so it is patched only in an app that has loaded it.
    BEFORE_MODEL_CALL.append(lambda: _patch_aiohttp() if "aiohttp" in sys.modules else None)
    for name in ("httpx", "httpx2"):
        with contextlib.suppress(ImportError):
            library = importlib.import_module(name)
            _patch(library, library.Client, BLOCKING)
            _patch(library, library.AsyncClient, ASYNC)
