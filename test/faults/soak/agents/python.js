// Hands a job's turns to one long-lived Python process, which guards and makes the calls itself.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const SCRIPT = fileURLToPath(new URL("agent.py", import.meta.url));
let python;

function start() {
  const child = spawn(process.env.TEST_PYTHON, [SCRIPT], { stdio: ["pipe", "pipe", "inherit"] });
  child.stdin.on("error", () => {});
  return { child, answers: createInterface(child.stdout)[Symbol.asyncIterator]() };
}

/** Resolves with whether the run goes on. Python keeps this process alive only while it is being waited for. */
async function tell(message) {
  python ??= start();
  const { child, answers } = python;
  child.stdout.ref();
  child.stdin.write(`${JSON.stringify(message)}\n`);
  const { value, done } = await answers.next();
  for (const handle of [child, child.stdin, child.stdout]) handle.unref();
  if (done) python = undefined;
  return value === "on";
}

export default async function play(job) {
  let going = await tell({ policy: job.policy, thread: job.thread });
  while (going) going = await tell(await job.next());
}
