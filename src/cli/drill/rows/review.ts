import { failed, fired, type Row } from "../row.js";
import { attempt, CALL, startRun } from "../stand-in.js";

const review: Row = async (ground) => {
  const { ledger } = ground;
  const run = await startRun(await ground.gateWith({ rules: [{ review: "*" }] }));
  const pays = async (cents: number) => (await attempt(run, { ...CALL, args: { cents } })).ran;
  if (await pays(1)) return failed("a call ran before its review");
  const [pending] = await ledger.reviews({ state: "pending" });
  if (!pending) return failed("no review was opened");
  await ledger.decide({ id: pending.id, approve: true, by: "drill" });
  if (await pays(2)) return failed("an approval let a call with other arguments run");
  if (!(await pays(1))) return failed("the approved call could not run");
  if (await pays(1)) return failed("one approval let a call run twice");
  return fired("a call waited for its approval, which let exactly that call run, once");
};

export default review;
