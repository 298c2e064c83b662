import { failed, fired, type Row } from "../row.js";
import { runs, startRun } from "../stand-in.js";

export const review: Row = async (testbed) => {
  const { ledger } = testbed;
  const run = await startRun(await testbed.gateWith({ rules: [{ review: "*" }] }));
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
  const edited = await startRun(await testbed.gateWith({ rules: [{ review: "*", when: "args.cents > 0" }] }));
  if (await runs(edited, { cents: 1 })) return failed("an approval outlasted a change of its rule");
  return fired("a call waited for its approval, which let exactly that call run, once, under that rule");
};

export const precedent: Row = async (testbed) => {
  const { ledger } = testbed;
  const gate = await testbed.gateWith({ rules: [{ review: "*", memory: { repeat: "all", amounts: "args.cents" } }] });
  // Each on a thread of its own, where only memory knows of the others.
  const pays = async (cents: number) => runs(await gate.startRun({ door: "drill", parent: null }), { cents });
  const waiting = () => ledger.reviews({ state: "pending" });
  const decide = async (approve: boolean) => {
    for (const { id } of await waiting()) await ledger.decide({ id, approve, by: "drill" });
  };
  if (await pays(5)) return failed("a call ran before its review");
  await decide(true);
  if (!(await pays(4))) return failed("memory did not follow the approval of a larger amount");
  if (await pays(6)) return failed("memory approved more than a person had");
  await decide(false);
  if ((await pays(7)) || (await waiting()).length > 0) return failed("memory did not follow a rejection");
  return fired("a review rule's memory followed an approval up to its amount, and a rejection from its amount");
};
