import pg from "pg";

/** Gives a function that makes one bare transaction: a locked read, an update and an insert. */
export function bareTransactions(url) {
  const pool = new pg.Pool({ connectionString: url, max: 10, allowExitOnIdle: true }).on("error", () => {});
  return async (row, order) => {
    const client = await pool.connect();
    const ask = (name, text, ...values) => client.query({ name, text, values });
    try {
      await client.query("BEGIN");
      const { rows } = await ask("read", "SELECT spent FROM bare_totals WHERE id = $1 FOR UPDATE", row);
      await ask("update", "UPDATE bare_totals SET spent = $1 WHERE id = $2", rows[0].spent + 5, row);
      await ask(
        "insert",
        "INSERT INTO bare_records (body) VALUES ($1)",
        JSON.stringify({ name: "issue_refund", order }),
      );
      await client.query("COMMIT");
    } finally {
      client.release();
    }
  };
}
