import { failed, fired, type Row } from "../row.js";
import { runs } from "../stand-in.js";

const precedent: Row = async (ground) => {
  const { ledger } = ground;
  const gate = await ground.gateWith({ rules: [{ review: "*", memory: { repeat: "all", amounts: "args.cents" } }] });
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

export default precedent;
