import { setTimeout as sleep } from "node:timers/promises";
import { failed, fired, type Row } from "../row.js";
import { NOT_EVEN_ONCE, rejects, runs, STAND_IN, startRun, UNHINDERED } from "../stand-in.js";

const expiry: Row = async (ground) => {
  const run = await startRun(await ground.gate(UNHINDERED));
  const grant = (expires: number) => ground.ledger.grant({ agent: run.agent, tools: [STAND_IN], expires, by: "drill" });
  await grant(3_600_000);
  if (!(await runs(run))) return failed(NOT_EVEN_ONCE);
  await grant(1);
  await sleep(5);
  if (await runs(run)) return failed("a tool ran after its grant had expired");

  const held = await startRun(await ground.gateWith({ rules: [{ review: "*" }], reviews: { expires: "1ms" } }));
  const heldRuns = () => runs(held, {}, { name: "held" });
  await heldRuns();
  await sleep(5);
  for (const { id } of await ground.ledger.reviews({}))
    await rejects(ground.ledger.decide({ id, approve: true, by: "drill" }));
  if (await heldRuns()) return failed("a call ran on an approval that came after its review had expired");
  return fired("a tool was refused once its grant had expired, and so was an approval once its review had");
};

export default expiry;
