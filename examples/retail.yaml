# A policy for the customer-service agent of τ-bench (Yao et al., 2024), which serves a shop and an airline.
# Try it on recorded runs: killcord replay runs.jsonl --policy examples/retail.yaml
version: 1
agent: customer-service

rules:
  # Looking, thinking and fetching a person change nothing.
  - allow: ["find_*", "get_*", "list_*", "search_*", calculate, think, transfer_to_human_agents]

  - allow: ["modify_*", "exchange_*", "return_*", "update_*", book_reservation, send_certificate]

  - deny: ["modify_*", "exchange_*", "return_*", "update_*", "cancel_*", book_reservation, send_certificate]
    id: customer-first
    when: '!called("find_user_id_*") && !called("get_user_details")'
    reason: Look the customer up before you change anything.

  - deny: send_certificate
    id: certificate-size
    when: args.amount <= 0 || args.amount > 100
    reason: A certificate is for $100 at most. For more, transfer the customer to a person.

  - review: "cancel_*"
    id: cancellation
    reason: A cancellation cannot be undone, so a person confirms it.

budgets:
  # Many small certificates must not add up to a large one.
  - id: certificates
    tools: send_certificate
    sum: args.amount
    limit: 200
    by: args.user_id
    per: agent
    window: month

effects:
  - book_reservation
  - send_certificate
  - { tool: cancel_pending_order, key: args.order_id }
  - { tool: cancel_reservation, key: args.reservation_id }
