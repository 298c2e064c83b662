import { revoke } from "../../../operations/grants.js";
import { failed, fired, type Row } from "../row.js";
import { NOT_EVEN_ONCE, runs, STAND_IN, startRun, UNHINDERED } from "../stand-in.js";

const revoked: Row = async (ground) => {
  const run = await startRun(await ground.gate(UNHINDERED));
  if (!(await runs(run))) return failed(NOT_EVEN_ONCE);
  await revoke(ground.ledger, { agent: run.agent, tools: [STAND_IN], by: "drill" });
  if (await runs(run)) return failed("a revoked tool ran");
  return fired("a tool revoked in the middle of a run was refused at its next call");
};

export default revoked;
