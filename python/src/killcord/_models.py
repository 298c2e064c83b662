"""A model call, whichever framework makes it."""

import asyncio
import contextlib
import functools
import http.client
import importlib
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, cast
from urllib.parse import urlsplit

from ._context import CURRENT, RunContext
from ._errors import Refusal
from ._io_mode import IOMode
from ._json_values import to_lossy_json_or_none
from ._once import once
from ._output_limit import OutputLimit
from ._policy_source import digest_of
from ._step import Step
from ._wire.connection import Message

VOUCHER_HEADER = "x-killcord-ticket"


def usage_of(
    read: object,
    written: object,
    cache_read: object = None,
    cache_write: object = None,
    long_cache_write: object = None,
    *,
    total: object = None,
    reasoning: object = None,
) -> Message | None:
    """None unless something was reported. Some providers count reasoning beside the output, or only in the total."""

    def count(value: object) -> int:
        return int(value) if isinstance(value, int | float) and 0 < value < 1e15 else 0

    beside = count(reasoning) if count(reasoning) > count(written) else 0
    usage = {"inputTokens": count(read), "outputTokens": max(count(written) + beside, count(total) - count(read))}
    cached = {
        "cacheReadTokens": count(cache_read) or None,
        "cacheWriteTokens": count(cache_write) or None,
        "longCacheWriteTokens": count(long_cache_write) or None,
    }
    return {**usage, **cached} if any(usage.values()) else None


def without_attachments(content: Any) -> Any:
    """An attachment is estimated by its kind, so its bytes need not be sent."""
    if not isinstance(content, list):
        return content
    kinds = ("image", "audio", "video", "file", "document")
    return [
        {key: block[key] for key in ("type", "file_id") if key in block}
        if isinstance(block, Mapping) and any(kind in str(block.get("type")) for kind in kinds)
        else block
        for block in content
    ]


#: Patches for libraries that the app may have imported since its last model call.
BEFORE_MODEL_CALL: list[Callable[[], None]] = []


class ModelStep(Step):
    """killcord makes the estimate from `prompts`. Each is text, or a list of messages with a `role` and a `content`."""

    #: Whether the door will add the nudges and warnings to its prompt.
    reads_notes = True

    def __init__(
        self,
        context: RunContext,
        model: object,
        name: str,
        *,
        messages: object,
        prompts: list[Any],
        tools: object,
        provider: object,
        limit: OutputLimit | None,
    ) -> None:
        """Without a `limit`, the model writes nothing."""
        self._limit = limit
        #: Each gives a reply of the provider's to this call, by which killcord charges it.
        self.replies: list[Callable[[], Message]] = []
        self.settled = False
        #: How many requests its client gave up on. The provider may bill them all the same.
        self.dropped = 0
        #: A reply began, and broke off.
        self.broke_off = False
        #: Counts its admissions. A retry of a request that was dropped has one of its own.
        self.attempt = 1
        #: Why a retry did not go out. The app gets this in place of the SDK's error.
        self.refusal: Refusal | None = None
        self._retrying = asyncio.Lock()
        self._prompts = to_lossy_json_or_none(prompts) or [""]
        use = {
            "prompts": self._prompts,
            "tools": to_lossy_json_or_none(tools),
            "provider": provider if isinstance(provider, str) else None,
            "maxTokens": limit.asked if limit else 0,
            "leastTokens": limit and limit.least,
        }
        super().__init__(context, "model", name, {"messages": messages}, owner=model, label=name, model=use)
        vouch_for_requests()
        for prepare in BEFORE_MODEL_CALL:
            prepare()

    async def _admit(self, io: IOMode) -> None:
        self._described["model"]["notes"] = self.session.take_notes() if self.reads_notes else None
        await super()._admit(io)

    async def clear_request(self, io: IOMode) -> Refusal | None:
        """Why its next request must not go out, if so. After a dropped one, the gate is asked again."""
        async with self._retrying if io.is_async else contextlib.nullcontext():
            try:
                self.session.check()
                unadmitted = self.attempt > 1 and self.ticket is None
                if (self.dropped or self.broke_off or unadmitted) and not self.refusal:
                    await self._admit_retry(io)
            except Refusal as refusal:
                self.refusal = refusal
        return self.refusal

    async def _admit_retry(self, io: IOMode) -> None:
        """Charges the attempts so far, and takes a new ticket, as the gateway does for each request."""
        billed = self._billed()
        self.replies, self.dropped, self.broke_off = [], 0, False
        self._described["attempt"] = self.attempt = self.attempt + 1
        await super().settle(io, "unknown", **billed)
        # The prompt is made, and a framework cannot be interrupted from inside its client, so a review is waited for.
        context, self.ticket, self.reads_notes = self.context, None, False
        self.context = context._replace(recorder=None)
        try:
            await self._admit(io)
        finally:
            self.context = context

    async def _fail(self, io: IOMode, error: BaseException, status: str | None = None) -> str:
        status = await super()._fail(io, error, status)
        if self.refusal and isinstance(error, Exception):
            raise self.refusal from None
        return status

    async def settle(self, io: IOMode, status: str, **outcome: Any) -> None:
        self.settled = True
        if status == "error" and (self.dropped or self.broke_off):
            status = "unknown"
        await super().settle(io, status, **outcome, **self._billed())

    def _billed(self) -> Message:
        return {"replies": [reply() for reply in self.replies], "dropped": min(self.dropped, 100)}

    def lowered(self) -> dict[str, Any]:
        """The settings to replace for this call, if the budgets have less left than it could write."""
        tokens = self.admission.get("outputLimit")
        return self._limit.changes(tokens) if self._limit and tokens else {}

    def on_copy(self, model: Any, changes: dict[str, Any], call_original: Any) -> Callable[..., Any]:
        """`call_original`, as a method of a copy of `model` with those changes. The model itself is shared."""
        if not changes:
            return cast(Callable[..., Any], call_original)
        copy = model.model_copy(update=changes)
        # The copy's own methods are part of this call too.
        self.inner = self.inner._replace(inside=copy)
        CURRENT.set(self.inner)
        return functools.partial(call_original.func, copy)

    def noted(self, prompt: Any, user_message: Callable[[str], Any], index: int = 0) -> Any:
        """The call's prompt with that index, and in it each nudge and warning where the model first read it."""
        placed = self.admission["placed"][index] if self.admission.get("placed") else []
        if isinstance(prompt, str):
            return "\n\n".join([prompt, *(note["text"] for note in placed)])
        for note in placed:
            prompt = [*prompt[: note["at"] + 1], user_message(note["text"]), *prompt[note["at"] + 1 :]]
        return prompt

    def key(self) -> str:
        return digest_of([self.name, _without_ids(self._prompts)])

    async def answer(self, io: IOMode, result: object, text: str, parts: Any = None) -> Any:
        """Has an answer's text released. A reply with no text, only tool calls, is no answer."""
        if not text.strip():
            return text if parts is None else parts
        self._described["args"] = {"messages": [message for prompt in self._prompts for message in _listed(prompt)]}
        return await self.check_result(io, result, text, parts)


def _listed(prompt: Any) -> list[Any]:
    return prompt if isinstance(prompt, list) else [prompt]


def _without_ids(prompts: list[Any]) -> list[Any]:
    """A message that a node makes anew gets a new id."""
    return [[{**it, "id": None} if isinstance(it, dict) else it for it in _listed(prompt)] for prompt in prompts]


def _voucher_for(host: object, port: object) -> str | None:
    """That of the model call under way, if this request goes to the gateway, by its address or its proxy."""
    context = CURRENT.get()
    voucher: str | None = context.step.admission.get("voucher") if context and context.step else None
    gateway = urlsplit(os.environ.get("KILLCORD_GATEWAY", ""))
    proxied = os.environ.get("KILLCORD_PROXY_HOSTS")
    direct = (host, port) == (gateway.hostname, gateway.port)
    return voucher if voucher and (direct or (proxied and re.match(proxied, f"{host}:{port or 443}"))) else None


def vouch_in_httpx(_client: object, request: Any, *_: Any, **__: Any) -> None:
    if voucher := _voucher_for(request.url.host, request.url.port):
        request.headers[VOUCHER_HEADER] = voucher


def _vouch_in_aiohttp(request: Any, *_: Any, **__: Any) -> None:
    vouch_in_httpx(None, request)


def _vouch_in_http_client(connection: http.client.HTTPConnection, *_: Any, **__: Any) -> None:
    tunnel = getattr(connection, "_tunnel_host", None), getattr(connection, "_tunnel_port", None)
    if voucher := _voucher_for(*(tunnel if tunnel[0] else (connection.host, connection.port))):
        connection.putheader(VOUCHER_HEADER, voucher)


#: Where each library sends a request's headers. `urllib`, `urllib3` and `requests` all come to `http.client`.
_SENDERS: list[tuple[str, str, str, Callable[..., None]]] = [
    *((name, client, "send", vouch_in_httpx) for name in ("httpx", "httpx2") for client in ("Client", "AsyncClient")),
    ("aiohttp", "ClientRequest", "send", _vouch_in_aiohttp),
    ("http.client", "HTTPConnection", "endheaders", _vouch_in_http_client),
]


def _with_voucher(send: Callable[..., Any], vouch: Callable[..., None]) -> Callable[..., Any]:
    @functools.wraps(send)
    def send_vouched(*args: Any, **kwargs: Any) -> Any:
        vouch(*args, **kwargs)
        return send(*args, **kwargs)

    return send_vouched


@once
def vouch_for_requests() -> None:
    """Under `killcord run`, tells the gateway which admitted call a request is, so that it is charged once."""
    for library, name, method, vouch in _SENDERS if os.environ.get("KILLCORD_GATEWAY") else ():
        with contextlib.suppress(ImportError, AttributeError):
            owner = getattr(importlib.import_module(library), name)
            setattr(owner, method, _with_voucher(getattr(owner, method), vouch))
