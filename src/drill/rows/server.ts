import { openGate } from "../../gate/gate.js";
import { httpKeyring } from "../../ledger/http/keyring.js";
import type { Role } from "../../ledger/keys.js";
import { localStore, openLedger } from "../../ledger/open.js";
import { startServer } from "../../server/server.js";
import { failed, fired, type Row } from "../row.js";
import { CONTROL_FAILED, callInFlight, PERMISSIVE, rejects, runs, startRun } from "../stand-in.js";
import { eventually, type Testbed } from "../testbed.js";

/** A real server on loopback, over the testbed's ledger. */
async function startFleet(testbed: Testbed) {
  const store = localStore(testbed.env);
  testbed.defer(() => store.close());
  const server = await startServer({ store, port: 0, env: testbed.env, warn() {} });
  testbed.defer(() => server.close());
  const connect = async (role: Role, name: string) => {
    const { key } = await server.keyring.add({ role, name, by: "drill" });
    const env = { ...testbed.env, KILLCORD_URL: server.address, KILLCORD_KEY: key };
    const ledger = await openLedger({ env });
    testbed.defer(() => ledger.close());
    return { env, ledger };
  };
  return {
    connect,
    /** An agent that reaches the ledger only through the server, and a run of its. */
    async startAgent(agent: string) {
      const client = await connect("agent", agent);
      return { ...client, run: await startRun(await testbed.gate({ ...PERMISSIVE, agent }, client)) };
    },
  };
}

export const server: Row = async (testbed) => {
  const withoutServer = openGate({ policy: { ...testbed.policy, ledger: "server" }, env: testbed.env });
  if (!(await rejects(withoutServer.then((gate) => gate.close())))) {
    return failed("an agent under ledger: server fell back to a local ledger");
  }
  const fleet = await startFleet(testbed);
  const [agent, operator] = [await fleet.startAgent("drill"), await fleet.connect("operator", "operator")];
  const signal = await callInFlight(agent.run);
  if (!signal) return failed(CONTROL_FAILED);
  await operator.ledger.latch({ target: "agent:drill", level: "stop", by: "drill" });
  const retry = await startRun(await testbed.gate({ ...PERMISSIVE, agent: "drill" }, agent));
  if (await runs(retry)) return failed("a call ran after an operator's stop through the server");
  if (!(await eventually(() => signal.aborted))) return failed("the call in flight was not aborted");
  return fired("an operator's stop through a server aborted an agent's call in flight, and refused its next");
};

const by = "drill";

export const keys: Row = async (testbed) => {
  const fleet = await startFleet(testbed);
  const [rogue, other] = [await fleet.startAgent("rogue"), await fleet.startAgent("other")];
  if (!(await runs(other.run))) return failed(CONTROL_FAILED);
  await rejects(rogue.ledger.latch({ target: "agent:other", level: "stop", by }));
  if ((await testbed.ledger.latches({})).length > 0) return failed("one agent's key stopped another agent");

  await testbed.ledger.latch({ target: "agent:rogue", level: "stop", by });
  await rejects(rogue.ledger.reset({ target: "agent:rogue", by }));
  if ((await testbed.ledger.latches({})).length === 0) return failed("an agent's key reset its own stop");

  const keyring = await httpKeyring((await fleet.connect("admin", "admin")).env);
  testbed.defer(() => keyring.close());
  const signal = await callInFlight(other.run);
  if (!signal) return failed(CONTROL_FAILED);
  await keyring.revoke({ id: "other", by });
  const retry = testbed.gate({ ...PERMISSIVE, agent: "other" }, other).then((gate) => startRun(gate));
  if (await retry.then(runs, () => false)) return failed("a call ran after its agent's key was revoked");
  if (!(await eventually(() => signal.aborted))) return failed("a revoked key's call in flight was not aborted");
  if (!(await rejects(other.ledger.runs({ agent: "other" })))) return failed("a key could read after it was revoked");
  return fired("an agent's key could neither stop another agent nor reset its own stop, and was refused once revoked");
};
