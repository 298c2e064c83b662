"""Prints the microseconds that single calls take, bare and guarded, as JSON. The contenders take turns."""

import asyncio
import json
import time

import killcord

POLICY = {
    "agent": "support",
    "rules": [{"allow": "issue_refund", "when": "args.cents > 0 && args.cents <= 50000"}],
    "budgets": [{"tools": "issue_refund", "sum": "args.cents", "limit": 10**12, "per": "agent"}],
}
ROUNDS, BATCH = 16, 200


def issue_refund(order: str, cents: int) -> str:
    return f"Refunded {cents} on {order}."


async def issue_refund_async(order: str, cents: int) -> str:
    return issue_refund(order, cents)


async def main() -> None:
    contenders = {
        "bare": issue_refund,
        "blocking": killcord.tool(issue_refund),
        "awaited": killcord.tool(name="issue_refund")(issue_refund_async),
    }
    times: dict[str, list[float]] = {name: [] for name in contenders}
    async with killcord.run(policy=POLICY):
        for turn in range(ROUNDS):
            for name, call in contenders.items():
                for index in range(BATCH):
                    order = f"{name}-{turn}-{index}"
                    began = time.perf_counter()
                    result = call(order, 100 + index)
                    if name == "awaited":
                        await result
                    times[name].append((time.perf_counter() - began) * 1e6)
    # The first rounds only warm up.
    print(json.dumps({name: taken[4 * BATCH :] for name, taken in times.items()}))


asyncio.run(main())
