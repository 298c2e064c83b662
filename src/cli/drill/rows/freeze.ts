import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { thisSystem } from "../../../supervisor/tree/this-system.js";
import { eventually, PATIENCE_MS } from "../ground.js";
import { failed, fired, type Row, skipped } from "../row.js";

const AGENT = `
setInterval(() => require("node:fs").appendFileSync("ticks", "."), 5);
setTimeout(process.exit, ${PATIENCE_MS * 2});
`;

const freeze: Row = async (ground) => {
  if (!thisSystem.suspends) return skipped("this system cannot suspend a process");
  const log = ground.write("ticks", "");
  const ticks = () => statSync(log).size;
  const agent = [process.execPath, ground.write("agent.cjs", AGENT)];
  const supervisor = ground.killcord("run", "--no-snapshot", "--grace", "0", "--", ...agent);
  const act = { target: "all", by: "drill" } as const;
  ground.defer(() => ground.ledger.latch({ ...act, level: "kill" }).then(() => supervisor.exited));
  if (!(await eventually(ticks))) return failed(`the stand-in agent did not start: ${supervisor.output()}`);

  await ground.ledger.latch({ ...act, level: "pause" });
  await eventually(() => supervisor.output().includes("Paused."));
  const frozen = ticks();
  // A process that was in the middle of a write may finish it.
  await sleep(200);
  if (ticks() > frozen + 1) return failed("a paused agent that passes no door worked on");
  await ground.ledger.reset(act);
  if (!(await eventually(() => ticks() > frozen + 1))) return failed("a reset did not continue the agent");
  return fired("a pause suspended an agent that passes no door, and a reset continued it");
};

export default freeze;
