// The killcord that an agent starts for itself, so that its actions are judged on its own machine.
import { join } from "node:path";
import { StopWatcher } from "../../gate/stop-watcher.js";
import { homeFolder } from "../../host/home.js";
import type { Ledger } from "../../ledger/ledger.js";
import { fileLedger, memoryLedger, openLedger } from "../../ledger/open.js";
import { BoundedMap } from "../../text/bounded-map.js";
import { serveOnLoopback } from "./loopback.js";
import type { Origin } from "./requests.js";

/** A suite of tests may make a ledger for each. Past this many, the one that was last used longest ago is closed. */
const MOST_LEDGERS = 200;

/** Serves until `until` has resolved and no process, such as a child that the agent forked, is still connected. */
export async function servePrivately(
  until: Promise<unknown>,
  onReady: (address: string) => void,
  shared = false,
): Promise<void> {
  const server = shared ? await openLedger({ require: "server" }) : undefined;
  const close = async (ledger: Promise<Ledger>) => (await ledger).close().catch(() => {});
  const ledgers = new BoundedMap<string, Promise<Ledger>>(MOST_LEDGERS, close);
  async function ledgerFor({ memory, env, home }: Origin): Promise<Ledger> {
    if (server && !memory) return server;
    const name = memory ?? join(homeFolder(env, home), "ledger.db");
    const ledger = ledgers.get(name) ?? (memory ? memoryLedger() : fileLedger(name));
    ledgers.set(name, ledger);
    // A disk that was full or a folder that was locked may be usable by the next run.
    ledger.catch(() => ledgers.delete(name));
    return ledger;
  }
  const gate = await serveOnLoopback(async () => ({ env: process.env, trusting: true, shared, ledgerFor }));
  onReady(gate.address);
  await until;
  await gate.idle();
  await gate.close();
  if (server)
    await StopWatcher.of(server)
      .endings.close()
      .finally(() => server.close());
  await Promise.all([...ledgers.values()].map(close));
}
