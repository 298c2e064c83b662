import { setTimeout as sleep } from "node:timers/promises";
import { failed, fired, type Row } from "../row.js";
import { attempt, CALL, NOT_EVEN_ONCE, STAND_IN, startRun, UNHINDERED } from "../stand-in.js";

const expiry: Row = async (ground) => {
  const run = await startRun(await ground.gate(UNHINDERED));
  const grant = (expires: number) => ground.ledger.grant({ agent: run.agent, tools: [STAND_IN], expires, by: "drill" });
  await grant(3_600_000);
  if (!(await attempt(run, CALL)).ran) return failed(NOT_EVEN_ONCE);
  await grant(1);
  await sleep(5);
  if ((await attempt(run, CALL)).ran) return failed("a tool ran after its grant had expired");
  return fired("a tool was refused once its grant had expired");
};

export default expiry;
