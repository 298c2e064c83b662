import { realpathSync } from "node:fs";
import { InputError, messageOf } from "../../errors.js";
import { identify } from "../../host/process-identity.js";
import { isWithin } from "../../host/within.js";
import { printable } from "../../text/printable.js";
import { Activity } from "./activity.js";
import { isFolder } from "./entry.js";
import { FolderStore } from "./folder-store.js";
import { saveRepositories } from "./git-state.js";
import { type Limits, limitsOf } from "./limits.js";
import { differences, Manifest } from "./manifest.js";
import { outputsIn } from "./outputs.js";
import { prune } from "./prune.js";
import { textOf } from "./raw-path.js";
import {
  FORMAT,
  listRecords,
  mayBeLive,
  type RunRecord,
  readRecord,
  removeRunFiles,
  type Snapshotted,
  writeRecord,
} from "./records.js";
import { saveStep } from "./save-step.js";
import { changedBy, type History, readHistory, StepLog } from "./step-log.js";

export interface SnapshotOptions {
  readonly run: string;
  readonly folder: string;
  readonly env?: NodeJS.ProcessEnv;
  /** Only notes that the run has no snapshot, so that `rollback last` does not pick an older run. */
  readonly skip?: boolean;
  /** The process that will mark the end. Default: this one. */
  readonly supervisor?: number;
  /** It is a session with hooks alone. */
  readonly session?: true;
  readonly limits?: Limits;
  readonly signal?: AbortSignal;
  readonly onProgress?: (text: string) => void;
}

export interface Snapshot {
  readonly files: number;
  readonly notCovered: number;
  readonly warnings: string[];
}

function newestManifest(store: FolderStore): Manifest {
  const record = listRecords(store.env).records.find(({ folder, start }) => folder === store.folder && start);
  const snapshot = record?.end ?? record?.start;
  try {
    if (snapshot && store.blobs.intact) return store.manifestAt(snapshot);
  } catch {
    // Without it, every file is read and stored again.
  }
  return Manifest.EMPTY;
}

async function markStart(store: FolderStore, record: RunRecord, options: SnapshotOptions): Promise<Manifest> {
  store.create();
  const cache = newestManifest(store);
  const { onProgress, signal } = options;
  const manifest = await store.scan(record, { cache, earlier: [], save: true, onProgress, signal });
  if (manifest.get("")?.kind !== "folder") throw new Error("it is not a folder that can be read");
  if (cache === Manifest.EMPTY) store.blobs.recordPacks();
  const repositories = await saveRepositories(store, manifest);
  const start = { at: Date.now(), ...store.putManifest(manifest), repositories, indexes: [] };
  writeRecord({ ...record, start }, store.env);
  return manifest;
}

/** Writes the run's record and then lists the others, so that of two runs that start together one sees the other. */
function registerRun(
  { run, supervisor = process.pid, session }: SnapshotOptions,
  folder: string,
  env: NodeJS.ProcessEnv,
) {
  if (readRecord(run, env)) throw new Error(`run ${run} has one already`);
  const known = { run, parent: env.KILLCORD_RUN, folder, startedAt: Date.now(), supervisor: identify(supervisor) };
  const record = writeRecord(
    { format: FORMAT, ...known, session, outputs: session ? [] : outputsIn(folder), alongside: [] },
    env,
  );
  const overlaps = (other: RunRecord) => isWithin(other.folder, folder) || isWithin(folder, other.folder);
  const others = listRecords(env).records.filter(
    (other) => other.run !== run && overlaps(other) && mayBeLive(other, env),
  );
  return { record: { ...record, alongside: others.map((other) => other.run) }, others };
}

function countsOf(manifest: Manifest): Omit<Snapshot, "warnings"> {
  let files = manifest.table.paths.length - manifest.dropped.size;
  for (const entry of manifest.rest.values()) if (entry.kind === "file" || entry.kind === "link") files++;
  return { files, notCovered: manifest.gaps().filter(([, { why }]) => why !== "repository" && why !== "own").length };
}

/** Saves the folder before a run begins. Throws an InputError if it cannot, and the run then has no snapshot. */
export async function takeSnapshot(options: SnapshotOptions): Promise<Snapshot> {
  const { env = process.env } = options;
  let noteFailure: ((failure: string) => Promise<void>) | undefined;
  try {
    const folder = realpathSync.native(options.folder);
    const { record, others } = registerRun(options, folder, env);
    noteFailure = async (failure) => {
      writeRecord({ ...record, failure }, env);
      await prune(new FolderStore(folder, env, options.limits));
    };
    if (options.skip) throw new InputError("It ran with --no-snapshot.");

    const store = new FolderStore(folder, env, options.limits);
    const manifest = await store.locked(() => markStart(store, record, options));
    const warnings = others
      .filter(({ run, stepped }) => run !== record.parent && !stepped)
      .map(
        ({ run, folder }) => `Run ${run} is running in ${folder} too. A rollback may not know which run made a change.`,
      );
    await prune(store).catch((error) => warnings.push(`Old snapshots could not be pruned: ${messageOf(error)}`));
    return { ...countsOf(manifest), warnings: warnings.map(printable) };
  } catch (error) {
    const failure =
      error instanceof InputError ? error.message : `${options.folder} could not be snapshotted: ${messageOf(error)}.`;
    // If even this fails, a record with no start is refused just the same.
    await noteFailure?.(failure).catch(() => {});
    if (options.skip) return { files: 0, notCovered: 0, warnings: [] };
    throw new InputError(failure, { cause: error });
  }
}

/** The files that differ between the start and `end`, but for those that only the user changed. */
function namesChanged({ start, steps }: History, end: Manifest): string[] {
  const isFile = (manifest: Manifest, path: string) => manifest.has(path) && !isFolder(manifest.get(path));
  const [users, agents] = [changedBy("user", steps), changedBy("agent", steps)];
  return differences(start, end)
    .filter((path) => (isFile(start, path) || isFile(end, path)) && (agents.has(path) || !users.has(path)))
    .map(textOf);
}

/** Takes a snapshot of a run that has steps, between its calls' own. The caller holds the folder store's lock. */
export async function catchUp(
  store: FolderStore,
  record: Snapshotted,
  { dryRun = false, exited = false } = {},
): Promise<StepLog> {
  const activity = Activity.read(record.run, store.env);
  // A client that asks for permission, and that has ended by itself, was not in the middle of a call.
  activity.giveUpOnCalls(({ queue }) => record.session === true || (exited && queue !== undefined));
  const log = new StepLog(store, record, dryRun);
  await saveStep(store, record, log, activity);
  if (!dryRun) activity.write(record.run, store.env);
  return log;
}

/** Saves the folder as the run's end. The caller holds the folder store's lock. */
export async function recordEnd(store: FolderStore, record: Snapshotted, exited = false): Promise<Snapshotted> {
  const log = record.stepped ? await catchUp(store, record, { exited }) : new StepLog(store, record);
  const { start, latest, steps } = log;
  const manifest = record.stepped ? latest : await store.scan(record, { cache: start, earlier: [start], save: true });
  const repositories = record.stepped
    ? (steps.at(-1) ?? record.start).repositories
    : await saveRepositories(store, manifest);
  const ended = { ...record, end: { at: Date.now(), ...store.putManifest(manifest), repositories, indexes: [] } };
  writeRecord(ended, store.env);
  removeRunFiles(record.run, store.env, ["calls"]);
  // Loose contents serve as well, and only take more room.
  await store.blobs.packLoose(log.pathsOfContents()).catch(() => {});
  return ended;
}

/** Saves the folder as the run left it: whatever changes after this is not the agent's doing. The first call wins. */
export async function markEnd(
  run: string,
  env = process.env,
  { exited = false } = {},
): Promise<{ changed: string[] } | undefined> {
  const found = readRecord(run, env);
  if (found?.failure !== undefined && found.endedAt === undefined) writeRecord({ ...found, endedAt: Date.now() }, env);
  if (!found?.start) return undefined;
  const store = new FolderStore(found.folder, env);
  return store.locked(async () => {
    const record = readRecord(run, env);
    if (!record?.start) return undefined;
    const begun = { ...record, start: record.start };
    const history = readHistory(store, record.end ? begun : await recordEnd(store, begun, exited));
    return { changed: namesChanged(history, history.latest) };
  });
}

/** The files that the run changed, or has changed so far. `undefined` if that cannot be known. Writes nothing. */
export async function filesChanged(run: string, env = process.env): Promise<string[] | undefined> {
  try {
    const record = readRecord(run, env);
    if (!record?.start) return undefined;
    // This is asked again and again, so it reads no large file.
    const store = new FolderStore(record.folder, env, { ...limitsOf(env), grownBytes: 0 });
    const history = readHistory(store, { ...record, start: record.start });
    const { start, latest } = history;
    return namesChanged(
      history,
      record.end ? latest : await store.scan(record, { cache: latest, earlier: [start], save: false }),
    );
  } catch {
    return undefined;
  }
}
