from agents import Agent, Runner, function_tool

from killcord.openai_agents import guard


@function_tool
def issue_refund(order: str, cents: int) -> str:
    """Refunds an order."""
    print(f"Refunding {cents} on {order}.")
    return "Refunded."


runner = guard(Runner)
agent = Agent("clerk", model="gpt-4o-mini", tools=[issue_refund])
print(runner.run_sync(agent, "Refund $300 on A-1 and $12,000 on A-2.").final_output)
