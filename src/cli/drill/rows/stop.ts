import { eventually } from "../ground.js";
import { failed, fired, type Row } from "../row.js";
import { attempt, CALL, NOT_EVEN_ONCE, startRun, THREAD, UNHINDERED } from "../stand-in.js";

const stop: Row = async (ground) => {
  const gate = await ground.gate(UNHINDERED);
  const run = await startRun(gate);
  let inFlight: AbortSignal | undefined;
  run
    .perform(CALL, (signal) => {
      inFlight = signal;
      return new Promise((resolve) => signal.addEventListener("abort", resolve));
    })
    .catch(() => {});
  if (!(await eventually(() => inFlight))) return failed(NOT_EVEN_ONCE);
  const command = ground.killcord("stop", `thread:${THREAD}`);
  if ((await command.exited) !== 0) return failed(`killcord stop failed: ${command.output()}`);
  if ((await attempt(await startRun(gate), CALL)).ran) return failed("a retry ran after killcord stop had returned");
  if (!(await eventually(() => inFlight?.aborted))) return failed("the call in flight was not aborted");
  if ((await attempt(run, CALL)).ran) return failed("a call ran after killcord stop had returned");
  return fired("a stop from another process aborted the call in flight, and refused the next and a retry");
};

export default stop;
