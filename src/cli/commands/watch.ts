import { fork } from "node:child_process";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError, Unavailable } from "../../errors.js";
import { refuseInsideRun } from "../../operations/operator.js";
import { isSupervised, TreeRegistry } from "../../supervisor/registry.js";
import { printable } from "../../text/printable.js";
import { defineCommand } from "../command.js";
import { print, printJson, tell } from "../output.js";
import { SUPERVISOR_FLAGS, supervisorSettings } from "../supervisor-options.js";
import type { WatchAnswer, WatchRequest } from "../watcher.js";

const RELEASE_MS = 60_000;

function startWatcher(request: WatchRequest): Promise<WatchAnswer> {
  const watcher = fork(new URL("../watcher.js", import.meta.url), {
    detached: true,
    stdio: ["ignore", "ignore", "ignore", "ipc"],
    execArgv: [],
  });
  watcher.send(request);
  return new Promise((resolve, reject) => {
    watcher.on("error", reject);
    watcher.on("disconnect", () => resolve({ error: "The watcher ended before it could answer.", input: false }));
    watcher.once("message", (answer: WatchAnswer) => {
      resolve(answer);
      if (watcher.connected) watcher.disconnect();
      watcher.unref();
    });
  });
}

async function release(pid: number, json: boolean | undefined): Promise<void> {
  refuseInsideRun("watch --release");
  const registry = new TreeRegistry();
  const record = registry.list().find((record) => record.adopted && record.root.pid === pid && isSupervised(record));
  if (!record) throw new InputError(`Process ${pid} is not being watched. See: killcord status`);
  registry.release(record.run);
  for (const deadline = Date.now() + RELEASE_MS; registry.read(record.run)?.supervisor; await sleep(20)) {
    if (Date.now() > deadline) throw new Unavailable(`The watcher of process ${pid} has not answered.`);
  }
  if (json) printJson({ id: record.run, run: record.run, pid });
  else print(`No longer watching process ${pid} (run ${record.run}).`);
}

export default defineCommand({
  usage: "watch PID [--cwd DIR] [options]\nwatch PID --release",
  about: `It returns at once, and leaves a supervisor running until the process ends.
If that supervisor is killed, so is the process. To stop watching, use --release.`,
  options: {
    cwd: { type: "string", value: "DIR", about: "The folder to snapshot. Default: the process's own, on Linux" },
    ...SUPERVISOR_FLAGS,
    release: { type: "boolean", about: "Stop watching it, and leave it running" },
    json: { type: "boolean", about: "Print JSON" },
  },
  arity: [1, 1],
  async run({ values, positionals: [typed = ""] }) {
    const pid = Number(/^(?:pid:)?(\d{1,10})$/.exec(typed)?.[1]);
    if (!(pid > 0))
      throw new InputError(`"${printable(typed)}" is not a pid. Give a number, as in: killcord watch 4242`);
    const stray = values.release && Object.keys(values).find((flag) => flag !== "release" && flag !== "json");
    if (stray) throw new InputError(`--release does not go with --${stray}.`);
    if (values.release) return release(pid, values.json);
    const options = { ...supervisorSettings(values), cwd: values.cwd && resolve(values.cwd) };
    const answer = await startWatcher({ pid, policy: values.policy, options });
    if ("error" in answer) throw answer.input ? new InputError(answer.error) : new Unavailable(answer.error);

    const { watch, ledger } = answer;
    if (values.json) printJson({ id: watch.run, ...watch, ledger });
    else {
      print(
        `Watching process ${pid} as run ${watch.run}, processes tracked by ${watch.means}. Ledger ${printable(ledger)}.`,
      );
      for (const warning of watch.warnings) tell(warning);
      tell(`To end it: killcord kill ${pid}. To stop watching: killcord watch ${pid} --release`);
    }
  },
});
