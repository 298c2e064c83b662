import { failed, fired, type Row } from "../row.js";
import { runs, startRun } from "../stand-in.js";

const review: Row = async (ground) => {
  const { ledger } = ground;
  const run = await startRun(await ground.gateWith({ rules: [{ review: "*" }] }));
  const pays = (cents: number) => runs(run, { cents });
  if (await pays(1)) return failed("a call ran before its review");
  const [pending] = await ledger.reviews({ state: "pending" });
  if (!pending) return failed("no review was opened");
  await ledger.decide({ id: pending.id, approve: true, by: "drill" });
  if (await pays(2)) return failed("an approval let a call with other arguments run");
  if (!(await pays(1))) return failed("the approved call could not run");
  if (await pays(1)) return failed("one approval let a call run twice");
  for (const { id } of await ledger.reviews({ state: "pending" }))
    await ledger.decide({ id, approve: true, by: "drill" });
  const edited = await startRun(await ground.gateWith({ rules: [{ review: "*" }, { allow: "other" }] }));
  if (await runs(edited, { cents: 1 })) return failed("an approval outlasted a change of the policy");
  return fired("a call waited for its approval, which let exactly that call run, once, under that policy");
};

export default review;
