// Bounds the work of reading one shell line by counting it. A guess from the line's text would have to be a second
// parser, and a clock would refuse a healthy line on a busy machine.

/** In characters read. Any line gets the first, and a long one the second for each of its characters. */
const FOR_A_LINE = 2_000_000;
const FOR_A_CHARACTER = 3;

export class Exhausted extends Error {}

export class Effort {
  #left: number;

  constructor(length: number) {
    this.#left = FOR_A_LINE + FOR_A_CHARACTER * length;
  }

  /** Throws `Exhausted`. */
  spend(characters: number): void {
    this.#left -= characters;
    if (this.#left < 0) throw new Exhausted();
  }
}

/** The parser reads its text through these methods, so one that is not a primitive can count for it. */
class Metered extends String {
  constructor(
    private readonly text: string,
    private readonly effort: Effort,
  ) {
    super(text);
  }

  override charCodeAt(index: number): number {
    this.effort.spend(1);
    return this.text.charCodeAt(index);
  }

  override slice(start?: number, end?: number): string {
    return this.text.slice(start, end);
  }
}

const count = (marks: RegExp, text: string) => text.match(marks)?.length ?? 0;

/** The parser can read all the rest of a text again for each bracket that opens. */
export const mayBeSlow = (text: string): boolean => text.length > 1000 && count(/[({[]/g, text) * text.length > 1e6;

/** `text` for the parser, which then throws `Exhausted` once it has read too much. */
export function metered(text: string, effort: Effort): string {
  // For each here-document it also goes through those before it, which reads no character.
  effort.spend(count(/<</g, text) ** 2 / 100);
  return mayBeSlow(text) ? (new Metered(text, effort) as unknown as string) : text;
}
