import { realpathSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { groundsOf } from "../decision.js";
import { Halted, InputError, messageOf } from "../errors.js";
import type { Run } from "../gate/run.js";
import { printable } from "../text/printable.js";
import { shellWord } from "../text/shell-word.js";

/** From now on, each tool call that a door of the run sees has a snapshot before it and after it. */
function recordSteps(run: Run, folder: string, env: NodeJS.ProcessEnv, say: (line: string) => void): void {
  const load = async () => {
    const [{ StepRecorder, watchBackground }, { membersOf }] = await Promise.all([
      import("./workspace/recorder.js"),
      import("./workspace/background.js"),
    ]);
    const onBackground = () => void watchBackground(run.id, env).catch(() => {});
    return new StepRecorder({
      run: run.id,
      folder,
      env,
      say,
      listProcesses: () => membersOf(run.id, env),
      onBackground,
    });
  };
  let recorder: ReturnType<typeof load> | undefined;
  run.onCall = (event) => {
    recorder ??= load();
    return recorder.then((loaded) => loaded.listener(event)).catch(() => {});
  };
}

/** Snapshots the folder. A failure is a refusal if a rollback was promised, and otherwise a warning. */
export async function snapshotFor(
  run: Run,
  options: { folder: string; snapshot: boolean; rollback: boolean; env: NodeJS.ProcessEnv; say(line: string): void },
): Promise<void> {
  const { folder, env, say } = options;
  try {
    const { takeSnapshot } = await import("./workspace/snapshot.js");
    const { warnings } = await takeSnapshot({ run: run.id, folder, env, skip: !options.snapshot, onProgress: say });
    for (const warning of warnings) say(warning);
    if (!options.snapshot) return;
    recordSteps(run, realpathSync.native(folder), env, say);
    const { ownWorkOf } = await import("./workspace/own-work.js");
    run.files.ownWork = () => ownWorkOf(run.id, env);
  } catch (error) {
    if (options.rollback)
      throw new InputError(`A rollback needs a snapshot, so nothing was started. ${messageOf(error)}`);
    if (options.snapshot) say(`This run cannot be rolled back. ${printable(messageOf(error))}`);
  }
}

/** Waits out a pause, and throws `Halted` under any other latch: a latch on an agent or on all covers later runs. */
export async function waitUntilUnlatched(run: Run, say: (line: string) => void): Promise<void> {
  for (let told = false; ; told = true) {
    const latch = (await run.ledger.standing({ runs: [run.id] }))[0]?.latch;
    if (!latch) return;
    const advice = `${printable(latch.reason)} To clear it: killcord reset ${shellWord(latch.target)}`;
    if (latch.level !== "pause") throw new Halted({ ...latch, reason: `Nothing was started. ${advice}` });
    if (!told) say(`Paused before the start. ${advice}`);
    await sleep(250);
  }
}

/** Ends a run whose command never started. */
export async function endUnstartedRun(run: Run, error: unknown, env: NodeJS.ProcessEnv): Promise<void> {
  const { markEnd } = await import("./workspace/snapshot.js");
  await markEnd(run.id, env).catch(() => {});
  if (error instanceof Halted) await run.end("halted", groundsOf(error));
  else await run.end("failed");
}
