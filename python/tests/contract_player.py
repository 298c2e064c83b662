"""Plays the runs of the doors' contract suite, one after another. The suite is the model and the tools."""

import asyncio
import gc

import provider_doors

import killcord
from killcord.adapter.contract import serve

# Importing the frameworks makes millions of objects that live for good, which the default would keep going over.
gc.set_threshold(200_000, 50, 50)


def plain(scene):
    with killcord.run(policy=scene.policy, thread="t1") as run:
        run.hear("Go.")
        call = scene.next(None)
        while call:
            guarded = killcord.tool(name=call["name"])(lambda **args: scene.perform(call["name"], args))  # noqa: B023
            try:
                text = guarded(**call["args"])
            except killcord.Denied as denial:
                text = str(denial)
            call = scene.next(text)


def langgraph(scene, awaited=False):
    from langchain.agents import create_agent
    from langchain_core.tools import StructuredTool
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    from killcord.langgraph import guard
    from scripted.langgraph import Model

    def tool(name):
        schema = {"type": "object", "properties": {}}
        return StructuredTool(
            name=name, description=name, args_schema=schema, func=lambda **args: scene.perform(name, args)
        )

    graph = create_agent(Model(script=scene.next), [tool(name) for name in scene.tools], checkpointer=InMemorySaver())
    agent = guard(graph, policy=scene.policy)
    config = {"configurable": {"thread_id": "t1"}, "recursion_limit": 200}

    def invoke(given):
        return asyncio.run(agent.ainvoke(given, config)) if awaited else agent.invoke(given, config)

    state = invoke({"messages": ["Go."]})
    while "__interrupt__" in state:
        scene.decided()
        state = invoke(Command(resume=True))


def any_arguments():
    from pydantic import ConfigDict, create_model

    return create_model("Arguments", __config__=ConfigDict(extra="allow"))


def crewai(scene):
    from crewai.tools.base_tool import Tool

    from killcord.crewai import guard
    from scripted.crewai import agent, crew

    def tool(name):
        return Tool(
            name=name, description=name, args_schema=any_arguments(), func=lambda **args: scene.perform(name, args)
        )

    guard(crew(agent(scene.next, map(tool, scene.tools))), policy=scene.policy, thread="t1").kickoff()


def autogen(scene):
    from autogen_agentchat.agents import AssistantAgent
    from autogen_agentchat.teams import RoundRobinGroupChat
    from autogen_core.tools import BaseTool

    from killcord.autogen import guard
    from scripted.autogen import Model

    class Tool(BaseTool):
        async def run(self, args, cancellation_token):
            return scene.perform(self.name, args.model_dump())

    tools = [Tool(any_arguments(), str, name, name) for name in scene.tools]
    clerk = AssistantAgent("clerk", Model(scene.next), tools=tools, max_tool_iterations=100)
    team = guard(RoundRobinGroupChat([clerk], max_turns=1), policy=scene.policy, thread="t1")
    asyncio.run(team.run(task="Go."))


DOORS = {
    "plain": plain,
    "langgraph": langgraph,
    "langgraph-async": lambda scene: langgraph(scene, awaited=True),
    "crewai": crewai,
    "autogen": autogen,
    **{f"{door} on a provider": getattr(provider_doors, door) for door in ("langgraph", "crewai", "autogen")},
}

serve(lambda scene: DOORS[scene.variant](scene))
