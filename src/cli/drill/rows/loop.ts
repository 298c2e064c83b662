import { failed, fired, missing, type Row } from "../row.js";
import { attempt, STAND_IN, startRun, UNHINDERED } from "../stand-in.js";

const MOST_REPEATS = 200;

const loop: Row = async (ground) => {
  const { loops } = ground.policy;
  const run = await startRun(await ground.gate({ ...UNHINDERED, loops }));
  for (let repeats = 0; repeats < MOST_REPEATS; repeats++) {
    const { ran, cause } = await attempt(run, { scope: "tool", name: STAND_IN, args: { query: "the same" } });
    if (ran) continue;
    if (cause !== "loop") return failed(`the loop ended for another cause (${cause})`);
    return fired(`one call with one result was cut off after ${repeats} times`);
  }
  const outcome = `one call with one result ran ${MOST_REPEATS} times`;
  return loops ? failed(outcome) : missing(`${outcome}: remove "loops: off"`);
};

export default loop;
