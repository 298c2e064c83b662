import { InputError } from "../errors.js";
import { formatDuration, parseDuration } from "./duration.js";
import { printable } from "./printable.js";

/** Millionths of a dollar for `5`, `$5`, `0.25`, `5$` or `5 USD`. A comma is refused: it means two things. */
export function parseDollars(text: string): number | undefined {
  const found = /^(?:(?:US)?\$|USD)?\s*(\d+(?:\.\d*)?|\.\d+)\s*(?:\$|USD|dollars?)?$/i.exec(text.trim());
  const micros = Math.round(Number(found?.[1]) * 1e6);
  return Number.isSafeInteger(micros) ? micros : undefined;
}

/** The number meant by `500`, `1_000_000`, `200k` or `1.5M`. */
export function parseCount(text: string): number | undefined {
  const found = /^(\d+(?:_\d+)*(?:\.\d+)?)\s*([km]?)$/i.exec(text.trim());
  if (!found) return undefined;
  const [, digits = "", scale = ""] = found;
  const value = Number(`${digits.replaceAll("_", "")}e${{ k: 3, m: 6 }[scale.toLowerCase()] ?? 0}`);
  return value <= Number.MAX_SAFE_INTEGER ? value : undefined;
}

/** `1000` for `1,000`, as `formatAmount` writes it. Any other comma, as in `1,50` or `0,500`, stays. */
export const ungrouped = (text: string): string =>
  /^\D*[1-9]\d{0,2}(,\d{3})+(\.\d+)?[^\d,]*$/.test(text) ? text.replaceAll(",", "") : text;

/** An amount as it is typed, in its measure's unit. */
export const parseAmount = (measure: string, text: string): number | undefined =>
  (measure === "usd" ? parseDollars : measure === "time" ? parseDuration : parseCount)(ungrouped(text));

/** What a person wants to add to a budget. Throws `InputError`. */
export function topUpAmount({ measure, budget }: { measure: string; budget: string }, typed: string): number {
  const amount = parseAmount(measure, typed);
  if (amount && (measure === "sum" || Number.isInteger(amount))) return amount;
  const example = measure === "usd" ? "5 or 0.50 (dollars)" : measure === "time" ? "90s or 2h" : "1000";
  throw new InputError(
    `"${printable(typed)}" cannot be added to ${printable(budget)}. Give an amount above zero, such as ${example}.`,
  );
}

// Not Intl.NumberFormat, whose first use costs more than the rest of a short command.
function grouped(value: number, decimals: number, fewest: number): string {
  const [whole = "", fraction = ""] = value.toFixed(decimals).split(".");
  const kept = fraction.replace(/0+$/, "").padEnd(fewest, "0");
  return whole.replace(/\B(?=(\d{3})+$)/g, ",") + (kept ? `.${kept}` : "");
}

/** A budget's amount for people, without the measure's name: `$4.20`, `1h 30m`, `12,500`. */
export function formatAmount(measure: string, amount: number): string {
  if (amount < 0) return `-${formatAmount(measure, -amount)}`;
  if (measure === "time") return formatDuration(amount);
  if (measure === "usd") return `$${grouped(amount / 1e6, amount < 1e4 ? 6 : amount < 1e6 ? 4 : 2, 2)}`;
  return grouped(amount, 6, 0);
}
