import { hash } from "node:crypto";

/** 128 bits of SHA-256. Cutting it short also keeps a keyed digest from being extended. */
export function digest(text: string): string {
  return hash("sha256", text, "hex").slice(0, 32);
}

/** Stands for `text` without showing it: without `key`, a guess cannot be checked. */
export function fingerprint(key: string, text: string): string {
  return digest(key + text);
}
