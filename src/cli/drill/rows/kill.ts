import { superviseHung } from "../hung-agent.js";
import { failed, fired, type Row } from "../row.js";

const kill: Row = async (ground) => {
  const agent = await superviseHung(ground, "alone", ["--no-snapshot"]);
  const command = ground.killcord("kill", "last", "--grace", "100ms");
  const code = await command.exited;
  if (agent.survivors().length > 0) return failed(`a hung child outlived killcord kill: ${command.output()}`);
  if (code !== 0) return failed(`killcord kill failed: ${command.output()}`);
  const exit = await agent.supervisor.exited;
  if (exit !== 3) return failed(`the child ended, but killcord run exited with ${exit} instead of 3`);
  return fired("a hung child that ignores SIGTERM was killed");
};

export default kill;
