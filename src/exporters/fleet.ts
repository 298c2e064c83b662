import { Dispatcher, type Dispatching } from "./dispatcher.js";

const LOOK_FOR_LOST = 15_000;

/** A server's sinks, which serve every agent, also one that has no process left to tell of its end. */
export async function exportFleet(dispatching: Omit<Dispatching, "agent">): Promise<{ close(): Promise<unknown> }> {
  const { ledger, sinks, warn } = dispatching;
  if (sinks.length === 0) return { close: async () => {} };
  const dispatcher = new Dispatcher(dispatching);
  for (const fault of dispatcher.faults) warn(fault);
  await dispatcher.enlist();
  dispatcher.start();
  // Looking at runs ends those that are lost.
  const timer = setInterval(() => ledger.runs({ limit: 1 }).catch(() => {}), LOOK_FOR_LOST).unref();
  return {
    close() {
      clearInterval(timer);
      return dispatcher.close();
    },
  };
}
