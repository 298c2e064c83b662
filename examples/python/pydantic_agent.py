from pydantic_ai import Agent

from killcord.pydantic_ai import guard


def issue_refund(order: str, cents: int) -> str:
    """Refunds an order."""
    print(f"Refunding {cents} on {order}.")
    return "Refunded."


agent = guard(Agent("openai:gpt-4o-mini", tools=[issue_refund]))
print(agent.run_sync("Refund $300 on A-1 and $12,000 on A-2.").output)
