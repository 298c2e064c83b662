// A machine's sleep is not charged to a `time` budget, and a process that hangs is.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { POSIX } from "../supervisor/escapees.js";
import { until } from "../support/until.js";
import { policyOf, workplace } from "../support/workplace.js";

/** A run that makes a call, waits for `meanwhile`, and makes another. */
function agent(t, time, meanwhile) {
  const place = workplace(t);
  place.write("killcord.json", policyOf({ budgets: [{ time }] }));
  return place.script(
    "agent.mjs",
    `import { once } from "node:events";
     import { Killcord } from "killcord";
     const cord = await Killcord.open();
     await cord.run(async (run) => {
       await run.tool("first", {}, () => {});
       ${meanwhile}
       await run.tool("second", {}, () => console.log("ran"));
     }).catch((error) => console.log(error.cause));`,
  );
}

const isIdle = ({ pid }) => process.platform !== "linux" || /\) S /.test(readFileSync(`/proc/${pid}/stat`, "latin1"));

describe("a time budget", { concurrency: true }, () => {
  test("is not charged for a sleep in which the monotonic clock stands still, as on Linux", async (t) => {
    const { done } = agent(t, "1h", "const now = Date.now; Date.now = () => now() + 8 * 3_600_000;");
    assert.equal((await done).stdout, "ran\n");
  });

  test("is not charged for one in which that clock runs on, as on macOS", POSIX, async (t) => {
    const waits = `const alive = setTimeout(() => {}, 60_000);
      setTimeout(() => console.log("idle"), 10);
      await once(process, "SIGCONT");
      clearTimeout(alive);`;
    const { child, output, done } = agent(t, "4s", waits);
    await until("it waits", () => output.stdout);
    await sleep(100);
    // Suspended in the middle of a heartbeat, it would count as hanging.
    await until("its event loop is idle", () => isIdle(child));
    child.kill("SIGSTOP");
    await sleep(4500);
    child.kill("SIGCONT");
    assert.equal((await done).stdout, "idle\nran\n");
  });

  test("is charged for a process that hangs", async (t) => {
    const { done } = agent(t, "3s", "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3100);");
    assert.equal((await done).stdout, "budget\n");
  });
});
