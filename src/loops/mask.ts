// What differs between two tries of the same step without meaning anything. Each repetition that could backtrack has
// a bound.

const TRACING = "(?:request|req|trace|span|correlation)[ _-]?id";
const RECEIPT = "(?:message|msg|event|call|invocation|execution|chunk|run|job|session|operation|transaction)[ _-]?id";
const TIMES = "timestamp|ts|now|(?:created|updated|sent|checked|fetched|generated)[_-]?at";
const SPANS =
  "(?:duration|elapsed|latency|took|uptime)(?:[_-]?(?:time|ms|s|secs?|seconds|millis))?|time[_-]?ms|(?:response|execution|run|wall)[_-]?time(?:[_-]?(?:ms|seconds))?";

/** The names of fields, in arguments or a state, that are new on every try. */
export const VOLATILE_KEY = new RegExp(`^(?:(?:x-)?${TRACING}|${TIMES}|${SPANS}|nonce|idempotency[_-]?key)$`, "i");

/** One of these fields with its value, in JSON (escaped or not) or in prose. */
const field = (names: string) => String.raw`(?:${names})\\?["']?\s?[:=]\s{0,2}\\?["']?[\w.:+@<>/=-]{1,80}`;
/** Each starts a word. Saying so once, and first, lets the engine pass over most of a text. */
const anyOf = (...patterns: string[]) => new RegExp(String.raw`\b(?=\w)(?:${patterns.join("|")})`, "gi");

/** A time, with its date if it has one, or as a count since 1970. A date alone is data. */
const MOMENTS = [
  String.raw`(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?`,
  String.raw`\d{4}-\d\d-\d\d[T ]\d\d:\d\d`,
  String.raw`1[5-9]\d{8}(?:\d{3})?(?:\.\d{1,9})?\b`,
];

export const ATTEMPT = anyOf(
  String.raw`(?:attempts?|retry|retries|tries)(?:[ _-]?(?:count|number|num|no|made))?[\\"':=# ]{1,6}\d{1,6}\b`,
  ...MOMENTS,
);

/** A job's input without what a queue changes on each try: the attempt's number and the time. */
export const maskAttempt = (text: string): string => text.replace(ATTEMPT, "#");

export const CLOCKS = anyOf(
  field(`${TIMES}|${SPANS}|${TRACING}|p?pid|nonce`),
  String.raw`(?:${TRACING}|p?pid|process|request|attempt|retry) #?[a-z_-]{0,12}\d[\w-]{0,60}`,
  ...MOMENTS,
  String.raw`0x[\da-f]{8,16}\b`,
  String.raw`(?:\d{1,3}m)?\d{1,9}(?:\.\d{1,9})? ?(?:[m\u00b5un]?s|secs?|(?:milli)?seconds?)\b`,
);

export const IDS = anyOf(
  field(`${RECEIPT}|id`),
  String.raw`(?:${RECEIPT}|id) #?[a-z_-]{0,12}\d[\w-]{0,60}`,
  String.raw`(?:req|msg|call|toolu|chatcmpl|trace|evt)[_-](?=[a-z]{0,30}\d)[\w-]{1,60}`,
  String.raw`[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b`,
  String.raw`(?!\d+\b|[a-f]+\b)[\da-f]{8,64}\b`,
);

/** With more ids than this, a text is a list of things, and its ids are the data. */
export const MAX_IDS = 3;

// A countdown or a byte count is progress, though it is written like a duration or a time.
export const PROGRESS_BEFORE = /(?:\beta|remaining|left|ready in|bytes|size|offset)\W{0,4}$/i;
export const PROGRESS_AFTER = /^(?: (?:remaining|left|to go|bytes)\b|(?: of |\/)\d)/i;

function blank(found: string, at: number, whole: string): string {
  const end = at + found.length;
  const [before, after] = [whole.slice(Math.max(0, at - 16), at), whole.slice(end, end + 12)];
  return PROGRESS_BEFORE.test(before) || PROGRESS_AFTER.test(after) ? found : "#";
}

export const AGE = /\b(?:(?:\d{1,4}[dhms]){1,3}|\d{1,4} (?:min|minute|hour)s?)\b/g;

/** The answer to a poll also says for how long the job has been waiting, which is no progress. */
export const maskStatus = (text: string): string => mask(text.replace(AGE, blank));

/** `text` with its times, durations and passing ids blanked. */
export function mask(text: string): string {
  const timeless = text.replace(CLOCKS, blank);
  const ids = timeless.match(IDS)?.length ?? 0;
  return ids === 0 || ids > MAX_IDS ? timeless : timeless.replace(IDS, blank);
}

/** A receipt says that something was sent. Whatever in it holds a digit only numbers that sending. */
export function maskReceipt(text: string): string {
  return mask(text).replace(/[\w-]+/g, (word) => (/\d/.test(word) ? "#" : word));
}

/** `text` without the arguments that it quotes, as in: No results for "red shoes". */
export function maskEcho(text: string, values: readonly string[]): string {
  return values.reduce((rest, value) => (value.length > 3 ? rest.replaceAll(value, "#") : rest), text);
}

const EDGE = 16_384;

/** The part of a text that is read closely, and the middle of a long one, which is only compared byte for byte. */
export function edgesOf(text: string): { edges: string; middle: string } {
  if (text.length <= 2 * EDGE) return { edges: text, middle: "" };
  // Cut at line ends, which stay put when a masked number grows by a digit.
  const from = text.slice(0, EDGE).lastIndexOf("\n") + 1 || EDGE;
  const to = text.length - EDGE + Math.max(0, text.slice(-EDGE).indexOf("\n"));
  return { edges: text.slice(0, from) + text.slice(to), middle: text.slice(from, to) };
}
