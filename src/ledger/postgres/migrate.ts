import { MIGRATIONS } from "../rules/schema.js";
import { initialise } from "../rules/settings.js";
import { contextCache } from "../rules/transaction.js";
import { TransactionAttempt } from "./attempt.js";
import type { Connection } from "./connection.js";
import { LEDGER_LOCK } from "./locks.js";

const DIALECT = {
  serial: "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
  clustered: "",
  labels: {
    // Postgres refuses the escapes of NUL and of half a surrogate pair. They become U+FFFD, as in `storable`.
    table: String.raw`json_each_text(regexp_replace(runs.labels, E'\\\\u(0000|d[89a-f]..)', E'\\\\ufffd', 'g')::json)`,
    value: "entry.value",
  },
};

// These rows are rewritten at every action. Room on the page keeps that out of the indexes, and a loop window of a few
// kilobytes is cheaper left whole than compressed and moved to a table of its own.
const STORAGE = `ALTER TABLE runs SET (fillfactor = 70); ALTER TABLE totals SET (fillfactor = 70);
  ALTER TABLE windows SET (fillfactor = 30, toast_tuple_target = 8160)`;

// The catalogue is read as a table, because a lookup by name may not yet see what another server has just made.
const SURVEY = `SELECT current_setting('server_encoding') AS encoding, pg_namespace.oid AS schema, pg_class.oid AS settings
  FROM (VALUES (1)) AS one LEFT JOIN pg_namespace ON nspname = 'killcord'
  LEFT JOIN pg_class ON relnamespace = pg_namespace.oid AND relname = 'settings'`;

async function survey(connection: Connection): Promise<{ format: number; hasSchema: boolean }> {
  const [{ encoding, schema, settings } = {}] = await connection.rows(SURVEY);
  if (encoding !== "UTF8") throw new Error(`its encoding is ${encoding}: create the database with ENCODING 'UTF8'`);
  const [row] = settings ? await connection.rows("SELECT value FROM killcord.settings WHERE name = 'format'") : [];
  const format = Number(row?.value ?? 0);
  if (format > MIGRATIONS.length) {
    throw new Error(`its format is ${format}, and this killcord knows only ${MIGRATIONS.length}: upgrade killcord`);
  }
  return { format, hasSchema: schema !== null };
}

/** Brings the database to this killcord's format. If it rejects, the connection must be closed. */
export async function migrate(connection: Connection): Promise<void> {
  if ((await survey(connection)).format === MIGRATIONS.length) return;
  await connection.script(`SELECT pg_advisory_lock(${LEDGER_LOCK})`);
  const { format, hasSchema } = await survey(connection);
  if (format < MIGRATIONS.length) {
    // Text is compared byte by byte, as in SQLite, whatever the database's locale.
    const changes = MIGRATIONS.slice(format).map((migration) =>
      migration(DIALECT).replace(/\bTEXT\b/g, 'TEXT COLLATE "C"'),
    );
    await connection.script(`BEGIN; ${hasSchema ? "" : "CREATE SCHEMA killcord;"} ${changes.join(";")}; ${STORAGE};
      INSERT INTO settings (name, value) VALUES ('format', '${MIGRATIONS.length}')
        ON CONFLICT (name) DO UPDATE SET value = excluded.value`);
    // It carries on the transaction that is open, and commits it.
    await new TransactionAttempt(connection, "operator", contextCache()).perform(initialise);
  }
  await connection.script(`SELECT pg_advisory_unlock(${LEDGER_LOCK})`);
}
