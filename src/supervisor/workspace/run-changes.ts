// What the agent left in its folder, for the report.
import { Activity } from "./activity.js";
import { agentsPart } from "./authors.js";
import { type Change, type Entry, isFolder, same } from "./entry.js";
import { FolderStore } from "./folder-store.js";
import type { Commit } from "./git-history.js";
import { commitsMade } from "./git-rollback.js";
import { inEffect } from "./journal.js";
import { changesBetween } from "./manifest.js";
import { type RawPath, textOf } from "./raw-path.js";
import { type Snapshotted, snapshotted } from "./records.js";
import { gitSpans, type History, readHistory, type Step } from "./step-log.js";

export interface RunChanges {
  /** The run that has the snapshots: this one, or the one that it ran inside. */
  readonly run: string;
  readonly folder: string;
  /** Whether that run must end before it can be rolled back. */
  readonly live: boolean;
  /** What the agent's steps came to. The user's own edits between them are not among these. */
  readonly files: readonly { readonly path: string; readonly change: "created" | "changed" | "deleted" }[];
  /** The files that changed while no tool call was running, which a rollback keeps as the user's. */
  readonly userFiles: RunChanges["files"];
  /** Newest first, and at most 50 from each stretch of the agent's work. */
  readonly commits: readonly Commit[];
  /** How many of the agent's steps changed files or git. */
  readonly snapshots: number;
  /** After a stop for a loop, the id of the last snapshot from before the loop began. */
  readonly beforeLoop: number | null;
  readonly rolledBack: boolean;
}

/** A moment in the ledger. */
interface Moment {
  readonly run: string;
  readonly seq: number;
  readonly at: number;
}

/** A server's clock may differ from ours, so the time decides only where the step does not name its record. */
const isBefore = ({ call, at }: Step, moment: Moment) =>
  call?.run === moment.run && typeof call.id === "number" ? call.id < moment.seq : at <= moment.at;

function netFiles(changes: readonly Change[]): RunChanges["files"] {
  const net = new Map<RawPath, Change>();
  for (const change of changes) net.set(change.path, { ...(net.get(change.path) ?? change), to: change.to });
  const isFile = (entry: Entry | undefined) => entry !== undefined && !isFolder(entry);
  return [...net.values()]
    .filter(({ from, to }) => !same(from, to) && (isFile(from) || isFile(to)))
    .sort((a, b) => (a.path < b.path ? -1 : 1))
    .map(({ path, from, to }) => ({
      path: textOf(path),
      change: !isFile(from) ? "created" : isFile(to) ? "changed" : "deleted",
    }));
}

/** What the agent has changed since the last snapshot, as in a call that is still running or was killed. */
async function unsavedChanges(
  store: FolderStore,
  record: Snapshotted,
  { start, latest }: History,
): Promise<readonly Change[]> {
  const activity = Activity.read(record.run, store.env);
  if (record.end || (record.stepped && activity.running.length + activity.periods.length === 0)) return [];
  const changes = changesBetween(latest, await store.scan(record, { cache: latest, earlier: [start], save: false }));
  if (record.session) activity.giveUpOnCalls();
  return record.stepped ? agentsPart(record.folder, activity, changes, []).changes : changes;
}

export async function changesOf(run: string, env: NodeJS.ProcessEnv, loopStart?: Moment): Promise<RunChanges> {
  const record = snapshotted(run, env);
  const store = new FolderStore(record.folder, env);
  const history = readHistory(store, record);
  const { steps } = history;
  const spans = gitSpans(record, steps);
  const inGit = new Set(spans.map(({ at }) => at));
  const agents = steps.filter(({ by, at, changes }) => by === "agent" && (changes.length > 0 || inGit.has(at)));
  const changes = [...agents.flatMap((step) => step.changes), ...(await unsavedChanges(store, record, history))];
  return {
    run,
    folder: record.folder,
    live: !record.end && !record.session,
    files: netFiles(changes),
    userFiles: netFiles(steps.flatMap((step) => (step.by === "user" ? step.changes : []))),
    commits: await commitsMade(store, record, spans),
    snapshots: agents.length,
    beforeLoop: loopStart && record.stepped ? (agents.findLast((step) => isBefore(step, loopStart))?.id ?? 0) : null,
    rolledBack: inEffect(record.journal) !== undefined,
  };
}
