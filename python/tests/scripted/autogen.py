import inspect
import json
import uuid

from autogen_core import FunctionCall
from autogen_core.models import ChatCompletionClient, CreateResult, RequestUsage

from . import calls_in

USAGE = RequestUsage(prompt_tokens=100, completion_tokens=20)


class Model(ChatCompletionClient):
    def __init__(self, script) -> None:
        self._script = script
        self._create_args = {"model": "gpt-4o", "max_tokens": 50}

    async def create(self, messages, **_):
        content = messages[-1].content
        reply = self._script(content if isinstance(content, str) else "\n".join(it.content for it in content))
        reply = await reply if inspect.isawaitable(reply) else reply
        calls = [FunctionCall(uuid.uuid4().hex, json.dumps(call["args"]), call["name"]) for call in calls_in(reply)]
        return CreateResult(finish_reason="stop", content=calls or reply or "Done.", usage=USAGE, cached=False)

    async def create_stream(self, messages, **options):
        result = await self.create(messages, **options)
        if isinstance(result.content, str):
            yield result.content
        yield result

    async def close(self) -> None:
        pass

    def actual_usage(self):
        return USAGE

    total_usage = actual_usage

    def count_tokens(self, messages, **_):
        return 0

    remaining_tokens = count_tokens

    @property
    def model_info(self):
        abilities = {"vision": False, "function_calling": True, "json_output": False, "structured_output": False}
        return {**abilities, "family": "unknown"}

    capabilities = model_info
