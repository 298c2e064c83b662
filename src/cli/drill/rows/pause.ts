import { eventually } from "../ground.js";
import { failed, fired, type Row } from "../row.js";
import { CALL, runs, startRun, THREAD, UNHINDERED } from "../stand-in.js";

const pause: Row = async (ground) => {
  const { ledger } = ground;
  const run = await startRun(await ground.gate(UNHINDERED));
  const act = { target: `thread:${THREAD}`, by: "drill" } as const;
  await ledger.latch({ ...act, level: "pause" });
  let [ran, over] = [false, false];
  const call = run.perform(CALL, () => {
    ran = true;
  });
  void call
    .catch(() => {})
    .then(() => {
      over = true;
    });
  // By the time that a later call has its answer, so has the first.
  ran = (await runs(run)) || ran;
  if (ran || over) return failed(ran ? "a call ran during a pause" : "a paused call was refused instead of held");
  await ledger.reset(act);
  await eventually(() => over);
  return ran
    ? fired("a call waited through a pause, and ran after the reset")
    : failed("a reset did not end the pause");
};

export default pause;
