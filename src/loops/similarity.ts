import { edgesOf } from "./mask.js";

const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const WORD = String.raw`([${UNSPACED}]+)|(?:(?![${UNSPACED}])[\p{L}\p{N}\p{M}])+`;
const ASCII_WORD = /[a-z\d]+/g;
const NOT_ASCII = /[\u0080-\uffff]/;

/** Made at its first use, since that takes a millisecond. */
let anyWord: RegExp | undefined;

/** A text's distinct words, in lower case. In a script without spaces, each pair of characters stands for a word. */
export function wordsOf(text: string): Set<string> {
  if (!NOT_ASCII.test(text)) return new Set(text.toLowerCase().match(ASCII_WORD));
  anyWord ??= new RegExp(WORD, "gu");
  const words = new Set<string>();
  for (const [word, unspaced] of text.normalize("NFKC").toLowerCase().matchAll(anyWord)) {
    if (!unspaced || word.length === 1) words.add(word);
    else for (let at = 1; at < word.length; at++) words.add(word.slice(at - 1, at + 1));
  }
  return words;
}

/** How alike two texts are, from 0 to 1: the share of their words that both have, in any script. */
export function similarity(a: string, b: string): number {
  if (a === b) return 1;
  const [ours, theirs] = [wordsOf(edgesOf(a).edges), wordsOf(edgesOf(b).edges)];
  let shared = 0;
  for (const word of ours) if (theirs.has(word)) shared++;
  return shared === 0 ? 0 : shared / (ours.size + theirs.size - shared);
}
