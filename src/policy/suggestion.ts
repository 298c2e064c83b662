import { nearest } from "../text/nearest.js";

/** `a, b or c` */
export function either(choices: readonly string[]): string {
  return choices.length < 2 ? choices.join("") : `${choices.slice(0, -1).join(", ")} or ${choices.at(-1)}`;
}

/** A sentence that names the nearest choice, or else all of them. */
export function suggestion(word: string, choices: readonly string[]): string {
  const near = nearest(word, choices);
  return near ? `Did you mean "${near}"?` : `Use ${either(choices)}.`;
}
