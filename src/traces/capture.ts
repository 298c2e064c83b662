// Turns a value into what may be kept of it: plain JSON of a bounded size, without credentials.

import { InputError } from "../errors.js";
import type { Content } from "../ledger/entities.js";
import { type CaptureSettings, type Field, picker } from "../policy/capture.js";
import { isNumeric } from "../policy/cel/numbers.js";
import { stringifyJson } from "../text/json.js";
import { credentialsInList } from "./credentials/lists.js";
import { isCredential, labelledKeys } from "./credentials/names.js";
import { REDACTED, withoutCredentials } from "./credentials/text.js";

const DEEPEST = 16;
const MAX_ENTRIES = 500;
/** How far past its cut a text is still read, so that a secret which lies across the cut is found. */
const OVERLAP = 4096;
/** How much of a list's item is read to tell whether it is a name, a flag or a flag's value. */
const LONGEST_WORD = 1000;
const CUT = "…";

/** The key of a field that names the program whose arguments are in another. */
export const PROGRAM_KEY = /^(command|cmd|program|executable|binary|bin|file)$/i;

/** What the values around one say of it. */
interface ValueContext {
  /** It is a credential from this character on. */
  readonly secretFrom?: number;
  /** If it is a list of arguments, whose they are. */
  readonly program?: string;
}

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

/** What an agent has picked and redacted on its own machine. Its size is still bounded here. */
export class CapturedByAgent {
  constructor(readonly content: Content) {}
}

class RedactorFailed extends Error {}

const sizeOf = (value: unknown): number => Buffer.byteLength(stringifyJson(value));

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
  if (typeof value !== "object" || value === null) return value;
  if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) return `[${value.byteLength} bytes]`;
  if (value instanceof Error) return { name: value.name, message: value.message };
  const { toJSON } = value as { toJSON?: unknown };
  return typeof toJSON === "function" ? toJSON.call(value) : value;
}

const isOmitted = (value: unknown): boolean =>
  value === undefined || typeof value === "function" || typeof value === "symbol";

function firstOf<T>(items: Iterable<T>, count: number): T[] {
  const first: T[] = [];
  for (const item of items) if (first.push(item) === count) break;
  return first;
}

/** One value's copy. Its methods return `undefined` once there is no room left. */
class Copy {
  redacted = false;
  truncated = false;
  #entries = MAX_ENTRIES;
  readonly #above: object[] = [];

  constructor(
    private bytes: number,
    private readonly redact: Redactor | undefined,
  ) {}

  of(given: unknown, key: string, { secretFrom, program }: ValueContext = {}): unknown {
    const value = plain(given);
    if (isOmitted(value) || value === null) return this.#fitted(null);
    if (typeof value !== "boolean" && (secretFrom === 0 || isCredential(key))) {
      this.redacted = true;
      return this.#fitted(REDACTED);
    }
    if (typeof value === "string") return this.#text(value, key, secretFrom);
    if (isNumeric(value)) {
      const clean = this.#cleaned(String(value), key);
      return this.#fitted(clean === String(value) && Number.isFinite(Number(value)) ? value : clean);
    }
    if (typeof value !== "object") return this.#fitted(value);
    if (this.#above.length === DEEPEST || this.#above.includes(given as object)) {
      this.truncated = true;
      return this.#fitted(CUT);
    }
    if (!this.#spend(2)) return undefined;
    this.#above.push(given as object);
    const copy = Array.isArray(value) || value instanceof Set ? this.#list(value, key, program) : this.#fields(value);
    this.#above.pop();
    return copy;
  }

  #list(all: Iterable<unknown>, key: string, program: string | undefined): unknown[] {
    const items = firstOf(all, this.#entries + 1);
    const words = items.map((item) => (typeof item === "string" ? item.slice(0, LONGEST_WORD) : "?"));
    const secrets = new Map(credentialsInList(words, program));
    const copies: unknown[] = [];
    for (const [index, item] of items.entries()) {
      const copy = this.#entry() ? this.of(item, key, { secretFrom: secrets.get(index) }) : undefined;
      if (copy === undefined) break;
      copies.push(copy);
    }
    return copies;
  }

  #fields(object: object): object {
    const copies: [string, unknown][] = [];
    const all = object instanceof Map || object instanceof Headers ? object : Object.entries(object);
    const entries = Array.from(all as Iterable<[unknown, unknown]>, ([key, value]) => [String(key), value] as const);
    const labelled = labelledKeys(entries);
    const program = entries.find(([key, value]) => typeof value === "string" && PROGRAM_KEY.test(key))?.[1] as string;
    for (const [key, value] of entries) {
      if (isOmitted(value)) continue;
      const name = this.#entry() && this.#spend(1) ? this.#text(key, "") : undefined;
      const secretFrom = labelled.includes(key) ? 0 : undefined;
      const copy = name === undefined ? undefined : this.of(value, key.slice(-100), { secretFrom, program });
      if (name === undefined || copy === undefined) break;
      copies.push([name, copy]);
    }
    return Object.fromEntries(copies);
  }

  #text(given: string, key: string, secretFrom?: number): string | undefined {
    const text = secretFrom === undefined ? given : given.slice(0, secretFrom) + REDACTED;
    this.redacted ||= secretFrom !== undefined;
    const long = text.length > this.bytes + 2 * OVERLAP;
    const clean = long
      ? this.#cleaned(text.slice(0, this.bytes + OVERLAP), key).slice(0, -OVERLAP)
      : this.#cleaned(text, key);
    if (!long && sizeOf(clean) <= this.bytes) return this.#fitted(clean);
    this.truncated = true;
    return this.#fitted(startOf(clean, this.bytes));
  }

  #cleaned(text: string, key: string): string {
    let clean: unknown = withoutCredentials(text);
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
    const { pick, only } = pickers.get(field) ?? {};
    if (!pick) return undefined;
    try {
      const earlier = given instanceof CapturedByAgent ? given.content : undefined;
      const picked = earlier ? earlier.value : pick(given);
      if (isOmitted(picked)) return earlier?.mark === "redacted" ? earlier : { mark: "missing", ...only };
      const copy = new Copy(bytes, redact);
      copy.redacted = earlier?.mark === "redacted";
      copy.truncated = earlier?.mark === "truncated";
      const value = copy.of(picked, "");
      return { mark: copy.truncated ? "truncated" : copy.redacted ? "redacted" : "captured", value, ...only };
    } catch (error) {
      return { mark: error instanceof RedactorFailed ? "redacted" : "missing" };
    }
  };
}
