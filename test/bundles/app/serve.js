// Plays a serverless function: it answers each line of its input, and is frozen as soon as it has.
import { writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { agentsOn } from "./agents.js";

export async function serve(modules) {
  const answer = agentsOn(modules, { policy: process.env.POLICY });
  // Each freeze lasts an hour by the wall clock.
  const { now } = Date;
  let frozenFor = 0;
  Date.now = () => now() + frozenFor;
  for await (const line of createInterface({ input: process.stdin })) {
    writeSync(1, `${JSON.stringify(await answer(JSON.parse(line)))}\n`);
    process.kill(process.pid, "SIGSTOP");
    frozenFor += 3_600_000;
  }
}
