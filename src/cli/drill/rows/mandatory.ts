import { failed, fired, type Row } from "../row.js";
import { NOT_EVEN_ONCE, runs, STAND_IN, startRun, UNHINDERED } from "../stand-in.js";

const mandatory: Row = async (ground) => {
  const run = await startRun(await ground.gate({ ...UNHINDERED, mode: "observe" }));
  if (!(await runs(run))) return failed(NOT_EVEN_ONCE);
  const text = JSON.stringify({ rules: [{ deny: STAND_IN }] });
  await ground.ledger.mandate({ name: "drill", text, mandatory: "all", by: "drill" });
  if (await runs(run)) return failed("an agent got round a mandatory policy with mode: observe");
  return fired("a mandatory policy held for an agent whose own policy only observes");
};

export default mandatory;
