import { setTimeout as sleep } from "node:timers/promises";
import { revoke as revokeGrant } from "../../operations/grants.js";
import { push } from "../../operations/policies/publishing.js";
import { failed, fired, type Row } from "../row.js";
import { CONTROL_FAILED, PERMISSIVE, rejects, runs, STAND_IN, startRun } from "../stand-in.js";

export const revoke: Row = async (testbed) => {
  const run = await startRun(await testbed.gate(PERMISSIVE));
  if (!(await runs(run))) return failed(CONTROL_FAILED);
  await revokeGrant(testbed.ledger, { agent: run.agent, tools: [STAND_IN], by: "drill" });
  if (await runs(run)) return failed("a revoked tool ran");
  return fired("a tool revoked in the middle of a run was refused at its next call");
};

export const expiry: Row = async (testbed) => {
  const run = await startRun(await testbed.gate(PERMISSIVE));
  const grant = (expires: number) =>
    testbed.ledger.grant({ agent: run.agent, tools: [STAND_IN], expires, by: "drill" });
  await grant(3_600_000);
  if (!(await runs(run))) return failed(CONTROL_FAILED);
  await grant(1);
  await sleep(5);
  if (await runs(run)) return failed("a tool ran after its grant had expired");

  const held = await startRun(await testbed.gateWith({ rules: [{ review: "*" }], reviews: { expires: "1ms" } }));
  const heldRuns = () => runs(held, {}, { name: "held" });
  await heldRuns();
  await sleep(5);
  // A list of reviews would mark it as expired, and the decision must be refused without that.
  for (const { review: id } of await testbed.ledger.events({ after: 0 }))
    if (id) await rejects(testbed.ledger.decide({ id, approve: true, by: "drill" }));
  if (await heldRuns()) return failed("a call ran on an approval that came after its review had expired");
  return fired("a tool was refused once its grant had expired, and so was an approval once its review had");
};

export const published: Row = async (testbed) => {
  const run = await startRun(await testbed.gate(PERMISSIVE));
  if (!(await runs(run))) return failed(CONTROL_FAILED);
  const text = JSON.stringify({ rules: [{ deny: STAND_IN }] });
  await push(testbed.ledger, { name: "drill", text, point: { agent: run.agent }, by: "drill" });
  if (await runs(run)) return failed("a call ran after a policy that denies it was pushed");
  return fired("a policy pushed in the middle of a run held at its next call");
};

export const mandatory: Row = async (testbed) => {
  const run = await startRun(await testbed.gate({ ...PERMISSIVE, mode: "observe" }));
  if (!(await runs(run))) return failed(CONTROL_FAILED);
  const text = JSON.stringify({ rules: [{ deny: STAND_IN }] });
  await testbed.ledger.mandate({ name: "drill", text, mandatory: "all", by: "drill" });
  if (await runs(run)) return failed("an agent got round a mandatory policy with mode: observe");
  return fired("a mandatory policy held for an agent whose own policy only observes");
};
