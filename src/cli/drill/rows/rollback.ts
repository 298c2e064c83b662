import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findProgram } from "../../../host/find-program.js";
import { superviseHung } from "../hung-agent.js";
import { failed, fired, type Row, skipped } from "../row.js";

const rollback: Row = async (ground) => {
  if (!findProgram("git", ground.env)) return skipped("snapshots need git on the PATH");
  const kept = join(ground.folder, "kept.txt");
  writeFileSync(kept, "the user's");
  const agent = await superviseHung(ground, "vandal", ["--rollback"]);
  await ground.killcord("kill", "last", "--grace", "0").exited;
  await agent.supervisor.exited;
  if (readFileSync(kept, "utf8") !== "the user's")
    return failed(`an edit was not undone: ${agent.supervisor.output()}`);
  if (existsSync(join(ground.folder, "litter.txt"))) return failed("a file that the agent created was not removed");
  return fired("a killed agent's edit was undone, and the file that it created was removed");
};

export default rollback;
