// Loop detection for a text that stays on another machine. That machine runs the patterns below on it, and reports what
// they found. From that, `standInFor` writes a text that is judged nearly as the real one would be.
import { AT_WORK, DONE, ERROR, NO_ERROR, NOT_YET, NOTHING, PATH, QUOTING, REJECTS, STATUS } from "./answers.js";
import { NAMES_A_THING, READING_COMMAND, WRITING_COMMAND } from "./calls.js";
import { AGE, ATTEMPT, CLOCKS, IDS, MAX_IDS, PROGRESS_AFTER, PROGRESS_BEFORE } from "./mask.js";
import { CLAUSE_END, COURTESY, WAITING } from "./phrases.js";
import { ACTS, KEYS, LOOKS, MEASURED, MEASURES, NO_EFFECT, SCROLLS, STARTS, WATCHES } from "./traits.js";
import { OBSERVATION, SUMMARY } from "./turns.js";

/** Python runs it too, without regard to case. A match of `unless` is passed over. */
export interface Pattern {
  readonly find: string;
  readonly unless?: string;
  /** How many characters from the start are searched. */
  readonly within?: number;
  /** A longer text is not searched. */
  readonly longest?: number;
}

export interface Sign extends Pattern {
  /** Words that the same pattern finds. */
  readonly example: string;
  /** It counts only if its matches make up half of the text. */
  readonly mostly?: true;
}

const sign = (example: string, { source: find }: RegExp, more?: Partial<Sign>): Sign => ({ example, find, ...more });
const anyOf = (...patterns: readonly (RegExp | string)[]): string =>
  patterns.map((pattern) => `(?:${typeof pattern === "string" ? pattern : pattern.source})`).join("|");

const BREAK = CLAUSE_END.source.slice(1, -2);
const SHORT = { longest: 400 };

/** In the order in which their examples are written, since some must start a text. */
export const SIGNS: readonly Sign[] = [
  sign("observation:", OBSERVATION, { within: 300 }),
  sign("select ", READING_COMMAND, { within: 300 }),
  sign("insert into ", WRITING_COMMAND),
  sign("context compacted", SUMMARY, { within: 300 }),
  sign("error", ERROR, { within: 160, unless: anyOf(NO_ERROR, PATH, String.raw`(?:${QUOTING.source})[\s\S]*`) }),
  sign("nothing", NOTHING, { within: 160, ...SHORT }),
  sign("wrong", REJECTS, { within: 300, unless: anyOf(NO_ERROR, String.raw`\b(?:if|when|until|unless|any)\b[^.\n]*`) }),
  sign("status:pending", STATUS),
  sign("pending", NOT_YET, SHORT),
  sign("running", AT_WORK, SHORT),
  sign("saved", DONE, SHORT),
  sign("already", NO_EFFECT, SHORT),
  sign("awaiting", WAITING, { longest: 240 }),
  sign("thanks", new RegExp(`(?<![^${BREAK}])[^${BREAK}]*(?:${COURTESY.source})[^${BREAK}]*`), {
    ...SHORT,
    mostly: true,
  }),
  ...Object.entries({ view: LOOKS, poll: WATCHES, launch: STARTS, press: KEYS, scroll: SCROLLS, click: ACTS }).map(
    ([example, words]) => sign(example, words, SHORT),
  ),
  sign("bench", new RegExp(anyOf(MEASURES, MEASURED)), { within: 500 }),
  sign("?", /[?？]\s*$/, SHORT),
];

export interface Cut extends Pattern {
  /** Words of the same kind, which change whenever the fingerprint of the real ones does. */
  write(fingerprint: string, count: number): string[];
}

const digitsOf = (hex: string): string =>
  String(Number.parseInt(hex.slice(0, 12), 16))
    .padStart(9, "0")
    .slice(-9);
/** A fingerprint in letters, which loop detection never takes for a passing id. */
export const lettersOf = (hex: string): string =>
  hex.replace(/./g, (digit) => String.fromCharCode(103 + Number.parseInt(digit, 16)));

const unlessProgress = (find: string) => ({
  find,
  unless: anyOf(`${PROGRESS_BEFORE.source.slice(0, -1)}(?:${find})`, `(?:${find})${PROGRESS_AFTER.source.slice(1)}`),
});

/** What may differ between two texts that count as the same. Each is taken out of the text in turn. */
export const CUTS: readonly Cut[] = [
  { ...unlessProgress(anyOf(CLOCKS, ATTEMPT)), write: (hex) => [`0:00:00.${digitsOf(hex)}`] },
  { find: IDS.source, write: (hex, count) => Array(Math.min(count, MAX_IDS + 1)).fill(`a0${hex}`) },
  { ...unlessProgress(AGE.source), write: (hex) => [digitsOf(hex).replace(/(...)(...)(...)/, "$1d$2h$3m")] },
  {
    find: String.raw`(?<![^\s"'(),;=])(?=[^\s"'(),;=]{0,200}?(?:${NAMES_A_THING.source}))[^\s"'(),;=]+`,
    write: (hex) => [`x1${lettersOf(hex)}`],
  },
  { find: String.raw`\d\w*`, write: (hex) => [`1${lettersOf(hex)}`] },
];

export type Outline = readonly [
  characters: number,
  /** How many parts it has between spaces. */
  parts: number,
  /** The fingerprint of what the cuts leave. */
  rest: string,
  /** For each sign, how many characters it matches. */
  signs: readonly number[],
  cuts: readonly (readonly [count: number, fingerprint: string])[],
  /** The groups of a sample of its words. */
  words: readonly number[],
];

/** Braille is no part of any word, so it tells two texts apart and leaves them as alike as they were. */
const symbolsOf = (hex: string): string =>
  String.fromCharCode(...[...Buffer.from(hex, "hex")].map((byte) => 0x2800 + byte));

export function standInFor([characters, parts, rest, signs, cuts, words]: Outline): string {
  const found = SIGNS.filter(({ mostly }, at) => (signs[at] ?? 0) >= (mostly ? characters / 2 : 1));
  const examples = found.flatMap(({ example }) => (example === "?" ? [] : example));
  const changing = cuts.flatMap(([count, hex], at) => (count > 0 && CUTS[at]?.write(hex, count)) || []);
  const groups = words.map((group) => lettersOf(group.toString(16).padStart(3, "0")));
  // The examples of signs, and what is cut, stand in for words. A text must not grow long by them.
  const sampled = groups.slice(0, Math.max(3, characters / 4));
  const pieces = [...examples, ...changing, ...sampled];
  const spaced = pieces.slice(0, parts - 1).map((piece) => `${piece} `);
  const text = `${spaced.join("")}${pieces.slice(spaced.length).join("-")}${symbolsOf(rest)}`;
  const filler = " _".repeat(Math.max(0, parts - 1 - spaced.length));
  return `${text}${filler}`.padEnd(characters, "_") + (found.at(-1)?.example === "?" ? "?" : "");
}
