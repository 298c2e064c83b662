import { Denied } from "../../../errors.js";
import type { Run } from "../../../gate/run.js";
import { failed, fired, type Row } from "../row.js";
import { runs, startRun } from "../stand-in.js";

const children: Row = async (ground) => {
  const gate = await ground.gateWith({ rules: [{ allow: "*" }], children: { depth: 1, fanout: 1 } });
  const childOf = (parent: Run) =>
    gate.startRun({ door: "drill", parent }).catch((error) => {
      if (!(error instanceof Denied)) throw error;
      return undefined;
    });
  const root = await startRun(gate);
  const child = await childOf(root);
  if (!child) return failed("a child within the caps could not start");
  if (await childOf(root)) return failed("a second child started under fanout: 1");
  if (await childOf(child)) return failed("a grandchild started under depth: 1");
  await ground.ledger.latch({ target: `run:${root.id}`, level: "stop", by: "drill" });
  if (await runs(child)) return failed("a child went on after its parent was stopped");
  return fired("sub-agents were capped in number and in depth, and stopped with their parent");
};

export default children;
