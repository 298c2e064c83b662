import { Unavailable } from "../../../errors.js";
import { failed, fired, type Row } from "../row.js";
import { NOT_EVEN_ONCE, runs, startRun, UNHINDERED } from "../stand-in.js";

const closed: Row = async (ground) => {
  const rules = [{ allow: "*" }, { deny: "*", when: "args.cents > 100" }];
  const judged = await startRun(await ground.gateWith({ rules }));
  if (!(await runs(judged, { cents: 1 }))) return failed(NOT_EVEN_ONCE);
  if (await runs(judged)) return failed("a call ran though a rule could not be judged on it");

  const ledger = {
    ...ground.ledger,
    admit: () => Promise.reject(new Unavailable("The drill has cut the ledger off.")),
  };
  const gate = await ground.gate(UNHINDERED, { ledger });
  if (await runs(await startRun(gate))) return failed("a call ran with the ledger out of reach");
  return fired("a call was refused when a rule could not be judged, and when the ledger was out of reach");
};

export default closed;
