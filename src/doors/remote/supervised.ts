import { SENT_BY_SUPERVISOR, senderIdOf } from "../../exporters/run-exporters.js";
import type { Run } from "../../gate/run.js";
import type { Ledger } from "../../ledger/ledger.js";
import { type LoopbackGate, serveOnLoopback } from "./loopback.js";

/** The gate that `killcord run` offers to its command. Every run that starts through it is below `run`. */
export function superviseGate(run: Run, served: Ledger, sandboxed: boolean): Promise<LoopbackGate> {
  return serveOnLoopback(async () => {
    const [{ confined }, { below }] = await Promise.all([import("./host.js"), import("../../ledger/http/serve.js")]);
    const ledger = sandboxed ? confined(served, below(served, run.id)) : served;
    const env: NodeJS.ProcessEnv = { ...process.env, [SENT_BY_SUPERVISOR]: senderIdOf(run) };
    return {
      env,
      trusting: !sandboxed,
      shared: Boolean(env.KILLCORD_URL),
      parent: run.id,
      onCall: run.onCall,
      ledgerFor: async () => ledger,
    };
  });
}
