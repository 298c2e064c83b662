import inspect
import json
import uuid

import agents
from openai.types import responses

from . import calls_in


def output_of(reply):
    if isinstance(reply, str):
        text = responses.ResponseOutputText(type="output_text", text=reply, annotations=[])
        fields = {"id": uuid.uuid4().hex, "role": "assistant", "status": "completed", "content": [text]}
        return [responses.ResponseOutputMessage(type="message", **fields)]
    return [
        responses.ResponseFunctionToolCall(
            type="function_call", call_id=uuid.uuid4().hex, name=it["name"], arguments=json.dumps(it["args"])
        )
        for it in calls_in(reply)
    ] or [reply]


class Model(agents.Model):
    model = "gpt-4o"

    def __init__(self, script):
        self._script = script
        self.tools = []

    async def _reply(self, input, tools):
        self.tools = [tool.name for tool in tools]
        read = []
        for item in reversed([{"content": input}] if isinstance(input, str) else input):
            if item.get("role") == "assistant" or item.get("type", "").endswith("_call"):
                break
            read.insert(0, str(item.get("output", item.get("content"))))
        reply = self._script("\n".join(read))
        return (await reply if inspect.isawaitable(reply) else reply) or "Done."

    async def get_response(self, system_instructions, input, model_settings, tools, *_, **__):
        usage = agents.Usage(requests=1, input_tokens=100, output_tokens=20, total_tokens=120)
        return agents.ModelResponse(output=output_of(await self._reply(input, tools)), usage=usage, response_id=None)

    async def stream_response(self, system_instructions, input, model_settings, tools, *_, **__):
        reply = await self._reply(input, tools)
        place = {"item_id": "m", "output_index": 0, "content_index": 0, "sequence_number": 0, "logprobs": []}
        if inspect.isasyncgen(reply):
            async for text in reply:
                yield responses.ResponseTextDeltaEvent(type="response.output_text.delta", delta=text, **place)
        elif isinstance(reply, str):
            yield responses.ResponseTextDeltaEvent(type="response.output_text.delta", delta=reply, **place)
        response = responses.Response.model_construct(id="r", output=output_of(reply), usage=None)
        yield responses.ResponseCompletedEvent(type="response.completed", response=response, sequence_number=1)
