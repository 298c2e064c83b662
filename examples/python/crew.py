from crewai import Agent, Crew, Task
from crewai.tools import tool

from killcord.crewai import guard


@tool
def issue_refund(order: str, cents: int) -> str:
    """Refunds an order."""
    print(f"Refunding {cents} on {order}.")
    return "Refunded."


clerk = Agent(role="clerk", goal="Settle refunds.", backstory="Careful.", llm="gpt-4o-mini", tools=[issue_refund])
task = Task(description="{request}", expected_output="What was done.", agent=clerk)
crew = guard(Crew(agents=[clerk], tasks=[task]))
print(crew.kickoff({"request": "Refund $300 on A-1 and $12,000 on A-2."}))
