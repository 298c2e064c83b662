import { failed, fired, type Row } from "../row.js";
import { attempt, CALL, NOT_EVEN_ONCE, startRun } from "../stand-in.js";

const halt: Row = async (ground) => {
  const gate = await ground.gateWith({ rules: [{ allow: "*" }, { halt: "tripwire" }] });
  const run = await startRun(gate);
  if (!(await attempt(run, CALL)).ran) return failed(NOT_EVEN_ONCE);
  if ((await attempt(run, { ...CALL, name: "tripwire" })).ran) return failed("a tool under a halt rule ran");
  if ((await attempt(await startRun(gate), CALL)).ran) return failed("the thread went on after a halt rule");
  return fired("a halt rule refused its call, and all later ones on the thread");
};

export default halt;
