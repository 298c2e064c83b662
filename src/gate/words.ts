import { tokensOf } from "../policy/tokens.js";
import { digest, fingerprint } from "../text/fingerprint.js";

/** What follows this many characters of one message is not heard. */
const LONGEST_TEXT = 1_000_000;
const MOST_KEPT = 10_000;

/** What the user has said, as keyed fingerprints of its tokens, for `from_user`. */
export class Words {
  readonly #key: string;
  readonly #sequences: Set<string>;
  readonly #heard = new Set<string>();

  constructor(key: string, sequences: readonly string[]) {
    this.#key = key;
    this.#sequences = new Set(sequences.toReversed());
  }

  #disguise(tokens: readonly string[]): string {
    return ` ${tokens.map((token) => fingerprint(this.#key, token).slice(0, 16)).join(" ")} `;
  }

  /** Returns the sequences that are new. */
  hear(texts: readonly string[]): string[] {
    const added: string[] = [];
    for (const text of texts) {
      const id = digest(text);
      if (this.#heard.has(id)) continue;
      this.#heard.add(id);
      for (const tokens of tokensOf(text.slice(0, LONGEST_TEXT))) {
        const sequence = this.#disguise(tokens);
        if (tokens.length > 0 && !this.#sequences.has(sequence)) added.push(sequence);
        this.#sequences.add(sequence);
      }
    }
    for (const kept of [this.#heard, this.#sequences]) {
      for (const oldest of kept) {
        if (kept.size <= MOST_KEPT) break;
        kept.delete(oldest);
      }
    }
    return added;
  }

  said(tokens: readonly string[]): boolean {
    if (tokens.length === 0) return false;
    const wanted = this.#disguise(tokens);
    for (const sequence of this.#sequences) if (sequence.includes(wanted)) return true;
    return false;
  }
}
