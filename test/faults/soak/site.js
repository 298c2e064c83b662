// What the two sites share: a folder, a journal, policies, and a stand-in model.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { scrubbedEnv } from "../../support/environment.js";
import { startUpstream } from "../../support/upstream.js";
import { LAST_RECORD } from "../checker/books.js";
import { AGENTS, policyOf } from "../terms.js";
import { threadNow } from "./agents/job.js";
import { LONGEST_DELAY } from "./proxy.js";

/** Allows for a request that waits in a busy server, after the proxy has let it go. */
const LONGEST_QUEUE = 15_000;

/** A site is also an operator's `world`. Its kind adds `ledger`, `select`, `envOf(agent)` and its own faults. */
export async function openSite(name, { folder: root, dice, after }) {
  const folder = join(root, name);
  mkdirSync(folder);
  const [pipe, file] = [join(folder, "journal.pipe"), join(folder, "journal.jsonl")];
  execFileSync("mkfifo", [pipe]);
  const scribe = spawn("sh", ["-c", 'exec cat "$0" > "$1"', pipe, file], { stdio: "ignore" });
  let writing = openSync(pipe, "w");
  after(async () => {
    closeSync(writing);
    writing = undefined;
    await Promise.race([once(scribe, "exit"), sleep(5000, undefined, { ref: false })]);
    scribe.kill();
  });

  const policyFile = (agent, metered) => join(folder, `${agent}${metered ? "-metered" : ""}.json`);
  for (const [i, agent] of AGENTS.entries()) {
    for (const metered of [false, true]) {
      const policy = policyOf(agent, { then: ["deny", "stop"][i], per: "thread", metered });
      writeFileSync(policyFile(agent, metered), JSON.stringify(policy));
    }
  }

  const upstream = await startUpstream({ after }, ({ body }) => {
    const { call, calls } = JSON.parse(body.user);
    const usage = { input: 40, output: body.max_tokens ?? body.max_completion_tokens };
    site.note({ is: "ran", call, amount: usage.input + usage.output });
    upstream.requests.fill(undefined, -1);
    return calls.length > 0 ? { calls, usage } : { text: "Done.", usage };
  });

  let serial = 0;
  const site = {
    ...{ name, folder, dice, policyFile, lives: new Set(), longestDelay: LONGEST_DELAY + LONGEST_QUEUE },
    env: scrubbedEnv(folder, { ...upstream.env, TEST_JOURNAL: pipe }),
    sleep: (ms) => sleep(ms, undefined, { ref: false }),
    serial: () => ++serial,
    note(entry) {
      if (writing !== undefined) writeSync(writing, `${JSON.stringify(entry)}\n`);
      return entry;
    },
    count: (group, kind) => site.note({ is: "count", group, kind }),
    fault: (kind) => site.count("faults", kind),
    mark: () =>
      site.select(LAST_RECORD).then(
        ([{ id }]) => Number(id),
        () => undefined,
      ),
    thread: () => threadNow(dice.pick(AGENTS), dice),
    run: () => undefined,
    // To say that an effect ran is always safe.
    didRun: () => true,
    journal: () =>
      readFileSync(file, "utf8")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
  };
  return site;
}
