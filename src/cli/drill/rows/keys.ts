import { httpKeyring } from "../../../ledger/http/keyring.js";
import { startFleet } from "../fleet.js";
import { failed, fired, type Row } from "../row.js";
import { NOT_EVEN_ONCE, rejects, runs } from "../stand-in.js";

const by = "drill";

const keys: Row = async (ground) => {
  const fleet = await startFleet(ground);
  const [rogue, other] = [await fleet.enlist("rogue"), await fleet.enlist("other")];
  if (!(await runs(other.run))) return failed(NOT_EVEN_ONCE);
  await rejects(rogue.ledger.latch({ target: "agent:other", level: "stop", by }));
  if ((await ground.ledger.latches({})).length > 0) return failed("one agent's key stopped another agent");

  await ground.ledger.latch({ target: "agent:rogue", level: "stop", by });
  await rejects(rogue.ledger.reset({ target: "agent:rogue", by }));
  if ((await ground.ledger.latches({})).length === 0) return failed("an agent's key reset its own stop");

  const keyring = await httpKeyring((await fleet.connect("admin", "admin")).env);
  ground.defer(() => keyring.close());
  await keyring.revoke({ id: "other", by });
  if (await runs(other.run)) return failed("a call ran after its agent's key was revoked");
  return fired("an agent's key could neither stop another agent nor reset its own stop, and was refused once revoked");
};

export default keys;
