import type { Tariff, Usage } from "./price.js";

/** Dollars for a million tokens. Past a tier's `start` in input tokens, the whole call is at that tier's price. */
export type Rate =
  number | { readonly base: number; readonly tiers: readonly { readonly start: number; readonly price: number }[] };

export interface Rates {
  readonly input: Rate;
  readonly output: Rate;
  readonly cacheRead?: Rate;
  readonly cacheWrite?: Rate;
  readonly longCacheWrite?: Rate;
  /** Usage does not tell reasoning from the other output, so the dearer of the two prices holds for both. */
  readonly reasoning?: Rate;
  /** Dollars for each call. */
  readonly request?: number;
}

const MILLION = 1_000_000n;

/** The prices that hold for a call with up to so many input tokens, the one for that very number last. */
function pricesUpTo(rate: Rate, inputTokens: number): number[] {
  if (typeof rate === "number") return [rate];
  const reached = rate.tiers.filter(({ start }) => inputTokens > start).sort((a, b) => a.start - b.start);
  return [rate.base, ...reached.map(({ price }) => price)];
}

/** A provider's report is input like any other: what is not a count cannot lower the cost. */
const count = (tokens = 0) => (tokens > 0 ? Math.min(Math.ceil(tokens), Number.MAX_SAFE_INTEGER) : 0);

/** Whole millionths of a dollar, rounded up once, from exact products. */
function total(lines: readonly (readonly [tokens: number, price: number])[], request = 0): number {
  const scaled = (dollars: number) => BigInt(Math.round(dollars * 1e12));
  const sum = lines.reduce((all, [tokens, price]) => all + BigInt(tokens) * scaled(price), scaled(request) * MILLION);
  const unit = MILLION * MILLION;
  return Math.min(Number((sum + unit - 1n) / unit), Number.MAX_SAFE_INTEGER);
}

export function tariffFrom(rates: Rates): Tariff {
  const { input, output, cacheRead = input, cacheWrite = input, reasoning = output, request } = rates;
  const { longCacheWrite = cacheWrite } = rates;
  return {
    cost(usage: Usage) {
      const read = count(usage.cacheReadTokens);
      const long = count(usage.longCacheWriteTokens);
      const written = Math.max(count(usage.cacheWriteTokens), long);
      const all = Math.max(count(usage.inputTokens), read + written);
      const price = (rate: Rate) => pricesUpTo(rate, all).at(-1) ?? 0;
      return total(
        [
          [all - read - written, price(input)],
          [read, price(cacheRead)],
          [written - long, price(cacheWrite)],
          [long, price(longCacheWrite)],
          [count(usage.outputTokens), Math.max(price(output), price(reasoning))],
        ],
        request,
      );
    },
    most(inputTokens, outputTokens) {
      const dearest = (...among: Rate[]) =>
        Math.max(...among.map((rate) => Math.max(...pricesUpTo(rate, inputTokens))));
      return total(
        [
          [count(inputTokens), dearest(input, cacheRead, cacheWrite, longCacheWrite)],
          [count(outputTokens), dearest(output, reasoning)],
        ],
        request,
      );
    },
  };
}
