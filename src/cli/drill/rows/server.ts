import { openGate } from "../../../gate/gate.js";
import { startFleet } from "../fleet.js";
import { eventually } from "../ground.js";
import { failed, fired, type Row } from "../row.js";
import { callInFlight, NOT_EVEN_ONCE, rejects, runs, startRun, UNHINDERED } from "../stand-in.js";

const server: Row = async (ground) => {
  const astray = openGate({ policy: { ...ground.policy, ledger: "server" }, env: ground.env });
  if (!(await rejects(astray.then((gate) => gate.close())))) {
    return failed("an agent under ledger: server fell back to a local ledger");
  }
  const fleet = await startFleet(ground);
  const [agent, operator] = [await fleet.enlist("drill"), await fleet.connect("operator", "operator")];
  const signal = await callInFlight(agent.run);
  if (!signal) return failed(NOT_EVEN_ONCE);
  await operator.ledger.latch({ target: "agent:drill", level: "stop", by: "drill" });
  const retry = await startRun(await ground.gate({ ...UNHINDERED, agent: "drill" }, agent));
  if (await runs(retry)) return failed("a call ran after an operator's stop through the server");
  if (!(await eventually(() => signal.aborted))) return failed("the call in flight was not aborted");
  return fired("an operator's stop through a server aborted an agent's call in flight, and refused its next");
};

export default server;
