// Plays a serverless function: it answers each line of its input, and is frozen as soon as it has.
import { writeSync } from "node:fs";
import { createInterface } from "node:readline";
import { agentsOn } from "./agents.js";

export async function serve(modules) {
  const answer = agentsOn(modules, { policy: process.env.POLICY });
  // The test says how long each freeze has lasted.
  const { now } = Date;
  let frozenFor = 0;
  Date.now = () => now() + frozenFor;
  for await (const line of createInterface({ input: process.stdin })) {
    const request = JSON.parse(line);
    frozenFor += request.frozenFor ?? 0;
    writeSync(1, `${JSON.stringify(await answer(request))}\n`);
    process.kill(process.pid, "SIGSTOP");
  }
}
