// The functions that CEL itself defines.

import type * as Re2 from "re2js";
import { messageOf } from "../../errors.js";
import { BoundedMap } from "../../text/bounded-map.js";
import { parseDuration } from "../../text/duration.js";
import { narrowed } from "../../text/json.js";
import { lazily } from "../library.js";
import { add, isNumeric, type Numeric, wholeOf } from "./numbers.js";
import { BadExpression } from "./tree.js";
import { BadData, Duration, type Frame, type Kind, keysOf, kindOf, type Type, TypeName } from "./values.js";

/** One call in one expression. */
export interface Site {
  /** The source of each argument, by which to name one that is wrong. */
  readonly texts: readonly string[];
}

export interface Callable {
  /** The kinds that each argument may be, a method's receiver first. An empty list takes anything. */
  readonly takes: readonly (readonly Kind[])[];
  /** How many of the last arguments may be left out. */
  readonly optional?: number;
  readonly gives: Type;
  readonly example: string;
  /** Throws `BadExpression` if an argument is written wrong. It gets those that are constants, else undefined. */
  validate?(constants: readonly unknown[]): void;
  apply(args: never, site: Site, frame: Frame): unknown;
}

const TEXT = ["text"] as const;
const NUMBER = ["number"] as const;

const re2 = lazily<typeof Re2>("re2");
const MAX_PATTERNS = 1000;
const patterns = new BoundedMap<string, Re2.RE2JS>(MAX_PATTERNS);

/** RE2, as CEL specifies: JavaScript's own engine takes exponential time on some patterns. */
function patternOf(source: string): Re2.RE2JS {
  return patterns.getOrSet(source, () => re2().RE2JS.compile(source));
}

const matches: Callable = {
  takes: [TEXT, TEXT],
  gives: "bool",
  example: 'args.to.matches("@example[.]com$")',
  validate([, source]) {
    try {
      if (typeof source === "string") patternOf(source);
    } catch (error) {
      throw new BadExpression(`${messageOf(error)}. Patterns are RE2, which has no look-around or back-reference.`);
    }
  },
  apply([text, source]: [string, string], { texts }) {
    let pattern: Re2.RE2JS;
    try {
      pattern = patternOf(source);
    } catch (error) {
      throw error instanceof re2().RE2JSException ? new BadData(`${texts[1]} is not a valid pattern`) : error;
    }
    return pattern.test(text);
  },
};

function toDouble(value: Numeric | string, { texts }: Site): number {
  const number =
    typeof value !== "string" || /^[+-]?\d*\.?\d+(e[+-]?\d+)?$/i.test(value.slice(0, 400)) ? Number(value) : NaN;
  if (!Number.isFinite(number)) throw new BadData(`${texts[0]} does not hold a number`);
  return number;
}

function toWhole(value: Numeric | string, site: Site): Numeric {
  if (typeof value === "bigint") return value;
  const rough = Math.trunc(toDouble(value, site));
  const digits = typeof value === "string" && /^([+-]?\d+)(\.\d+)?$/.exec(value)?.[1];
  return digits ? narrowed(BigInt(digits)) : rough;
}

/** A conversion from text, whose constant argument is checked at load. */
function parsing(gives: Kind, example: string, parse: (text: string) => unknown): Callable {
  return {
    takes: [["text", gives]],
    gives,
    example,
    validate([text]) {
      if (typeof text !== "string" || kindOf(parse(text)) === gives) return;
      throw new BadExpression(`"${text}" is not a ${gives}. Write it as in ${example}.`);
    },
    apply([value]: [unknown], { texts }) {
      const parsed = typeof value === "string" ? parse(value) : value;
      if (kindOf(parsed) !== gives) throw new BadData(`${texts[0]} does not hold a ${gives}`);
      return parsed;
    },
  };
}

// With a zone or no time at all, so that the answer does not depend on where the agent runs.
const INSTANT = /^\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/i;

const TYPE_NAMES: Record<Kind, string> = {
  bool: "bool",
  number: "double",
  text: "string",
  list: "list",
  map: "map",
  null: "null_type",
  timestamp: "timestamp",
  duration: "duration",
  type: "type",
};

export const TYPES: readonly string[] = ["bool", "int", "uint", "double", "string", "list", "map", "null_type"];

const method = <Args>(takes: Callable["takes"], gives: Type, example: string, apply: (args: Args) => unknown) =>
  ({ takes, gives, example, apply }) satisfies Callable;

const ofTexts = (name: string, gives: Type, apply: (text: string, part: string) => unknown) =>
  method([TEXT, TEXT], gives, `args.text.${name}("a")`, ([text, part]: [string, string]) => apply(text, part));

const ofText = (name: string, apply: (text: string) => string) =>
  method([TEXT], "text", `args.text.${name}()`, ([text]: [string]) => apply(text));

const ofTime = (name: string, apply: (time: Date) => number) =>
  method([["timestamp"]], "number", `timestamp(args.at).${name}()`, ([time]: [Date]) => apply(time));

const int: Callable = {
  takes: [["number", "text"]],
  gives: "number",
  example: "int(args.count)",
  apply: ([value]: [Numeric | string], site) => toWhole(value, site),
};

export const STANDARD: Readonly<Record<string, Callable>> = {
  matches,
  int,
  uint: int,
  double: {
    ...int,
    example: "double(args.price)",
    apply: ([value]: [Numeric | string], site) => toDouble(value, site),
  },
  size: method([["text", "list", "map"]], "number", "size(args.items)", ([value]: [string | object]) => {
    if (typeof value === "string") return /[\ud800-\udbff]/.test(value) ? [...value].length : value.length;
    return Array.isArray(value) ? value.length : keysOf(value).length;
  }),
  string: method([["text", "number", "bool", "timestamp"]], "text", "string(args.id)", ([value]: [unknown]) =>
    value instanceof Date ? value.toISOString() : String(value),
  ),
  dyn: method([[]], "any", "dyn(args.id)", ([value]: [unknown]) => value),
  type: method([[]], "type", "type(args.id) == string", ([value]: [unknown]) => {
    const kind = kindOf(value);
    const whole = isNumeric(value) && wholeOf(value) !== undefined ? ["int", ...(value >= 0 ? ["uint"] : [])] : [];
    return new TypeName(kind ? [TYPE_NAMES[kind], ...whole] : []);
  }),
  bool: parsing("bool", 'bool("true")', (text) => (/^(true|false)$/i.test(text) ? /^t/i.test(text) : undefined)),
  timestamp: parsing("timestamp", 'timestamp("2026-01-31T09:00:00Z")', (text) => INSTANT.test(text) && new Date(text)),
  duration: parsing("duration", 'duration("90m")', (text) => {
    const ms = parseDuration(text);
    return ms === undefined ? undefined : new Duration(ms);
  }),
  contains: ofTexts("contains", "bool", (text, part) => text.includes(part)),
  startsWith: ofTexts("startsWith", "bool", (text, part) => text.startsWith(part)),
  endsWith: ofTexts("endsWith", "bool", (text, part) => text.endsWith(part)),
  indexOf: ofTexts("indexOf", "number", (text, part) => text.indexOf(part)),
  lastIndexOf: ofTexts("lastIndexOf", "number", (text, part) => text.lastIndexOf(part)),
  split: ofTexts("split", "list", (text, part) => text.split(part)),
  trim: ofText("trim", (text) => text.trim()),
  lowerAscii: ofText("lowerAscii", (text) => text.replace(/[A-Z]+/g, (part) => part.toLowerCase())),
  upperAscii: ofText("upperAscii", (text) => text.replace(/[a-z]+/g, (part) => part.toUpperCase())),
  replace: method(
    [TEXT, TEXT, TEXT],
    "text",
    'args.iban.replace(" ", "")',
    ([text, from, to]: [string, string, string]) => text.replaceAll(from, () => to),
  ),
  substring: {
    ...method(
      [TEXT, NUMBER, NUMBER],
      "text",
      "args.text.substring(0, 2)",
      ([text, from, to]: [string, Numeric, Numeric?]) => text.substring(Number(from), Number(to ?? text.length)),
    ),
    optional: 1,
  },
  join: {
    takes: [["list"], TEXT],
    optional: 1,
    gives: "text",
    example: 'args.words.join(" ")',
    apply([items, between = ""]: [unknown[], string?], { texts }) {
      if (items.some((item) => typeof item !== "string")) throw new BadData(`each item of ${texts[0]} must be text`);
      return items.join(between);
    },
  },
  sum: {
    takes: [["list"]],
    gives: "number",
    example: "args.items.map(item, item.cents).sum()",
    apply([items]: [unknown[]], { texts }) {
      const total = items.reduce<Numeric>((sum, item) => add(sum, isNumeric(item) ? item : NaN), 0);
      if (kindOf(total) === undefined) throw new BadData(`each item of ${texts[0]} must be a number`);
      return total;
    },
  },
  getFullYear: ofTime("getFullYear", (time) => time.getUTCFullYear()),
  getMonth: ofTime("getMonth", (time) => time.getUTCMonth()),
  getDate: ofTime("getDate", (time) => time.getUTCDate()),
  getDayOfWeek: ofTime("getDayOfWeek", (time) => time.getUTCDay()),
  getHours: ofTime("getHours", (time) => time.getUTCHours()),
  getMinutes: ofTime("getMinutes", (time) => time.getUTCMinutes()),
};
