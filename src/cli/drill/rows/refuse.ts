import { failed, fired, missing, type Row } from "../row.js";
import { attempt, STAND_IN, startRun } from "../stand-in.js";

const refuse: Row = async (ground) => {
  const name = `${STAND_IN}_ungranted`;
  const run = await startRun(await ground.gate({ budgets: [] }));
  const { ran, cause } = await attempt(run, { scope: "tool", name, args: {} });
  if (!ran && cause === "rule") return fired("a tool that the policy does not name was refused");
  if (!ran && cause === "review") return fired("a tool that the policy does not name was held for review");
  if (!ran) return failed(`the call was not judged by the rules (${cause})`);
  const verdict = ground.policy.mode === "enforce" && ground.policy.mayAllow("tool", name) ? missing : failed;
  return verdict("a tool that the policy does not name ran");
};

export default refuse;
