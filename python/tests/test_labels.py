import asyncio

import pytest

import killcord
from conftest import policy
from killcord import Denied, Halted


def pay(labels, **more):
    with killcord.run(policy=policy(**more), labels=labels) as run:
        return run.tool("pay", {}, lambda: "paid")


def test_a_stop_of_a_label_cancels_its_call_and_holds_its_later_runs(operator):
    target = "label:customer=Åsa & Co: a=b"

    async def send():
        await asyncio.to_thread(operator, "stop", target)
        await asyncio.Event().wait()

    async def main():
        async with killcord.run(policy=policy(), labels={"customer": "Åsa & Co: a=b"}) as run:
            await run.atool("send", {}, send)

    with pytest.raises(Halted) as raised:
        asyncio.run(main())
    assert raised.value.target == target
    with pytest.raises(Halted):
        pay({"customer": "Åsa & Co: a=b"})
    assert pay({"customer": "other"}) == "paid"

    for value, typed in [(42, "42"), (2**63 + 1, "9223372036854775809"), (True, "true")]:
        operator("revoke", f"label:customer={typed}", "pay")
        with pytest.raises(Denied, match="revoked"):
            pay({"customer": value})


def test_a_budget_limits_only_the_plan_that_its_condition_names():
    budgets = [{"calls": 1, "per": "agent", "then": "deny", "when": 'labels.plan == "free"'}]
    assert [pay({"plan": plan}, budgets=budgets) for plan in ["free", "pro", "pro"]] == ["paid"] * 3
    with pytest.raises(Denied, match="spent"):
        pay({"plan": "free"}, budgets=budgets)
