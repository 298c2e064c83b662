import { Exporting } from "../../exporters/exporting.js";
import { type Ground, PATIENCE_MS } from "./ground.js";
import { receive } from "./receiver.js";
import { attempt, CALL, startRun } from "./stand-in.js";

/** What a stand-in for that service is sent about a run that made one call, and was stopped. */
export async function exported(ground: Ground, service: "otel" | "langfuse"): Promise<string> {
  let received = "";
  const url = await receive(ground, (body) => {
    received += body;
    return {};
  });
  const env = { LANGFUSE_PUBLIC_KEY: "drill", LANGFUSE_SECRET_KEY: "drill" };
  const escort = new Exporting({ env, warn() {}, patience: PATIENCE_MS });
  const run = await startRun(await ground.gateWith({ rules: [{ allow: "*" }], [service]: { url } }, { escort }));
  await attempt(run, CALL);
  await run.end("halted", { cause: "operator", reason: "This is a drill." });
  await escort.close();
  return received;
}
