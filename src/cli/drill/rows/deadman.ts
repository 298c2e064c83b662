import { eventually } from "../ground.js";
import { superviseHung } from "../hung-agent.js";
import { failed, fired, type Row } from "../row.js";

const deadman: Row = async (ground) => {
  const agent = await superviseHung(ground, "alone", ["--no-snapshot", "--grace", "0"]);
  agent.supervisor.kill("SIGKILL");
  if (!(await eventually(() => agent.survivors().length === 0)))
    return failed("the agent ran on without its supervisor");
  return fired("the dead man's switch ended the agent when its supervisor got SIGKILL");
};

export default deadman;
