import pg from "pg";
import { postgresStore } from "../../dist/ledger/postgres/store.js";

const EMPTY = `DO $$ DECLARE name text; BEGIN
  FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'killcord' LOOP
    EXECUTE format('DELETE FROM killcord.%I', name)
      || CASE name WHEN 'settings' THEN ' WHERE name NOT IN (''key'', ''format'')' ELSE '' END;
  END LOOP;
END $$`;

/** Stores on one database, for one test after another. Tables and connections cost far more to make than to reuse. */
export function reusedStores(url) {
  const owner = new pg.Pool({ connectionString: url, max: 1 }).on("error", () => {});
  const stores = [];
  let now;
  return {
    /** Empties the ledger. Each call of the function that it gives has another store, as another server would. */
    async afresh(clock) {
      await owner.query(EMPTY);
      now = clock;
      let used = 0;
      return () => {
        stores[used] ??= postgresStore(url, () => now());
        return stores[used++];
      };
    },
    close: () => Promise.all([owner.end(), ...stores.map(async (store) => (await store).close())]),
  };
}
