// The snapshots of a coding agent's session that has hooks and no supervisor. Each hook's process takes its own.
import { spawn } from "node:child_process";
import { realpathSync } from "node:fs";
import { join, parse } from "node:path";
import { messageOf } from "../../errors.js";
import type { CallEvent } from "../../gate/call-events.js";
import { homeFolder } from "../../host/home.js";
import { packageFile } from "../../host/package-files.js";
import type { FileChange } from "../../loops/step.js";
import { digest } from "../../text/fingerprint.js";
import { printable } from "../../text/printable.js";
import { startedByClient } from "./background.js";
import { withLock } from "./lock.js";
import { StepRecorder } from "./recorder.js";
import { readRecord, removeRunFiles, storeFolder } from "./records.js";
import { markEnd, takeSnapshot } from "./snapshot.js";

export { hasSnapshots, ownWorkOf } from "./own-work.js";

/** The first snapshot reads every file, and must leave the hook time to answer. */
const FIRST_SNAPSHOT_MS = 20_000;

export interface Session {
  readonly run: string;
  readonly folder: string;
  readonly env: NodeJS.ProcessEnv;
  /** Aborts when the hook must answer. */
  readonly signal: AbortSignal;
  say(text: string): void;
}

function startWatcher({ run, env }: Session): void {
  // This file and the hook's bundle both lie two folders below dist/.
  const watcher = packageFile("dist/supervisor/workspace/background-watcher.js");
  const own = { cwd: parse(watcher).root, env: { KILLCORD_HOME: homeFolder(env) } };
  spawn(process.execPath, [watcher, run], { ...own, detached: true, stdio: "ignore", windowsHide: true })
    .on("error", () => {})
    .unref();
}

const hasBegun = ({ run, env }: Session) => {
  const record = readRecord(run, env);
  return record?.start !== undefined || record?.failure !== undefined;
};

/** A client runs the hooks of parallel calls at once, and only one of them may take the first snapshot. */
function begin(session: Session): Promise<void> {
  const { run, folder, env } = session;
  return withLock(join(storeFolder(env), "locks"), digest(run), FIRST_SNAPSHOT_MS, async () => {
    if (hasBegun(session)) return;
    removeRunFiles(run, env);
    const signal = AbortSignal.any([session.signal, AbortSignal.timeout(FIRST_SNAPSHOT_MS)]);
    await takeSnapshot({ run, folder, env, session: true, signal });
  });
}

/** Never rejects. The session's first call that may change a file takes its first snapshot. */
export async function recordInSession(
  session: Session,
  event: CallEvent | { readonly kind: "end" },
): Promise<FileChange | undefined> {
  const { run, env, say } = session;
  try {
    if (event.kind === "end") return void (await markEnd(run, env));
    if (event.kind === "before" && !hasBegun(session))
      await begin({ ...session, folder: realpathSync.native(session.folder) });
    const { start, folder = "" } = readRecord(run, env) ?? {};
    if (!start) return;
    const onBackground = () => startWatcher(session);
    return await new StepRecorder({
      run,
      folder,
      env,
      say,
      listProcesses: startedByClient(folder),
      onBackground,
    }).listener(event);
  } catch (error) {
    say(printable(`This session cannot be rolled back. ${messageOf(error)}`));
  }
}
