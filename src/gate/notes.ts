import type { Warning } from "../ledger/claims.js";

export const signed = (text: string): string => `killcord: ${text}`;

/** What the model has yet to be told. Of each kind, and for each budget, only the newest is kept. */
export class Notes {
  readonly #texts = new Map<string, string>();

  warn(warnings: readonly Warning[]): void {
    for (const { budget, text } of warnings) this.#texts.set(`budget ${budget}`, signed(text));
  }

  nudge(text: string): void {
    this.#texts.set("nudge", signed(text));
  }

  repeat(note: string): void {
    this.#texts.set("repeat", note);
  }

  drain(): string[] {
    const texts = [...this.#texts.values()];
    this.#texts.clear();
    return texts;
  }
}
