import inspect
import json

from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from . import calls_in


def text_of(part):
    read = getattr(part, "model_response_str", None) or getattr(part, "model_response", None)
    return read() if read else str(part.content)


def model(script):
    async def reply_to(messages):
        since = next((at for at in range(len(messages), 0, -1) if messages[at - 1].kind == "response"), 0)
        reply = script("\n".join(text_of(part) for message in messages[since:] for part in message.parts))
        return (await reply if inspect.isawaitable(reply) else reply) or "Done."

    async def respond(messages, _info):
        reply = await reply_to(messages)
        return ModelResponse([ToolCallPart(it["name"], it["args"]) for it in calls_in(reply)] or [TextPart(reply)])

    async def stream(messages, _info):
        reply = await reply_to(messages)
        if inspect.isasyncgen(reply):
            async for text in reply:
                yield text
        else:
            calls = [DeltaToolCall(it["name"], json.dumps(it["args"])) for it in calls_in(reply)]
            yield dict(enumerate(calls)) or reply

    return FunctionModel(respond, stream_function=stream, model_name="gpt-4o", settings={"max_tokens": 50})
