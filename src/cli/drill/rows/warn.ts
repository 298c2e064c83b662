import { failed, fired, type Row } from "../row.js";
import { runs, startRun } from "../stand-in.js";

const warn: Row = async (ground) => {
  const notesAfter = async (calls: number, fields: object) => {
    const run = await startRun(await ground.gateWith({ rules: [{ allow: "*" }], ...fields }));
    for (let call = 0; call < calls; call++) await runs(run);
    return run.notes();
  };
  if ((await notesAfter(1, { budgets: [{ calls: 2, warn: 0.5 }] })).length === 0) {
    return failed("the model was not told that a budget was nearly spent");
  }
  if ((await notesAfter(3, { loops: { nudge: 3 } })).length === 0) return failed("the model was not nudged in a loop");
  return fired("before any stop, the model was told of a budget that was half spent, and nudged in a loop");
};

export default warn;
