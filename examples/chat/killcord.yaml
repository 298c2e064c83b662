version: 1
agent: chat
rules:
  - review: "*"
    scope: model
    when: pii(result)
    reason: The answer holds personal data.
  - mask: "*"
    scope: model
    kinds: secrets
reviews:
  expires: 24h
budgets:
  - tokens: 500000
    per: agent
    window: day
