version: 1
agent: support
rules:
  - allow: search_tickets
  - allow: issue_refund
    when: args.cents > 0 && args.cents <= 50000
  - review: issue_refund
    when: args.cents > 50000 && args.cents <= 100000
    reason: Refunds over $500 need a human.
  - allow: send_money
    when: from_user(args.account)
budgets:
  - id: refunds
    tools: issue_refund
    sum: args.cents
    limit: 200000
    per: agent
    window: day
    then: revoke
  - tokens: 200000
    per: run
effects:
  - { tool: issue_refund, key: args.order }
