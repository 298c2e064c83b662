// Captured content lies beside the records and spans that it belongs to, so that it can be pruned without them.

import { digest } from "../../text/fingerprint.js";
import { parseJson, stringifyJson } from "../../text/json.js";
import type { Content } from "../entities.js";
import type { ContentRef } from "../traces.js";
import { all, execute, one, placeholders, type Transaction, type Work } from "./transaction.js";

const MAX_SLOTS = 500;

export const recordContent = (seq: number): string => `r${seq}`;
export const spanContent = (place: number): string => `s${place}`;

export function* keepContent(tx: Transaction, run: string, id: string, content: Content): Work<ContentRef> {
  const { value, ...ref } = content;
  if (value === undefined) return ref;
  const body = stringifyJson(content);
  yield* execute("INSERT INTO contents (run, id, at, body) VALUES (?, ?, ?, ?)", run, id, tx.now, body);
  return { ...ref, digest: digest(body) };
}

export function* readContent(_: Transaction, { run, id }: { run: string; id: string }): Work<Content> {
  const row = yield* one<{ body: string }>("SELECT body FROM contents WHERE run = ? AND id = ?", run, id);
  return row ? (parseJson(row.body) as Content) : { mark: "missing" };
}

/** Those of `ids` that have not been pruned, each with its JSON if `whole`. */
export function* keptContents(run: string, ids: readonly string[], whole: boolean): Work<Map<string, string>> {
  const kept = new Map<string, string>();
  for (let from = 0; from < ids.length; from += MAX_SLOTS) {
    const some = ids.slice(from, from + MAX_SLOTS);
    // Padded to a power of two, so that few statements are ever prepared.
    const padded = [...some, ...Array<string>(2 ** Math.ceil(Math.log2(some.length)) - some.length).fill("")];
    const rows = yield* all<{ id: string; body: string }>(
      `SELECT id, ${whole ? "body" : "'' AS body"} FROM contents WHERE run = ? AND id IN (${placeholders(padded)})`,
      run,
      ...padded,
    );
    for (const { id, body } of rows) kept.set(id, body);
  }
  return kept;
}

/** The content that a reference points to, given what is stored under it. */
export function contentOfRef({ digest, ...ref }: ContentRef, body: string | null | undefined): Content {
  if (digest === undefined) return ref;
  if (body === undefined || body === null) return { mark: "missing" };
  return body === "" ? ref : (parseJson(body) as Content);
}
