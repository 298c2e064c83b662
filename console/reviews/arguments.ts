// Short texts about a review's arguments: what tells it from the others in a list, and what an edit changes.
import type { Review } from "../../src/ledger/entities.js";
import { stringifyJson } from "../../src/text/json.js";
import { isRecord } from "../../src/text/record.js";

const MAX_SHOWN = 4;
const LONGEST_VALUE = 24;

/** Each plain value as JSON, by its path, such as `order.lines[0].cents`. */
function flatten(value: unknown, path = "", into = new Map<string, string>()): Map<string, string> {
  if (Array.isArray(value) && value.length > 0) {
    for (const [index, item] of value.entries()) flatten(item, `${path}[${index}]`, into);
  } else if (isRecord(value) && (path === "" || Object.keys(value).length > 0)) {
    for (const [key, item] of Object.entries(value)) flatten(item, path ? `${path}.${key}` : key, into);
  } else into.set(path, stringifyJson(value) ?? "null");
  return into;
}

const named = (path: string, text: string): string => (path ? `${path}: ${text}` : text);

export const labelsText = (labels: Review["labels"]): string =>
  Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(", ");

export function changesIn(from: unknown, to: unknown): string[] {
  const [before, after] = [flatten(from), flatten(to)];
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((path) => before.get(path) !== after.get(path))
    .map((path) => named(path, `${before.get(path) ?? "(none)"} → ${after.get(path) ?? "(none)"}`));
}

/** How many characters the texts have in common at their start. */
function sharedStart([first = "", ...others]: readonly string[]): number {
  let length = 0;
  while (length < first.length && others.every((other) => other[length] === first[length])) length++;
  return length;
}

/** A long value is shown from near the place where it differs from the others. */
function shortened(text: string, shared: number): string {
  if (text.length <= LONGEST_VALUE) return text;
  const from = Math.max(0, Math.min(shared - 10, text.length - LONGEST_VALUE));
  const to = from + LONGEST_VALUE;
  return `${from > 0 ? "…" : ""}${text.slice(from, to)}${to < text.length ? "…" : ""}`;
}

function summarize(calls: readonly Map<string, string>[]): string[] {
  const paths = [...new Set(calls.flatMap((call) => [...call.keys()]))];
  const fields = paths.map((path) => ({ path, values: [...new Set(calls.map((call) => call.get(path) ?? ""))] }));
  const differing = fields.filter(({ values }) => values.length > 1);
  const shown = (differing.length > 0 ? differing : fields)
    .sort((a, b) => b.values.length - a.values.length)
    .map(({ path, values }) => ({ path, shared: values.length > 1 ? sharedStart(values.filter(Boolean)) : 0 }));
  return calls.map((call) => {
    const own = shown.filter(({ path }) => call.has(path));
    const texts = own
      .slice(0, MAX_SHOWN)
      .map(({ path, shared }) => named(path, shortened(call.get(path) ?? "", shared)));
    return [...texts, ...(own.length > MAX_SHOWN ? ["…"] : [])].join(", ");
  });
}

/** By each review's id: the arguments in which it differs from the other reviews of its tool, or else its first few. */
export function distinguishingArguments(reviews: readonly Review[]): Map<string, string> {
  const summaries = new Map<string, string>();
  for (const name of new Set(reviews.map((review) => review.name))) {
    // Pruning leaves a review without its arguments.
    const alike = reviews.filter((review) => review.name === name && review.args !== null);
    const texts = summarize(alike.map(({ args }) => flatten(args)));
    for (const [index, { id }] of alike.entries()) summaries.set(id, texts[index] ?? "");
  }
  return summaries;
}
