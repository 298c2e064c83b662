/** What a model call used. `inputTokens` includes the cached ones, and `outputTokens` includes reasoning. */
export interface Usage {
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly cacheReadTokens?: number;
  readonly cacheWriteTokens?: number;
  /** The part of `cacheWriteTokens` that is kept for an hour, which Anthropic prices higher. */
  readonly longCacheWriteTokens?: number;
}

/** Dollars for a million tokens, as a policy states them. */
export interface Price {
  readonly input: number;
  readonly output: number;
  readonly cacheRead?: number;
  readonly cacheWrite?: number;
}

/** Turns one model's usage into whole millionths of a dollar, rounded up. */
export interface Tariff {
  cost(usage: Usage): number;
  /** The most that so many tokens can cost, however the input is split between cached and fresh. */
  most(inputTokens: number, outputTokens: number): number;
}

/** `policy` with more prices, which replace its own for the same name. Its version stays, since its rules do. */
export function withPrices<P extends { readonly prices: Readonly<Record<string, Price>> }>(
  policy: P,
  prices: Readonly<Record<string, Price>>,
): P {
  return Object.keys(prices).length === 0 ? policy : { ...policy, prices: { ...policy.prices, ...prices } };
}
