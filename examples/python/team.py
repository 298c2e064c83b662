import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient

from killcord.autogen import guard


async def issue_refund(order: str, cents: int) -> str:
    """Refunds an order."""
    print(f"Refunding {cents} on {order}.")
    return "Refunded."


async def main() -> None:
    model = OpenAIChatCompletionClient(model="gpt-4o-mini")
    clerk = AssistantAgent("clerk", model, tools=[issue_refund])
    writer = AssistantAgent("writer", model, system_message="Tell the customer what was done.")
    team = guard(RoundRobinGroupChat([clerk, writer], max_turns=2))
    result = await team.run(task="Refund $300 on A-1 and $12,000 on A-2.")
    print(result.messages[-1].to_text())
    await model.close()


asyncio.run(main())
