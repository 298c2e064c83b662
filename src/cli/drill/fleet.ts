import type { Run } from "../../gate/run.js";
import type { Role } from "../../ledger/keys.js";
import type { Ledger } from "../../ledger/ledger.js";
import { localStore, openLedger } from "../../ledger/open.js";
import { startServer } from "../../server/server.js";
import type { Ground } from "./ground.js";
import { startRun, UNHINDERED } from "./stand-in.js";

/** The holder of one key. */
export interface Client {
  readonly env: NodeJS.ProcessEnv;
  readonly ledger: Ledger;
}

export interface Fleet {
  connect(role: Role, name: string): Promise<Client>;
  /** An agent that reaches the ledger only through the server, and a run of its. */
  enlist(agent: string): Promise<Client & { readonly run: Run }>;
}

/** A real server on loopback, over the ground's ledger. */
export async function startFleet(ground: Ground): Promise<Fleet> {
  const store = localStore(ground.env);
  ground.defer(() => store.close());
  const server = await startServer({ store, port: 0, env: ground.env, warn() {} });
  ground.defer(() => server.close());
  const connect: Fleet["connect"] = async (role, name) => {
    const { key } = await server.keyring.add({ role, name, by: "drill" });
    const env = { ...ground.env, KILLCORD_URL: server.address, KILLCORD_KEY: key };
    const ledger = await openLedger({ env });
    ground.defer(() => ledger.close());
    return { env, ledger };
  };
  return {
    connect,
    async enlist(agent) {
      const client = await connect("agent", agent);
      return { ...client, run: await startRun(await ground.gate({ ...UNHINDERED, agent }, client)) };
    },
  };
}
