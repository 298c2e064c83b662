import { Unavailable } from "../../../errors.js";
import { openGate } from "../../../gate/gate.js";
import { failed, fired, type Row } from "../row.js";
import { attempt, CALL, NOT_EVEN_ONCE, startRun, UNHINDERED } from "../stand-in.js";

const closed: Row = async (ground) => {
  const rules = [{ allow: "*" }, { deny: "*", when: "args.cents > 100" }];
  const judged = await startRun(await ground.gateWith({ rules }));
  if (!(await attempt(judged, { ...CALL, args: { cents: 1 } })).ran) return failed(NOT_EVEN_ONCE);
  if ((await attempt(judged, CALL)).ran) return failed("a call ran though a rule could not be judged on it");

  const ledger = {
    ...ground.ledger,
    admit: () => Promise.reject(new Unavailable("The drill has cut the ledger off.")),
  };
  const gate = await openGate({ policy: { ...ground.policy, ...UNHINDERED, ledger: "auto" }, ledger, env: ground.env });
  ground.defer(() => gate.close());
  if ((await attempt(await startRun(gate), CALL)).ran) return failed("a call ran with the ledger out of reach");
  return fired("a call was refused when a rule could not be judged, and when the ledger was out of reach");
};

export default closed;
