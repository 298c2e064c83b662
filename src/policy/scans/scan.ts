import { CheckFailed } from "../cel/values.js";
import type { Detectors, Span } from "./detector.js";

/** Past these a value is not scanned, and the check fails. */
const MOST_CHARACTERS = 16_000_000;
const DEEPEST = 200;

export interface Found extends Span {
  readonly kind: string;
}

/** The same length, so that spans hold: JSON's escapes and odd spaces become spaces, and wide characters narrow. */
function evened(text: string): string {
  return text.replace(/\\[nrt]|[\u00a0\u2009\u202f\u2010-\u2013\uff01-\uff5e]/g, (odd) => {
    if (odd.length === 2) return "  ";
    return odd >= "\uff01" ? odd.normalize("NFKC") : odd >= "\u2010" && odd <= "\u2013" ? "-" : " ";
  });
}

export function* findIn(text: string, detectors: Detectors, kinds = Object.keys(detectors)): Iterable<Found> {
  const even = evened(text);
  for (const kind of kinds) for (const span of detectors[kind]?.(even) ?? []) yield { kind, ...span };
}

/** A value's key is read with it, since `phone` or `password` says what bare digits or letters are. */
const labelOf = (key: string) => (key ? `${key}: ` : "");

/** `value` rebuilt from plain lists and objects, with each text in it, keys too, passed through `visit`. */
function mapTexts(root: unknown, visit: (text: string, key: string) => string): unknown {
  const done = new Map<object, unknown>();
  let characters = 0;
  const read = (text: string, key: string) => {
    characters += text.length + key.length + 1;
    if (characters > MOST_CHARACTERS) throw new CheckFailed("there is more than 16 MB to scan");
    return visit(text, key);
  };
  const walk = (value: unknown, key: string, depth: number): unknown => {
    if (typeof value === "string") return read(value, key);
    if (typeof value === "number" || typeof value === "bigint" || ArrayBuffer.isView(value)) {
      const text = ArrayBuffer.isView(value)
        ? Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString()
        : String(value);
      const seen = read(text, key);
      return seen === text ? value : seen;
    }
    if (typeof value !== "object" || value === null || value instanceof Date) return value;
    if (value instanceof URL) return read(value.href, key);
    if (value instanceof ArrayBuffer) return walk(new Uint8Array(value), key, depth);
    if (done.has(value)) return done.get(value);
    if (depth > DEEPEST) throw new CheckFailed(`what is to be scanned nests deeper than ${DEEPEST}`);
    if (value instanceof Promise || Symbol.asyncIterator in value || "arrayBuffer" in value) {
      throw new CheckFailed("a stream, a file or a promise cannot be scanned");
    }
    if (Array.isArray(value) || value instanceof Set) {
      const items: unknown[] = [];
      done.set(value, items);
      for (const item of value) items.push(walk(item, key, depth + 1));
      return items;
    }
    const fields = {};
    done.set(value, fields);
    const entries = value instanceof Map || value instanceof URLSearchParams ? [...value] : Object.entries(value);
    if (value instanceof Error) entries.push(["message", value.message]);
    for (const [name, field] of entries) {
      const kept = { value: walk(field, String(name).slice(-40), depth + 1), enumerable: true, configurable: true };
      Object.defineProperty(fields, read(String(name), ""), { ...kept, writable: true });
    }
    return fields;
  };
  return walk(root, "", 0);
}

/** Whether any text or number in `value`, however nested, holds one of `kinds`. Throws `CheckFailed`. */
export function holdsAny(value: unknown, detectors: Detectors, kinds?: string[]): boolean {
  // One long text scans much faster than many short ones. No detector reads across this mark.
  const texts: string[] = [];
  mapTexts(value, (text, key) => {
    texts.push(labelOf(key) + text);
    return text;
  });
  const [first] = findIn(texts.join("\n;\n"), detectors, kinds);
  return first !== undefined;
}

/** A copy of `value` as plain data, with each find replaced by its kind, as in `[email]`. Throws `CheckFailed`. */
export function masked(value: unknown, detectors: Detectors, kinds?: string[]): unknown {
  return mapTexts(value, (text, key) => {
    const label = labelOf(key);
    const finds = [...findIn(label + text, detectors, kinds)].filter(({ end }) => end > label.length);
    let [result, from] = ["", 0];
    for (const { kind, start, end } of finds.sort((a, b) => a.start - b.start || b.end - a.end)) {
      const at = Math.max(0, start - label.length);
      if (at >= from) result += `${text.slice(from, at)}[${kind}]`;
      from = Math.max(from, end - label.length);
    }
    return result + text.slice(from);
  });
}
