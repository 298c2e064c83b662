import killcord


@killcord.tool
def issue_refund(order: str, cents: int) -> str:
    print(f"Refunding {cents} on {order}.")
    return "Refunded."


with killcord.run():
    for order, cents in [("A-1", 30_000), ("A-1", 30_000), ("A-2", 1_200_000)]:
        try:
            issue_refund(order, cents)
        except killcord.Denied as denial:
            print(f"Not refunding {order}: {denial.cause}.")
# Refunding 30000 on A-1.
# Not refunding A-2: rule.
