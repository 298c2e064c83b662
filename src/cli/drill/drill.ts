import { messageOf } from "../../errors.js";
import type { Policy } from "../../policy/policy.js";
import { Ground } from "./ground.js";
import { type Finding, failed, type Row } from "./row.js";

/** Each is the default export of the file of that name in `rows/`. */
export const ROWS = [
  "refuse",
  "halt",
  "closed",
  "protect",
  "conditions",
  "predicate",
  "code",
  "judge",
  "results",
  "review",
  "precedent",
  "effect",
  "budget",
  "topup",
  "warn",
  "children",
  "loop",
  "revoke",
  "expiry",
  "published",
  "mandatory",
  "pause",
  "stop",
  "rewind",
  "chain",
  "capture",
  "server",
  "keys",
  "gate",
  "hook",
  "mcp",
  "gateway",
  "timeout",
  "stall",
  "memory",
  "freeze",
  "kill",
  "tree",
  "leftovers",
  "watch",
  "deadman",
  "rollback",
  "sandbox",
  "otel",
  "langfuse",
  "alerts",
];

export interface Tried extends Finding {
  readonly id: string;
  readonly ms: number;
}

export async function tryRow(id: string, policy: Policy): Promise<Tried> {
  const row: Row = (await import(`./rows/${id}.js`)).default;
  const ground = await Ground.open(policy);
  // The stand-in agents ignore Ctrl-C, so they are ended here.
  const interrupted = () => void ground.close().finally(() => process.exit(130));
  process.once("SIGINT", interrupted);
  const began = performance.now();
  const finding = await row(ground).catch((error) => failed(messageOf(error)));
  const ms = Math.round(performance.now() - began);
  await ground.close();
  process.off("SIGINT", interrupted);
  return { id, ...finding, ms };
}
