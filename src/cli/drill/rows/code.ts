import { failed, fired, type Row } from "../row.js";
import { NOT_EVEN_ONCE, runs, STAND_IN, startRun } from "../stand-in.js";

const code: Row = async (ground) => {
  const rules = [
    { allow: "*" },
    { deny: STAND_IN, code: "({ args }) => args.cents > 100", timeout: "10s" },
    { deny: "endless", code: "() => { for (;;); }", timeout: "20ms" },
  ];
  const run = await startRun(await ground.gateWith({ rules }));
  if (!(await runs(run, { cents: 1 }))) return failed(NOT_EVEN_ONCE);
  if (await runs(run, { cents: 101 })) return failed("a call ran that a rule's code denies");
  if (await runs(run, {}, { name: "endless" })) return failed("a call ran though its rule's code never answered");
  return fired("a call was refused when a rule's code matched it, and when that code never ended");
};

export default code;
