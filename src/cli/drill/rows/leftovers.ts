import { readFileSync } from "node:fs";
import { thisSystem } from "../../../supervisor/tree/this-system.js";
import { HANG } from "../hung-agent.js";
import { failed, fired, type Row } from "../row.js";

const AGENT = `
const child = require("node:child_process").spawn(process.execPath, ["-e", "${HANG}"], { stdio: "ignore" });
require("node:fs").writeFileSync("pid", String(child.pid));
child.unref();
`;

const leftovers: Row = async (ground) => {
  const file = ground.write("pid", "");
  const flags = ["--timeout", "1h", "--grace", "0", "--no-snapshot"];
  const supervisor = ground.killcord("run", ...flags, "--", process.execPath, ground.write("agent.cjs", AGENT));
  await supervisor.exited;
  const pid = Number(readFileSync(file, "utf8"));
  if (!pid) return failed(`the stand-in agent did not start: ${supervisor.output()}`);
  if (!thisSystem.find(pid)) return fired("a process that an agent under --timeout left behind was ended");
  await ground.killcord("kill", "all", "--grace", "0").exited;
  return failed("a process that an agent left behind escaped its --timeout");
};

export default leftovers;
