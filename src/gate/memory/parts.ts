// Takes an action's content apart into its amounts, its text and the rest.
import type { MemorySettings } from "../../policy/format/memory.js";

/** Text of so many words is taken for prose, and may be reworded in a call that is rejected again. */
const PROSE = /^\s*(\S+\s+){3}\S/;
/** A word that may be an amount, an address or a name. */
const TELLING = /[\p{N}\p{Sc}\p{Lu}@_/:]|\w\.\w/u;
/** These have a capital only because a sentence begins with them. */
const OPENER = /^(A|An|The|This|That|These|Those|It|Its|I|We|Our|My|Your|There|Please|Thanks?|Sorry|Hi|Hello|Dear)$/;
const NUMBER_WORD =
  /^(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|(twen|thir|for|fif|six|seven|eigh|nine)ty.*|hundreds?|thousands?|\w+illions?|dozens?|half|double|twice|triple|no|not|never|\w+n['’]t|cannot)$/i;

export interface Parts {
  /** The content, with a placeholder for each amount and text. */
  readonly rest: unknown;
  readonly amounts: number[];
  readonly texts: string[];
  /** What must be the same for an approval: prose that the rule does not name, and the telling words of what it does. */
  readonly pinned: string[];
}

function tellingWords(text: string): string {
  const words = text.split(/\s+/).map((word) => word.replace(/^["'“‘(]+|["'”’),.;:!?]{1,4}$/g, ""));
  return words.filter((word) => (TELLING.test(word) && !OPENER.test(word)) || NUMBER_WORD.test(word)).join(" ");
}

/** `content` is JSON, and `root` is what the rule calls it. A field's path goes through a list to each of its items. */
export function partsOf(content: unknown, root: string, settings: MemorySettings): Parts {
  const parts = { amounts: [] as number[], texts: [] as string[], pinned: [] as string[] };
  function walk(value: unknown, path: string): unknown {
    if (typeof value === "number" && value >= 0 && settings.amounts.includes(path)) {
      parts.amounts.push(value);
      return ["amount"];
    }
    if (typeof value === "string") {
      const named = settings.text.includes(path);
      if (!named && !PROSE.test(value)) return value;
      parts.texts.push(value);
      parts.pinned.push(named ? tellingWords(value) : value);
      return ["text"];
    }
    if (Array.isArray(value)) return ["list", ...value.map((item) => walk(item, path))];
    if (typeof value !== "object" || value === null) return value;
    // A key with a dot in it must not pass for a path.
    const step = (key: string) => (path ? `${path}.` : "") + key.replaceAll(".", " ");
    return ["map", ...Object.entries(value).map(([key, item]) => [key, walk(item, step(key))])];
  }
  return { rest: walk(content, root), ...parts };
}
