from langchain.agents import create_agent

from killcord.langgraph import guard


def issue_refund(order: str, cents: int) -> str:
    """Refunds an order."""
    print(f"Refunding {cents} on {order}.")
    return "Refunded."


agent = guard(create_agent("openai:gpt-4o-mini", [issue_refund]))
state = agent.invoke({"messages": ["Refund $300 on A-1 and $12,000 on A-2."]})
print(state["messages"][-1].text)
