import type { Predicate } from "../../../policy/checks/predicates.js";
import { failed, fired, type Row } from "../row.js";
import { NOT_EVEN_ONCE, runs, startRun } from "../stand-in.js";

const drill: Predicate = {
  version: 1,
  check: async ({ args }) => (args as { answer?: boolean }).answer ?? Promise.reject(new Error("It has no answer.")),
};

const predicate: Row = async (ground) => {
  const rules = [{ allow: "*", predicate: "drill@1" }];
  const run = await startRun(await ground.gateWith({ rules }, { predicates: { drill } }));
  if (!(await runs(run, { answer: true }))) return failed(NOT_EVEN_ONCE);
  if (await runs(run, { answer: false })) return failed("a call ran though its predicate said no");
  if (await runs(run, {})) return failed("a call ran though its predicate threw");
  return fired("a call was refused when its predicate said no, and when it threw");
};

export default predicate;
