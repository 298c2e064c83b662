// Turns a value into what may be kept of it: plain JSON of a bounded size, without credentials.
import { InputError } from "../errors.js";
import type { Content } from "../ledger/traces.js";
import { type CaptureSettings, type Field, picker } from "../policy/capture.js";
import { findIn } from "../policy/scans/scan.js";
import { SECRETS } from "../policy/scans/secrets.js";

const DEEPEST = 16;
const MOST_ENTRIES = 500;
/** How far past its cut a text is still read, so that a secret which lies across the cut is found. */
const OVERLAP = 4096;
const SHORTEST_SECRET = 8;
const REDACTED = "[redacted]";
const CUT = "…";

const CREDENTIAL =
  /(password|passwd|passphrase|secret|(api|access|secret|private)key|token|authorization|cookie|credentials?)$/;

const isCredential = (key: string): boolean => CREDENTIAL.test(key.toLowerCase().replace(/[^a-z]/g, ""));

/** A field of JSON that stands in a text, as a model's arguments and many tools' results do. */
const QUOTED_FIELD = /(?<!\\)("([\w-]{1,100})" ?: ?")(?:[^"\\]|\\.)+/g;

/** Given each text, number and key of a captured value, and the key that it stands under. Returns what to keep. */
export type Redactor = (text: string, key: string) => string;

export function checkRedactor(redact: unknown): void {
  if (redact !== undefined && typeof redact !== "function") {
    throw new InputError(
      '`redact` must be a function from text to text, such as (text) => text.replace(/\\d{16}/g, "#").',
    );
  }
}

export type Capture = (field: Field, value: unknown) => Content | undefined;

class RedactorFailed extends Error {}

function withoutSecrets(given: string): string {
  if (given.length < SHORTEST_SECRET) return given;
  const text = given.replace(QUOTED_FIELD, (field, start, key) => (isCredential(key) ? start + REDACTED : field));
  let [result, from] = ["", 0];
  for (const { start, end } of [...findIn(text, SECRETS)].sort((a, b) => a.start - b.start)) {
    if (start >= from) result += text.slice(from, start) + REDACTED;
    from = Math.max(from, end);
  }
  return result + text.slice(from);
}

const sizeOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** The longest start of `text` that, with a mark of the cut, is at most `bytes` of JSON. */
function startOf(text: string, bytes: number): string {
  let [fits, over] = [0, Math.min(text.length, bytes) + 1];
  while (over - fits > 1) {
    const middle = (fits + over) >> 1;
    if (sizeOf(text.slice(0, middle) + CUT) <= bytes) fits = middle;
    else over = middle;
  }
  return text.slice(0, fits).replace(/\p{Cs}$/u, "") + CUT;
}

/** What JSON would lose of the built-in classes. */
function plain(value: unknown): unknown {
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null) return value;
  if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) return `[${value.byteLength} bytes]`;
  if (value instanceof Error) return { name: value.name, message: value.message };
  const { toJSON } = value as { toJSON?: unknown };
  return typeof toJSON === "function" ? toJSON.call(value) : value;
}

const isOmitted = (value: unknown): boolean =>
  value === undefined || typeof value === "function" || typeof value === "symbol";

/** One value's copy. Its methods return `undefined` once there is no room left. */
class Copy {
  redacted = false;
  truncated = false;
  #entries = MOST_ENTRIES;
  readonly #above: object[] = [];

  constructor(
    private bytes: number,
    private readonly redact: Redactor | undefined,
  ) {}

  of(given: unknown, key: string): unknown {
    const value = plain(given);
    if (isOmitted(value) || value === null) return this.#fitted(null);
    if (typeof value !== "boolean" && isCredential(key)) {
      this.redacted = true;
      return this.#fitted(REDACTED);
    }
    if (typeof value === "string") return this.#text(value, key);
    if (typeof value === "number") {
      const clean = this.#cleaned(String(value), key);
      return this.#fitted(clean === String(value) && Number.isFinite(value) ? value : clean);
    }
    if (typeof value !== "object") return this.#fitted(value);
    if (this.#above.length === DEEPEST || this.#above.includes(given as object)) {
      this.truncated = true;
      return this.#fitted(CUT);
    }
    if (!this.#spend(2)) return undefined;
    this.#above.push(given as object);
    const copy = Array.isArray(value) || value instanceof Set ? this.#list(value, key) : this.#fields(value);
    this.#above.pop();
    return copy;
  }

  #list(items: Iterable<unknown>, key: string): unknown[] {
    const copies: unknown[] = [];
    for (const item of items) {
      // Headers are often a list of pairs.
      const paired = Array.isArray(items) && items.length === 2 && copies.length === 1 && typeof items[0] === "string";
      const named = paired && items[0].length <= 40 && /^[\w-]+$/.test(items[0]) && isCredential(items[0]);
      const copy = this.#entry() ? this.of(item, named ? items[0] : key) : undefined;
      if (copy === undefined) break;
      copies.push(copy);
    }
    return copies;
  }

  #fields(object: object): object {
    const copies: [string, unknown][] = [];
    const entries = object instanceof Map || object instanceof Headers ? object : Object.entries(object);
    for (const [key, value] of entries as Iterable<[unknown, unknown]>) {
      if (isOmitted(value)) continue;
      const name = this.#entry() && this.#spend(1) ? this.#text(String(key), "") : undefined;
      const copy = name === undefined ? undefined : this.of(value, String(key).slice(-100));
      if (name === undefined || copy === undefined) break;
      copies.push([name, copy]);
    }
    return Object.fromEntries(copies);
  }

  #text(text: string, key: string): string | undefined {
    const long = text.length > this.bytes + 2 * OVERLAP;
    const clean = long
      ? this.#cleaned(text.slice(0, this.bytes + OVERLAP), key).slice(0, -OVERLAP)
      : this.#cleaned(text, key);
    if (!long && sizeOf(clean) <= this.bytes) return this.#fitted(clean);
    this.truncated = true;
    return this.#fitted(startOf(clean, this.bytes));
  }

  #cleaned(text: string, key: string): string {
    let clean: unknown = withoutSecrets(text);
    try {
      if (this.redact) clean = this.redact(clean as string, key);
    } catch {
      throw new RedactorFailed();
    }
    if (typeof clean !== "string") {
      if (clean instanceof Promise) clean.catch(() => {});
      throw new RedactorFailed();
    }
    this.redacted ||= clean !== text;
    return clean;
  }

  #entry(): boolean {
    this.truncated ||= this.#entries === 0;
    if (this.#entries === 0) return false;
    this.#entries--;
    return this.#spend(1);
  }

  #spend(bytes: number): boolean {
    this.truncated ||= bytes > this.bytes;
    if (bytes > this.bytes) return false;
    this.bytes -= bytes;
    return true;
  }

  #fitted<T>(value: T): T | undefined {
    return this.#spend(sizeOf(value)) ? value : undefined;
  }
}

/** The function never throws. It gives `undefined` for a field that the policy does not capture. */
export function capturer({ fields, bytes }: CaptureSettings, redact?: Redactor): Capture {
  if (fields.length === 0) return () => undefined;
  const pickers = picker(fields);
  return (field, given) => {
    const pick = pickers.get(field);
    if (!pick) return undefined;
    try {
      const picked = pick(given);
      if (isOmitted(picked)) return { mark: "missing" };
      const copy = new Copy(bytes, redact);
      const value = copy.of(picked, "");
      return { mark: copy.truncated ? "truncated" : copy.redacted ? "redacted" : "captured", value };
    } catch (error) {
      return { mark: error instanceof RedactorFailed ? "redacted" : "missing" };
    }
  };
}
