# Each rule needs a library that killcord loads on demand.
version: 1
agent: shop
rules:
  - allow: refund
    when: args.cents <= 500
  - review: refund
    when: args.cents > 500 && args.cents <= 2000
  - deny: refund
    when: string(args.cents).matches("^13+$")
  - deny: refund
    when: args.cents == 14 && !runs_only("ls | wc", ["ls"])
  - deny: refund
    when: args.cents == 15 && pii("ann@example.com")
  - deny: refund
    code: ({ args }) => args.cents === 16
budgets:
  - { usd: 100 }
spans: [chain]
