import { eventually } from "../ground.js";
import { failed, fired, type Row } from "../row.js";
import { callInFlight, NOT_EVEN_ONCE, runs, startRun, THREAD, UNHINDERED } from "../stand-in.js";

const stop: Row = async (ground) => {
  const gate = await ground.gate(UNHINDERED);
  const run = await startRun(gate);
  const signal = await callInFlight(run);
  if (!signal) return failed(NOT_EVEN_ONCE);
  const command = ground.killcord("stop", `thread:${THREAD}`);
  if ((await command.exited) !== 0) return failed(`killcord stop failed: ${command.output()}`);
  if (await runs(await startRun(gate))) return failed("a retry ran after killcord stop had returned");
  if (!(await eventually(() => signal.aborted))) return failed("the call in flight was not aborted");
  if (await runs(run)) return failed("a call ran after killcord stop had returned");
  return fired("a stop from another process aborted the call in flight, and refused the next and a retry");
};

export default stop;
