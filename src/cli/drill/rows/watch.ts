import { spawn } from "node:child_process";
import { eventually } from "../ground.js";
import { HANG } from "../hung-agent.js";
import { failed, fired, type Row } from "../row.js";

const watch: Row = async (ground) => {
  const child = spawn(process.execPath, ["-e", HANG], { env: ground.env, stdio: "ignore", detached: true });
  ground.defer(() => child.on("error", () => {}).kill("SIGKILL"));
  const watching = ground.killcord("watch", `${child.pid}`, "--no-snapshot", "--grace", "0");
  await watching.exited;
  const { reached } = await ground.ledger.latch({ target: "all", level: "kill", by: "drill" });
  if (reached.length === 0) return failed(`the process was not watched: ${watching.output()}`);
  if (!(await eventually(() => child.signalCode ?? child.exitCode))) return failed("a watched process outlived a kill");
  // Its watcher writes to the scratch folder until then.
  await eventually(async () => (await ground.ledger.runs({ state: "running" })).length === 0);
  return fired("a process that was already running was watched, and a kill ended it");
};

export default watch;
