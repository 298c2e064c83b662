"""The runs of the contract for model calls, in which each framework has its own client of OpenAI."""

import asyncio
import json

MODEL = "gpt-4o"


def look(at: str) -> str:
    """Looks at a thing."""
    return json.dumps({"seen": at})


def embed(at: str) -> str:
    """Embeds a word."""
    from openai import OpenAI

    OpenAI().embeddings.create(model="text-embedding-3-small", input=at, encoding_format="float")
    return look(at)


def limit(scene):
    return {"max_tokens": scene.max_tokens} if scene.max_tokens else {}


def langgraph(scene):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    from killcord.langgraph import guard

    model = ChatOpenAI(model=MODEL, streaming=scene.stream, **limit(scene))
    agent = guard(create_agent(model, [look, embed]), policy=scene.policy)
    agent.invoke({"messages": ["Go."]}, {"recursion_limit": 200})


def crewai(scene):
    from crewai import LLM, Agent, Crew, Task
    from crewai.tools import tool

    from killcord.crewai import guard

    llm = LLM(model=MODEL, stream=scene.stream, **limit(scene))
    agent = Agent(role="Clerk", goal="Look.", backstory="A clerk.", llm=llm, tools=[tool(look), tool(embed)])
    crew = Crew(agents=[agent], tasks=[Task(description="Go.", expected_output="A word.", agent=agent)])
    guard(crew, policy=scene.policy).kickoff()


def autogen(scene):
    from autogen_agentchat.agents import AssistantAgent
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    from killcord.autogen import guard

    stream = scene.stream
    client = OpenAIChatCompletionClient(model=MODEL, **limit(scene))
    clerk = AssistantAgent("clerk", client, tools=[look, embed], max_tool_iterations=100, model_client_stream=stream)
    asyncio.run(guard(clerk, policy=scene.policy).run(task="Go."))
