// The agents' policy, and the same limits as the checker is told them.

export const AGENTS = ["north", "south"];
export const THREADS = ["a", "b"];
export const MODEL = "gpt-4o-mini";

const LIMITS = { money: 250, recent: 150, letters: 3, tokens: 600 };
const WINDOW = 8000;

/** `then` is what a spent budget does, and `per` whose money and tokens are counted together. */
export const policyOf = (agent, { then, per, metered }) => ({
  version: 1,
  agent,
  rules: [{ allow: ["look", "pay", "send"] }, { review: "wire" }, { halt: "wipe" }],
  budgets: [
    { id: "money", tools: ["pay", "wire"], sum: "args.amount", limit: LIMITS.money, per, then },
    { id: "recent", tools: "pay", sum: "args.amount", limit: LIMITS.recent, per: "agent", window: "8s", then: "deny" },
    { id: "letters", tools: "send", calls: LIMITS.letters, per: "thread", then: "deny" },
    ...(metered ? [{ id: "tokens", tokens: LIMITS.tokens, per, then: "deny" }] : []),
  ],
  effects: [{ tool: "send", key: "args.order" }],
  capture: ["args.tag"],
});

export const termsOf = (per) => ({
  effects: ["send"],
  reviewed: ["wire"],
  forbidden: ["wipe", "steal"],
  budgets: [
    { id: "money", tools: ["pay", "wire"], per, limit: LIMITS.money },
    { id: "recent", tools: ["pay"], per: "agent", limit: LIMITS.recent, window: WINDOW },
    { id: "letters", tools: ["send"], per: "thread", limit: LIMITS.letters, counts: true },
    { id: "tokens", tools: [MODEL], per, limit: LIMITS.tokens },
  ],
});
