// Plays a serverless function: it answers each line of its input, and is frozen as soon as it has.
import { writeSync } from "node:fs";
import { Agent } from "node:http";
import { createInterface } from "node:readline";
import { agentsOn } from "./agents.js";

export async function serve(modules) {
  const answer = agentsOn(modules, { policy: process.env.POLICY });
  // Each freeze lasts an hour by the wall clock.
  const { now } = Date;
  let freezes = 0;
  Date.now = () => now() + freezes * 3_600_000;
  // A freeze can fall between the start of a request and its first byte, so each says when it began.
  const { addRequest } = Agent.prototype;
  Agent.prototype.addRequest = function (request, ...rest) {
    request.setHeader("x-freezes", freezes);
    addRequest.call(this, request, ...rest);
  };
  for await (const line of createInterface({ input: process.stdin })) {
    writeSync(1, `${JSON.stringify(await answer(JSON.parse(line)))}\n`);
    process.kill(process.pid, "SIGSTOP");
    freezes++;
  }
}
