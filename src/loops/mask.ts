// What differs between two runs of the same step without meaning anything. Every pattern is linear: each repetition
// that could backtrack has a bound.

const PASSING = "(?:request|req|trace|span|correlation|message|msg|event|call|invocation|execution|chunk)[ _-]?id";
const TIMES = "timestamp|ts|now|(?:created|updated|sent|checked|fetched|generated)[_-]?at";
const SPANS = "(?:duration|elapsed|latency|took|uptime)(?:[_-]?(?:time|ms|s|secs?|seconds|millis))?|time[_-]?ms";

/** The names of fields, in arguments or a state, that are new on every try. */
export const VOLATILE_KEY = new RegExp(`^(?:(?:x-)?${PASSING}|${TIMES}|${SPANS}|pid|nonce|idempotency[_-]?key)$`, "i");

const VOLATILE = new RegExp(
  [
    // A named field, in JSON (escaped or not) or in prose.
    String.raw`\b(?:${PASSING}|${TIMES}|${SPANS}|id|p?pid|nonce)\\?["']?\s?[:=]\s{0,2}\\?["']?[\w.:+@<>/=-]{1,80}`,
    String.raw`\b(?:${PASSING}|id|p?pid|process|request) #?[a-z_-]{0,12}\d[\w-]{0,60}`,
    String.raw`\b(?:req|msg|call|toolu|chatcmpl|trace|evt)[_-](?=[a-z]{0,30}\d)[\w-]{1,60}`,
    // A time, with its date if it has one. A date alone is data.
    String.raw`\b(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?`,
    String.raw`\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d`,
    String.raw`\b1[5-9]\d{8}(?:\d{3})?(?:\.\d{1,9})?\b`,
    String.raw`\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b`,
    String.raw`\b0x[\da-f]{8,16}\b`,
    String.raw`\b(?:\d{1,3}m)?\d{1,9}(?:\.\d{1,9})? ?(?:[mµun]?s|secs?|(?:milli)?seconds?)\b`,
  ].join("|"),
  "gi",
);

// A countdown is progress, though it is written like a duration.
const COUNTDOWN_BEFORE = /\b(?:eta|remaining|left|ready in|done in about)\W{0,4}$/i;
const COUNTDOWN_AFTER = /^ (?:remaining|left|to go)\b/i;

/** `text` with its times, durations and passing ids blanked. */
export function mask(text: string): string {
  return text.replace(VOLATILE, (found: string, at: number) => {
    const end = at + found.length;
    const countdown =
      COUNTDOWN_BEFORE.test(text.slice(Math.max(0, at - 20), at)) || COUNTDOWN_AFTER.test(text.slice(end, end + 12));
    return countdown ? found : "#";
  });
}

/** A receipt says that something was sent. Whatever in it holds a digit only numbers that sending. */
export function maskReceipt(text: string): string {
  return mask(text).replace(/[\w-]+/g, (word) => (/\d/.test(word) ? "#" : word));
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
