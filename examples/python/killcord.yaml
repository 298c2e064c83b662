version: 1
agent: support
rules:
  - allow: issue_refund
    when: args.cents > 0 && args.cents <= 50000
budgets:
  - usd: 1
    per: agent
    window: day
effects:
  - { tool: issue_refund, key: args.order }
