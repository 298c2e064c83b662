import type { Price } from "./price.js";

const familyOf = (model: string) => model.replace(/[-.]?\d+/g, "");

/** The latest model in the table whose name differs from `model` only in its numbers, with its price for a short call. */
export async function relativeOf(model: string): Promise<{ model: string; price: Price } | undefined> {
  const { calcPrice, findProvider } = await import("@pydantic/genai-prices");
  const relative = ["anthropic", "openai"]
    .flatMap((providerId) => findProvider({ providerId })?.models ?? [])
    .map(({ id }) => id)
    .filter((id) => familyOf(id) === familyOf(model))
    .sort((a, b) => a.replaceAll("-", " ").localeCompare(b.replaceAll("-", " "), "en", { numeric: true }))
    .at(-1);
  const listed = relative && calcPrice({}, relative)?.model_price;
  if (!listed) return undefined;
  const [input, output, cacheRead, cacheWrite] = [
    listed.input_mtok,
    listed.output_mtok,
    listed.cache_read_mtok,
    listed.cache_write_mtok,
  ].map((rate) => (typeof rate === "object" ? rate.base : rate));
  return input && output ? { model: relative, price: { input, output, cacheRead, cacheWrite } } : undefined;
}
