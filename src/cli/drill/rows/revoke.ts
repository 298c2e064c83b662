import { revoke } from "../../../operations/grants.js";
import { failed, fired, type Row } from "../row.js";
import { attempt, CALL, NOT_EVEN_ONCE, STAND_IN, startRun, UNHINDERED } from "../stand-in.js";

const revoked: Row = async (ground) => {
  const run = await startRun(await ground.gate(UNHINDERED));
  if (!(await attempt(run, CALL)).ran) return failed(NOT_EVEN_ONCE);
  await revoke(ground.ledger, { agent: run.agent, tools: [STAND_IN], by: "drill" });
  if ((await attempt(run, CALL)).ran) return failed("a revoked tool ran");
  return fired("a tool revoked in the middle of a run was refused at its next call");
};

export default revoked;
