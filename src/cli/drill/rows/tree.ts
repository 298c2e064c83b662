import { superviseHung } from "../hung-agent.js";
import { failed, fired, type Row } from "../row.js";

const tree: Row = async (ground) => {
  const agent = await superviseHung(ground, "family", ["--no-snapshot"]);
  await ground.killcord("kill", "last", "--grace", "0").exited;
  const survivors = agent.survivors();
  if (survivors.length > 0)
    return failed(`${survivors.length} of 3 processes outlived the kill: ${survivors.join(", ")}`);
  return fired("a child in a session of its own and a daemon that forked twice died with the agent");
};

export default tree;
