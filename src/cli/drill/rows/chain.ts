import { join } from "node:path";
import { openDatabase } from "../../../ledger/sqlite/driver.js";
import { failed, fired, type Row } from "../row.js";
import { attempt, CALL, startRun, UNHINDERED } from "../stand-in.js";

const TAMPERINGS = {
  "an edited record": "UPDATE records SET at = at + 1 WHERE run = ? AND seq = 2",
  "a removed record": "DELETE FROM records WHERE run = ? AND seq = 2",
};

const chain: Row = async (ground) => {
  const gate = await ground.gate(UNHINDERED);
  const database = openDatabase(join(ground.state, "ledger.db"));
  ground.defer(() => database.close());
  for (const [what, sql] of Object.entries(TAMPERINGS)) {
    const run = await startRun(gate);
    await attempt(run, CALL);
    await run.end("completed");
    const shows = async () => (await ground.ledger.verify({})).faults.some((fault) => fault.run === run.id);
    if (await shows()) return failed("a record that nobody had touched did not verify");
    database.prepare(sql).run(run.id);
    if (!(await shows())) return failed(`${what} went unnoticed`);
  }
  return fired("an edited record and a removed one each broke the hash chain");
};

export default chain;
