// One agent's process: it plays jobs through one door until its time is up, unless it dies first.
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { die, Job } from "./job.js";
import { note } from "./journal.cjs";

const life = JSON.parse(process.argv[2]);

// A daemon in a session of its own, which ignores every signal that it can.
const DAEMON = `setsid sh -c 'trap "" TERM INT HUP; echo $$ > daemon.pid; exec sleep 300' >/dev/null 2>&1 &`;
if (life.supervised) execFileSync("sh", ["-c", DAEMON], { stdio: "ignore" });

const { default: play } = await import(`./${life.door}.js`);
if (life.dies) setTimeout(die, life.dies).unref();
setTimeout(() => process.exit(9), life.longest).unref();

for (const end = performance.now() + life.lasts; performance.now() < end; await sleep(300)) {
  await play(new Job(life)).catch((error) => {
    const refused = /^(Denied|Unavailable|Halted)$/.test(error.name) || /by killcord/.test(error.message);
    note(
      refused ? { is: "count", group: "endings", kind: "refused" } : { is: "crash", text: error.stack.slice(0, 1500) },
    );
  });
}
