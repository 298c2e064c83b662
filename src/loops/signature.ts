// A MinHash of a set of words: the share of places at which two signatures agree estimates `similarity`.
import { createHash } from "node:crypto";

const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const LONGEST = 64;

function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x7feb352d);
  const twice = Math.imul(once ^ (once >>> 15), 0x846ca68b);
  return twice ^ (twice >>> 16);
}

let cipher: { key: string; alphabets: string[] } | undefined;

/**
 * The key shuffles each place's alphabet, and has no say in which word wins the place. Signatures under different
 * keys cannot be matched, yet a recording gets the same verdict under every key.
 */
function alphabetsUnder(key: string): string[] {
  if (cipher?.key === key) return cipher.alphabets;
  const noise = createHash("shake256", { outputLength: LONGEST * ALPHABET.length })
    .update(`signature:${key}`)
    .digest();
  const alphabets = Array.from({ length: LONGEST }, (_, place) => {
    const rest = [...ALPHABET];
    const draws = noise.subarray(place * ALPHABET.length, (place + 1) * ALPHABET.length);
    return Array.from(draws, (draw) => rest.splice(draw % rest.length, 1)).join("");
  });
  cipher = { key, alphabets };
  return alphabets;
}

export function signatureOf(words: Iterable<string>, length: 32 | 64, key: string): string {
  const least = new Int32Array(length).fill(0x7fffffff);
  for (const word of words) {
    let hash = 0x811c9dc5;
    for (let at = 0; at < word.length; at++) hash = Math.imul(hash ^ word.charCodeAt(at), 0x01000193);
    for (let place = 0; place < length; place++) {
      const value = scramble((hash + Math.imul(place, 0x9e3779b9)) | 0);
      if (value < (least[place] as number)) least[place] = value;
    }
  }
  const alphabets = alphabetsUnder(key);
  let signature = "";
  for (let place = 0; place < length; place++) signature += alphabets[place]?.[(least[place] as number) & 63];
  return signature;
}

export function agreement(a: string, b: string): number {
  let same = 0;
  for (let place = 0; place < a.length; place++) if (a.charCodeAt(place) === b.charCodeAt(place)) same++;
  return same / a.length;
}
