// The ledger as the checker reads it: straight from its tables, with none of the product's code in between.

/** `select` takes SQL and resolves with rows. */
export async function readBooks(select) {
  const records = await select(
    `SELECT records.id, records.run, seq, records.at, records.body, hash, contents.body AS content FROM records
     LEFT JOIN contents ON contents.run = records.run AND contents.id = 'r' || seq ORDER BY records.id`,
  );
  return {
    runs: await select("SELECT id, agent, thread, parent, door, state, seq, head FROM runs ORDER BY n"),
    totals: await select("SELECT budget, target, spent, reserved, topped FROM totals"),
    effects: await select("SELECT id, thread, tool, state FROM effects ORDER BY n"),
    records: records.map(({ id, run, seq, at, body, hash, content }) => ({
      ...JSON.parse(body),
      ...{ id: Number(id), run, seq: Number(seq), at: Number(at), text: body, hash },
      tag: content ? JSON.parse(content).value?.tag : undefined,
    })),
  };
}

export const LAST_RECORD = "SELECT COALESCE(MAX(id), 0) AS id FROM records";
