// One replica of an app. It keeps RUNS runs alive, and each takes a step for every line on standard input:
// a number is a round of payments, and "hang" is a call that ends only when it is aborted.

import { once } from "node:events";
import { createInterface } from "node:readline";
import { Denied, Killcord } from "killcord";

const [name, runs] = process.argv.slice(2);
const say = (...words) => console.log(words.join(" "));
const cord = await Killcord.open({ policy: JSON.parse(process.env.POLICY) });
const input = createInterface({ input: process.stdin });
const lines = [];
input.on("line", (line) => lines.push(line)).setMaxListeners(0);

async function step(run, line) {
  if (line === "hang") {
    return run.tool("hang", {}, (signal) => {
      say("hanging", run.thread);
      return once(signal, "abort").then(() => say("aborted", run.thread));
    });
  }
  const args = { round: line, order: run.thread, cents: 100 };
  await run.tool("look_up", args, () => `order ${run.thread} in round ${line}`);
  try {
    await run.tool("pay", args, () => say("paid", line, run.thread));
  } catch (error) {
    if (!(error instanceof Denied) || error.cause !== "budget") throw error;
    say("refused", line, run.thread);
  }
}

async function live(run) {
  say("live", run.thread);
  for (let done = 0; ; done++) {
    if (done === lines.length) await once(input, "line");
    await step(run, lines[done]);
  }
}

const threads = Array.from({ length: Number(runs) }, (_, index) => `${name}-${index}`);
await Promise.all(
  threads.map((thread) => cord.run({ thread }, live).catch((error) => say("ended", error.name, thread, error.reason))),
);
input.close();
await cord.close();
