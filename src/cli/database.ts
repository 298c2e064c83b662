import { InputError } from "../errors.js";
import { localStore } from "../ledger/open.js";
import type { Store } from "../ledger/store.js";

export const DATABASE_FLAG = {
  database: {
    type: "string",
    value: "URL",
    about: "A postgres:// URL. Default: KILLCORD_DATABASE_URL, or else the ledger in KILLCORD_HOME",
  },
} as const;

/** The database that a server serves. */
export async function openStore(flag: string | undefined): Promise<Store> {
  const url = flag ?? (process.env.KILLCORD_DATABASE_URL || undefined);
  if (url === undefined) return localStore(process.env);
  if (!/^postgres(ql)?:\/\//.test(url)) {
    const place = flag === undefined ? "KILLCORD_DATABASE_URL" : "--database";
    throw new InputError(`${place} needs a URL such as postgres://user@host/name. Leave it out for the local ledger.`);
  }
  return (await import("../ledger/postgres/store.js")).postgresStore(url);
}
