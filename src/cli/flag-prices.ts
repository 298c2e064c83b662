import { InputError } from "../errors.js";
import type { Price } from "../prices/price.js";
import { parseDollars } from "../text/amount.js";
import { printable } from "../text/printable.js";

export const PRICE_OPTION = {
  type: "string",
  multiple: true,
  value: "MODEL=IN,OUT",
  about: "A model's price in dollars per million tokens. You can add cache read and write prices",
} as const;

function priceOf(typed: string): [model: string, Price] {
  const at = typed.lastIndexOf("=");
  const model = typed.slice(0, Math.max(at, 0)).trim();
  const rates = typed
    .slice(at + 1)
    .split(",")
    .map((rate) => (parseDollars(rate.trim()) ?? Number.NaN) / 1e6);
  const [input, output, cacheRead, cacheWrite] = rates;
  if (model && input !== undefined && output !== undefined && rates.length <= 4 && rates.every((rate) => rate >= 0)) {
    return [model, { input, output, cacheRead, cacheWrite }];
  }
  throw new InputError(
    `--price needs MODEL=INPUT,OUTPUT[,CACHE_READ[,CACHE_WRITE]] in dollars for a million tokens, such as "my-model=0.5,1.5", not "${printable(typed)}".`,
  );
}

export const flagPrices = (typed: readonly string[] = []): Record<string, Price> =>
  Object.fromEntries(typed.map(priceOf));
