import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { Policy } from "../../policy/policy.js";

/** The client waits for a hook's process, so alerts are left to one that it does not wait for. */
export function handOver({ path }: Policy, env: NodeJS.ProcessEnv): void {
  // This file and the hook's bundle both lie two folders below dist/.
  const main = fileURLToPath(new URL("../../cli/main.js", import.meta.url));
  if (!path || !existsSync(main)) return;
  const { spawn } = process.getBuiltinModule("node:child_process");
  const options = { env, detached: true, stdio: "ignore", windowsHide: true } as const;
  spawn(process.execPath, [main, "send", "--policy", path], options)
    .on("error", () => {})
    .unref();
}
