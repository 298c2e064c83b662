import { push } from "../../../operations/policies/publishing.js";
import { failed, fired, type Row } from "../row.js";
import { NOT_EVEN_ONCE, runs, STAND_IN, startRun, UNHINDERED } from "../stand-in.js";

const published: Row = async (ground) => {
  const run = await startRun(await ground.gate(UNHINDERED));
  if (!(await runs(run))) return failed(NOT_EVEN_ONCE);
  const text = JSON.stringify({ rules: [{ deny: STAND_IN }] });
  await push(ground.ledger, { name: "drill", text, post: { agent: run.agent }, by: "drill" });
  if (await runs(run)) return failed("a call ran after a policy that denies it was pushed");
  return fired("a policy pushed in the middle of a run held at its next call");
};

export default published;
