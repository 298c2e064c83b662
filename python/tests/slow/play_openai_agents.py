"""Plays the contract suite on the OpenAI Agents SDK."""

import asyncio
import json

from agents import Agent, FunctionTool, ModelSettings, OpenAIChatCompletionsModel, Runner, function_tool
from openai import AsyncOpenAI
from provider_doors import MODEL, embed, limit, look

from killcord.adapter.contract import serve
from killcord.openai_agents import guard
from scripted.openai_agents import Model


def item(given):
    if call := given.get("call"):
        arguments = json.dumps(call["args"])
        return {"type": "function_call", "call_id": call["id"], "name": call["name"], "arguments": arguments}
    if given["role"] == "tool":
        return {"type": "function_call_output", "call_id": given["answers"], "output": given["content"]}
    return given


async def play(scene):
    def tool(name):
        async def perform(_context, arguments):
            return scene.perform(name, json.loads(arguments))

        return FunctionTool(name, name, {"type": "object", "properties": {}}, perform, strict_json_schema=False)

    if scene.variant == "provider":
        model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI())
        tools = [function_tool(look), function_tool(embed)]
        agent = Agent("clerk", model=model, tools=tools, model_settings=ModelSettings(**limit(scene)))
    else:
        agent = Agent("clerk", model=Model(scene.next), tools=[tool(name) for name in scene.tools])
    runner = guard(Runner, policy=scene.policy, thread="t1")
    given = [*map(item, scene.history)] or "Go."
    if scene.stream:
        async for _ in runner.run_streamed(agent, given, max_turns=200).stream_events():
            pass
    else:
        await runner.run(agent, given, max_turns=200)


serve(lambda scene: asyncio.run(play(scene)))
