import { postgresStore } from "../../dist/ledger/postgres/store.js";
import { ledgerOn } from "../../dist/ledger/store.js";
import { query } from "../support/postgres.js";

/** Emptying the tables costs far less than making them again. */
const EMPTY = `DO $$ DECLARE name text; BEGIN
  FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'killcord' LOOP
    EXECUTE format('DELETE FROM killcord.%I', name)
      || CASE name WHEN 'settings' THEN ' WHERE name NOT IN (''key'', ''format'')' ELSE '' END;
  END LOOP;
END $$`;

/** Connections to the ledger at `url`, emptied, as the contract suite wants them. Each stands for a server. */
export async function postgresLedgers(t, clock, url) {
  await query(url, EMPTY);
  const opened = [];
  t.after(() => Promise.all(opened.map((ledger) => ledger.close())));
  const connect = async () => {
    const ledger = ledgerOn(await postgresStore(url, clock));
    opened.push(ledger);
    return ledger;
  };
  return { operator: await connect(), connect };
}
