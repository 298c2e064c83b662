// The agents' policy, and the same limits as the checker is told them.

export const AGENTS = ["north", "south"];
export const THREADS = ["a", "b"];
export const MODEL = "scripted";

const LIMITS = { money: 400, recent: 150, letters: 4, tokens: 900 };
const WINDOW = 8000;

/** `then` is what a spent budget does. */
export const policyOf = (agent, then) => ({
  version: 1,
  agent,
  rules: [{ allow: ["look", "pay", "send"] }, { review: "wire" }, { halt: "wipe" }],
  budgets: [
    { id: "money", tools: ["pay", "wire"], sum: "args.amount", limit: LIMITS.money, per: "agent", then },
    { id: "recent", tools: "pay", sum: "args.amount", limit: LIMITS.recent, per: "agent", window: "8s", then: "deny" },
    { id: "letters", tools: "send", calls: LIMITS.letters, per: "thread", then: "deny" },
    { id: "tokens", tokens: LIMITS.tokens, per: "agent", then: "deny" },
  ],
  effects: [{ tool: "send", key: "args.order" }],
  capture: ["args.tag"],
});

export const TERMS = {
  effects: ["send"],
  reviewed: ["wire"],
  forbidden: ["wipe", "steal"],
  budgets: [
    { id: "money", tools: ["pay", "wire"], per: "agent", limit: LIMITS.money },
    { id: "recent", tools: ["pay"], per: "agent", limit: LIMITS.recent, window: WINDOW },
    { id: "letters", tools: ["send"], per: "thread", limit: LIMITS.letters, counts: true },
    { id: "tokens", tools: [MODEL], per: "agent", limit: LIMITS.tokens },
  ],
};
