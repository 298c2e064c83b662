// A MinHash of a set of words: the share of places at which two signatures agree estimates `similarity`.
import { createHash } from "node:crypto";

const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const LONGEST = 64;

function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x7feb352d);
  const twice = Math.imul(once ^ (once >>> 15), 0x846ca68b);
  return twice ^ (twice >>> 16);
}

interface Cipher {
  readonly key: string;
  readonly alphabet: string;
  readonly shifts: Uint8Array;
}

let latest: Cipher | undefined;

/**
 * The key shuffles the alphabet and shifts it for each place, and has no say in which word wins the place. Signatures
 * under different keys cannot be matched, yet a recording gets the same verdict under every key.
 */
function cipherOf(key: string): Cipher {
  if (latest?.key === key) return latest;
  const noise = createHash("shake256", { outputLength: ALPHABET.length + LONGEST })
    .update(`signature:${key}`)
    .digest();
  const rest = [...ALPHABET];
  const alphabet = [...noise.subarray(0, ALPHABET.length)].flatMap((draw) => rest.splice(draw % rest.length, 1));
  latest = { key, alphabet: alphabet.join(""), shifts: noise.subarray(ALPHABET.length) };
  return latest;
}

// Making a typed array costs more than filling one.
const least = new Int32Array(LONGEST);
const letters = Buffer.alloc(LONGEST);

export function signatureOf(words: Iterable<string>, length: 32 | 64, key: string): string {
  least.fill(0x7fffffff);
  for (const word of words) {
    let hash = 0x811c9dc5 | 0;
    for (let at = 0; at < word.length; at++) hash = Math.imul(hash ^ word.charCodeAt(at), 0x01000193);
    for (let place = 0; place < length; place++) {
      const value = scramble(hash);
      if (value < (least[place] as number)) least[place] = value;
      hash = (hash + (0x9e3779b9 | 0)) | 0;
    }
  }
  const { alphabet, shifts } = cipherOf(key);
  for (let place = 0; place < length; place++)
    letters[place] = alphabet.charCodeAt(((least[place] as number) + (shifts[place] as number)) & 63);
  return letters.toString("latin1", 0, length);
}

export function agreement(a: string, b: string): number {
  let same = 0;
  for (let place = 0; place < a.length; place++) if (a.charCodeAt(place) === b.charCodeAt(place)) same++;
  return same / a.length;
}
