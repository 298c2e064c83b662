// The edition names the state of all that is published. Each action reads it with its run, at no extra query.
import { newId } from "../settings.js";
import { execute, one, type Work } from "../transaction.js";

/** A column for a `SELECT`. It is NULL in a ledger where nothing was ever published. */
export const EDITION = "(SELECT value FROM settings WHERE name = 'edition') AS edition";

export interface Edition {
  readonly edition: string | null;
}

export function* currentEdition(): Work<string | undefined> {
  return (yield* one<Edition>(`SELECT ${EDITION}`))?.edition ?? undefined;
}

/** It is random, so what is remembered under one is true of no other ledger, and of no change that was rolled back. */
export function* newEdition(): Work<string> {
  const edition = newId();
  yield* execute(
    "INSERT INTO settings (name, value) VALUES ('edition', ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
    edition,
  );
  return edition;
}
