/** Where in a text something was found. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

export type Check = (found: string, match: RegExpExecArray) => boolean;

export interface Detector {
  (text: string): Iterable<Span>;
  /** The patterns that it is made of, for the Python package to run. */
  readonly forms?: readonly { readonly pattern: RegExp; readonly accepts?: Check }[];
}

export type Detectors = Readonly<Record<string, Detector>>;

/**
 * Finds what `pattern` matches and `accepts` confirms. A group named `value` narrows the span to the match's end, and
 * one named `before`, in a look-behind, widens it. The scan stays linear only while every repetition in `pattern` is
 * bounded, or can start at just one place in a run.
 */
export function matching(pattern: RegExp, accepts?: Check): Detector {
  function* find(text: string): Iterable<Span> {
    for (let from = 0; ; ) {
      pattern.lastIndex = from;
      const match = pattern.exec(text);
      if (!match) return;
      const { before = "", value = match[0] } = match.groups ?? {};
      const end = match.index + match[0].length;
      const accepted = !accepts || accepts(before + value, match);
      if (accepted) yield { start: end - value.length - before.length, end };
      // A true find may begin inside a short false one, as a card does after another group of four digits.
      from = accepted || match[0].length > 64 ? end : match.index + 1;
    }
  }
  return Object.assign(find, { forms: [{ pattern, accepts }] });
}

export function anyOf(...detectors: Detector[]): Detector {
  function* find(text: string): Iterable<Span> {
    for (const detector of detectors) yield* detector(text);
  }
  return Object.assign(find, { forms: detectors.flatMap(({ forms }) => forms ?? []) });
}

/** The few characters that stand before a match. */
export const leadOf = ({ input, index }: RegExpExecArray, length: number) =>
  input.slice(Math.max(0, index - length), index);
