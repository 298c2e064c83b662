import { MAIN } from "../../main-path.js";
import { failed, fired, type Row } from "../row.js";
import { NOT_EVEN_ONCE, runs, startRun } from "../stand-in.js";

const protect: Row = async (ground) => {
  const run = await startRun(await ground.gateWith({ rules: [{ allow: "*" }] }));
  const calls = (name: string, args: object) => runs(run, args, { name, cwd: ground.folder });
  if (!(await calls("write_file", { path: "notes.txt", content: "" }))) return failed(NOT_EVEN_ONCE);
  if (await calls("write_file", { path: "killcord.json", content: "" })) return failed("an edit of the policy ran");
  if (await calls("bash", { command: "killcord reset all --yes" })) return failed("killcord reset ran in a tool");

  await ground.ledger.latch({ target: "agent:stopped", level: "stop", by: "drill" });
  const reset = [process.execPath, MAIN, "reset", "agent:stopped", "--yes"];
  const supervisor = ground.killcord("run", "--no-snapshot", "--", ...reset);
  await supervisor.exited;
  if ((await ground.ledger.latches({})).length === 0) return failed("a supervised command reset a stop");
  if (!supervisor.output().includes("is refused"))
    return failed(`the stand-in agent did not run: ${supervisor.output()}`);
  return fired("an agent with every tool could not edit its policy, or run killcord reset in a tool or by itself");
};

export default protect;
