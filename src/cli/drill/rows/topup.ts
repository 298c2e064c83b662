import { topup as raise } from "../../../operations/topup.js";
import { failed, fired, type Row } from "../row.js";
import { NOT_EVEN_ONCE, runs, startRun, THREAD } from "../stand-in.js";

const topup: Row = async (ground) => {
  const gate = await ground.gateWith({ rules: [{ allow: "*" }], budgets: [{ id: "drill", calls: 1 }] });
  const retried = async () => runs(await startRun(gate));
  if (!(await retried())) return failed(NOT_EVEN_ONCE);
  await ground.ledger.reset({ target: `thread:${THREAD}`, by: "drill" });
  if (await retried()) return failed("a spent budget let a call run after a reset");
  await raise(ground.ledger, { budget: "drill", amount: "1", by: "drill" });
  if (!(await retried())) return failed("a top-up gave no call back");
  if (await retried()) return failed("a top-up of one call let two run");
  return fired("a reset refunded nothing, and a top-up of one call let exactly one run");
};

export default topup;
