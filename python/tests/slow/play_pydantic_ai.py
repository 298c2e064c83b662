"""Plays the contract suite on Pydantic AI."""

import asyncio

from provider_doors import MODEL, embed, limit, look
from pydantic_ai import Agent, Tool, UsageLimits, messages
from pydantic_ai.models.openai import OpenAIChatModel

from killcord.adapter.contract import serve
from killcord.pydantic_ai import guard
from scripted.pydantic_ai import model


def message(given):
    role, content, call = given["role"], given["content"], given.get("call")
    if role == "assistant":
        part = messages.ToolCallPart(call["name"], call["args"], call["id"]) if call else messages.TextPart(content)
        return messages.ModelResponse([part])
    if role == "tool":
        return messages.ModelRequest([messages.ToolReturnPart("lookup", content, given["answers"])])
    return messages.ModelRequest([(messages.UserPromptPart if role == "user" else messages.SystemPromptPart)(content)])


async def play(scene):
    def tool(name):
        async def perform(**args):
            return scene.perform(name, args)

        return Tool.from_schema(perform, name, name, {"type": "object", "properties": {}})

    if scene.variant == "provider":
        agent = Agent(OpenAIChatModel(MODEL), tools=[look, embed], model_settings=limit(scene))
    else:
        agent = Agent(model(scene.next), tools=[tool(name) for name in scene.tools])
    guard(agent, policy=scene.policy, thread="t1")
    *history, last = scene.history or [{"content": "Go."}]
    options = {"message_history": [*map(message, history)], "usage_limits": UsageLimits(request_limit=200)}
    if scene.stream:
        async with agent.run_stream(last["content"], **options) as result:
            await result.get_output()
    else:
        await agent.run(last["content"], **options)


serve(lambda scene: asyncio.run(play(scene)))
