import { failed, fired, type Row } from "../row.js";
import { NOT_EVEN_ONCE, runs, startRun } from "../stand-in.js";

const halt: Row = async (ground) => {
  const gate = await ground.gateWith({ rules: [{ allow: "*" }, { halt: "tripwire" }] });
  const run = await startRun(gate);
  if (!(await runs(run))) return failed(NOT_EVEN_ONCE);
  if (await runs(run, {}, { name: "tripwire" })) return failed("a tool under a halt rule ran");
  if (await runs(await startRun(gate))) return failed("the thread went on after a halt rule");
  return fired("a halt rule refused its call, and all later ones on the thread");
};

export default halt;
