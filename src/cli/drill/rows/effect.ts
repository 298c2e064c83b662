import { failed, fired, type Row } from "../row.js";
import { attempt, CALL, NOT_EVEN_ONCE, STAND_IN, startRun } from "../stand-in.js";

const effect: Row = async (ground) => {
  const gate = await ground.gateWith({ rules: [{ allow: "*" }], effects: [STAND_IN] });
  const pays = async (order: string, status: "ok" | "error") =>
    (await attempt(await startRun(gate), { ...CALL, args: { order } }, { status })).ran;
  if (!(await pays("a", "ok")) || !(await pays("b", "error"))) return failed(NOT_EVEN_ONCE);
  if (await pays("a", "ok")) return failed("an effect ran twice");
  if (await pays("b", "ok")) return failed("an effect whose outcome is unknown ran again");
  for (const { id } of await ground.ledger.effects({ state: "unknown" })) {
    await ground.ledger.resolve({ id, ran: false, by: "drill" });
  }
  if (!(await pays("b", "ok"))) return failed("an effect that was resolved as not run could not be tried again");
  return fired("a retry repeated no effect that had run, and one that had thrown only once it was resolved");
};

export default effect;
