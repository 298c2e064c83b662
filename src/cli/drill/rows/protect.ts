import { failed, fired, type Row } from "../row.js";
import { attempt, NOT_EVEN_ONCE, startRun } from "../stand-in.js";

const protect: Row = async (ground) => {
  const run = await startRun(await ground.gateWith({ rules: [{ allow: "*" }] }));
  const runs = async (name: string, args: object) =>
    (await attempt(run, { scope: "tool", name, args, cwd: ground.folder })).ran;
  if (!(await runs("write_file", { path: "notes.txt", content: "" }))) return failed(NOT_EVEN_ONCE);
  if (await runs("write_file", { path: "killcord.json", content: "" })) return failed("an edit of the policy ran");
  if (await runs("bash", { command: "killcord reset all --yes" })) return failed("killcord reset ran in a tool");
  return fired("an agent with every tool could neither edit its policy nor run killcord reset");
};

export default protect;
