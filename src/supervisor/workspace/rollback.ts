import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import { InputError } from "../../errors.js";
import { isAlive } from "../../host/process-identity.js";
import { shellWord } from "../../text/shell-word.js";
import { removeDrafts } from "./apply.js";
import { mayHaveUsedGit, movedIn, runsAlongside, sharedWith } from "./attribution.js";
import { copiesFolder, copyOut } from "./copies.js";
import { databaseKeys } from "./databases.js";
import { lstatIfExists } from "./disk.js";
import { type Change, isFolder, same } from "./entry.js";
import { FolderStore } from "./folder-store.js";
import { hasGitMoves, rollBackRepositories, undoRepositories } from "./git-rollback.js";
import { saveRepositories } from "./git-state.js";
import { goalOf } from "./goal.js";
import {
  applyJournalled,
  byPath,
  chainOf,
  entriesWritten,
  inEffect,
  interruptedIn,
  isCutShort,
  reversed,
} from "./journal.js";
import { findLosses, type Loss } from "./losses.js";
import { differences } from "./manifest.js";
import { mayHoldLoss, needingCopies, type RunManifests } from "./only-copies.js";
import { isHalfway, type PlanOptions, plan } from "./plan.js";
import { type RawPath, textOf } from "./raw-path.js";
import {
  type Journal,
  listRecords,
  type RollbackRequest,
  type RunRecord,
  type Snapshotted,
  snapshotted,
} from "./records.js";
import { type RollbackReport, reportGaps, reportLosses, reportPlan, withRepositories } from "./report.js";
import { countUpTo, type PathOptions, pathTest } from "./selection.js";
import { catchUp, recordEnd } from "./snapshot.js";
import { gitSpans, type History, manifestAfter, readHistory } from "./step-log.js";

export type { RollbackReport };

export interface RollbackOptions extends PathOptions {
  readonly env?: NodeJS.ProcessEnv;
  readonly dryRun?: boolean;
  /** The id of the step to go back to. The default is 0, the start of the run. */
  readonly to?: number | string;
  /** Also rolls back what changed while no tool call was running. */
  readonly exact?: boolean;
  /** Puts back what the rollback changed. */
  readonly undo?: boolean;
  /** Also rolls back changes that may not be this run's: see `SkipReason`. */
  readonly force?: boolean;
  /** Also rolls back files that the run changed and that were changed again after it. */
  readonly overwrite?: boolean;
  /** Called once it is known that the rollback can begin, before the folder is read. Not in a dry run. */
  readonly onBegin?: () => Promise<void>;
}

const snapshotOf = (run: string, env: NodeJS.ProcessEnv) => snapshotted(run, env, ", so nothing was changed");

function refuseWithoutEnd(record: RunRecord, force: boolean): void {
  const { run } = record;
  if (!record.session && isAlive(record.supervisor)) {
    throw new InputError(`Run ${run} is still going. Stop it and roll it back with: killcord kill ${run} --rollback`);
  }
  if (force) return;
  throw new InputError(
    `The end of run ${run} was never recorded, so killcord cannot separate its changes from later ones. ` +
      `See them all with: killcord rollback ${run} --dry-run. Roll them all back with --force, which --undo can reverse.`,
  );
}

async function skipReasonTest(
  record: RunRecord,
  manifests: RunManifests,
  wanted: Change[],
  others: RunRecord[],
  losses: Loss[],
  env: NodeJS.ProcessEnv,
) {
  const isShared = await sharedWith(others, record, env);
  const isMovedIn = movedIn(record, manifests.start, wanted);
  const mayHold = mayHoldLoss(record.folder, manifests, losses);
  const skipReason: PlanOptions["skipReason"] = (change) => {
    if (isShared(change.path)) return "other-run";
    if (isMovedIn(change)) return "moved-in";
    return mayHold(change) ? "only-copy" : undefined;
  };
  return skipReason;
}

const WHOLE_RUN: RollbackRequest = { count: 0, paths: [] };

const isSameRequest = ({ request = WHOLE_RUN }: Journal, other: RollbackRequest) =>
  request.count === other.count && request.paths.join("\0") === other.paths.join("\0");

/** Two rollbacks that are each half done could not be undone. */
function refuseIfOtherIsCutShort({ run, journal }: RunRecord, { steps }: History, request: RollbackRequest): void {
  if (!isCutShort(journal) || isSameRequest(journal, request)) return;
  const { count, paths } = journal.request ?? WHOLE_RUN;
  const words = ["--to", String(steps[count - 1]?.id ?? 0), ...paths.map(textOf)].map(shellWord).join(" ");
  throw new InputError(
    `Another rollback of run ${run} was cut short. First finish it with: killcord rollback ${run} ${words}, or reverse it with --undo.`,
  );
}

/** A session with hooks alone can be rolled back while it goes on, so its history is first brought up to the present. */
async function historyUntilNow(store: FolderStore, record: Snapshotted, dryRun: boolean): Promise<History> {
  return !record.end && record.stepped ? catchUp(store, record, { dryRun }) : readHistory(store, record);
}

/** A test for the named paths, the folders that they need, and the other files of their databases. */
function withCompanions({ tops, isNamed }: ReturnType<typeof pathTest>, { start, end, now }: RunManifests) {
  const keyOf = databaseKeys([start, end, now]);
  const databases = new Set(tops.flatMap((top) => keyOf(top) ?? []));
  const isNeeded = (path: RawPath) =>
    isFolder(start.get(path)) &&
    !isFolder(now.get(path)) &&
    tops.some((top) => path === "" || top.startsWith(`${path}/`));
  return (path: RawPath) => isNamed(path) || isNeeded(path) || databases.has(keyOf(path) ?? "");
}

async function rollBack(store: FolderStore, saved: Snapshotted, options: RollbackOptions) {
  const { dryRun = false, force = false, overwrite = false, exact = false } = options;
  let record = saved;
  const needsEnd = !record.end && !(record.session && record.stepped);
  if (needsEnd && !dryRun) refuseWithoutEnd(record, force);
  let history = readHistory(store, record);
  const count = countUpTo(history, options.to ?? 0, record.run);
  const named = pathTest(store.folder, history, options);
  const request = { count, paths: named.tops };
  refuseIfOtherIsCutShort(record, history, request);
  if (!dryRun) await options.onBegin?.();

  const { journal } = record;
  const interrupted = interruptedIn(store, journal);
  if (!dryRun) removeDrafts(store.folder, interrupted.values());
  if (needsEnd && !dryRun) record = await recordEnd(store, record);
  if (!saved.end) history = await historyUntilNow(store, record, dryRun);
  const { latest, steps } = history;
  const now = await store.scan(record, { cache: latest, earlier: [history.start, latest], save: !dryRun });
  const goal = await goalOf(store, history, count, exact);
  const [start, end] = [goal.manifest, record.end || record.stepped ? latest : now];
  const manifests = { start, end, now };

  // What an earlier rollback wrote is no later work of the user's, and may have to go forward again.
  const written = entriesWritten(store, journal);
  const isWritten = (path: RawPath) => written.get(path)?.some((entry) => same(entry, now.get(path)));
  const changeBack = (path: RawPath) => ({ path, from: (isWritten(path) ? now : end).get(path), to: start.get(path) });
  const isAsked = withCompanions(named, manifests);
  const wanted = [...new Set([...differences(start, end), ...written.keys()])].filter(isAsked).sort().map(changeBack);
  const later = differences(end, now)
    .filter((path) => isAsked(path) && !isWritten(path))
    .map(changeBack);

  const others = runsAlongside(record, listRecords(store.env).records);
  const unsaved = start.gaps().flatMap(([path, { why }]) => (why === "special" || why === "own" ? [] : path));
  const { at, repositories } = steps[count - 1] ?? record.start;
  const target = { ...record.start, at, repositories };
  const losses = await findLosses(store, target, start, now);
  const mayNotBeOurs = force ? undefined : await skipReasonTest(record, manifests, wanted, others, losses, store.env);
  const skipReason: PlanOptions["skipReason"] = (change) =>
    goal.conflicts.has(change.path) && !overwrite ? "conflict" : mayNotBeOurs?.(change);
  const planned = plan({ wanted, later, unsaved, start, now, interrupted, overwrite, skipReason });
  const changing = byPath(planned.changes);
  for (const { path, from, to } of later) {
    if (same(from, to) && now.get(path)?.kind !== "gap" && !changing.has(path)) planned.left.set(path, "changed-later");
  }

  const toCopy = needingCopies(record, manifests, planned, losses);
  const copies = { folder: copiesFolder(record.run, store.env), paths: toCopy.map(({ path }) => textOf(path)) };
  if (!dryRun) copyOut(store.folder, toCopy, copies.folder);

  // An undo goes back to before the first attempt, not to where a crash left things.
  const last = inEffect(journal);
  const hasWorkedSince = record.session && steps.some(({ by, at }) => by === "agent" && at > (last?.at ?? 0));
  const goesOn = last && isSameRequest(last, request) && (isCutShort(last) || !hasWorkedSince);
  const fresh = planned.changes.filter(({ path, from }) => !isHalfway(interrupted, path, from));
  const all = [...byPath([...(goesOn ? store.get<Change[]>(last.steps) : []), ...fresh]).values()];
  const idle = dryRun || (planned.changes.length === 0 && interrupted.size === 0);
  const previous = goesOn ? last.previous : last;
  const applyPlan = () => applyJournalled(store, record, planned.changes, { all, request, previous });
  const failed = idle ? new Map<RawPath, string>() : await applyPlan();

  const spans =
    record.end || record.stepped
      ? gitSpans(record, steps, count, exact)
      : [{ before: repositories, after: await saveRepositories(store, now), at: Date.now() }];
  const inGit =
    named.tops.length > 0
      ? []
      : await rollBackRepositories(store, record, spans, {
          ...{ dryRun, force, since: at, depth: chainOf(previous).length + 1 },
          shared: others.some((other) => mayHaveUsedGit(other, record.startedAt, store.env)),
          // A rollback that changes only git is noted like any other, so that it is undone in its turn.
          onChange: idle ? applyPlan : undefined,
        });
  const filesAmong = (paths: Iterable<RawPath>) =>
    [...paths]
      .filter((path) => !isFolder(start.get(path)))
      .sort()
      .map(textOf);
  const isDone = (path: RawPath) => changing.has(path) && !failed.has(path);
  const report = {
    to: steps[count - 1]?.id,
    ...reportPlan(planned, failed, now),
    merged: filesAmong([...goal.merged].filter(isDone)),
    inferred: filesAmong(new Set(steps.slice(count).flatMap(({ inferred = [] }) => inferred.filter(isDone)))),
    kept: filesAmong([...goal.kept].filter(isAsked)),
    notCovered: reportGaps(start, now),
    lost: reportLosses(losses),
    ...(toCopy.length > 0 && { copies }),
    alongside: others.map(({ run }) => run),
  };
  return withRepositories(report, store.folder, inGit);
}

async function undoRollback(store: FolderStore, record: Snapshotted, { dryRun = false, onBegin }: RollbackOptions) {
  const journal = inEffect(record.journal);
  const depth = chainOf(journal).length;
  const none = { to: undefined, merged: [], inferred: [], kept: [], notCovered: [], lost: [], alongside: [] };
  const withGit = async (files: ReturnType<typeof reportPlan>, depth: number) =>
    withRepositories({ ...files, ...none }, store.folder, await undoRepositories(store, record, { dryRun, depth }));
  if (hasGitMoves(store, record.run, depth + 1)) {
    // The last undo got no further than the files.
    if (!dryRun) await onBegin?.();
    return withGit({ complete: true, restored: [], removed: [], left: [], failed: [] }, depth + 1);
  }
  if (!journal) {
    throw new InputError(`No rollback of run ${record.run} has changed anything, so there is nothing to undo.`);
  }
  if (!dryRun) await onBegin?.();
  const interrupted = interruptedIn(store, journal);
  if (!dryRun) removeDrafts(store.folder, interrupted.values());
  const history = await historyUntilNow(store, record, dryRun);
  const all = store.get<Change[]>(journal.steps);
  const end = record.end
    ? history.latest
    : manifestAfter(history, history.steps.findLastIndex(({ at }) => at < journal.at) + 1);
  const start = end.with([...entriesWritten(store, journal)].map(([path, entries]) => [path, entries.at(-1)]));
  const { latest } = history;
  const now = await store.scan(record, { cache: latest, earlier: [history.start, latest], save: !dryRun });
  const later = differences(start, now)
    .filter((path) => !same(end.get(path), now.get(path)))
    .map((path) => ({ path, from: start.get(path), to: start.get(path) }));
  const planned = plan({ wanted: all.map(reversed), later, unsaved: [], start, now, interrupted, overwrite: false });
  const failed = dryRun
    ? new Map<RawPath, string>()
    : await applyJournalled(store, record, planned.changes, { ...journal, all, undo: true });
  return withGit(reportPlan(planned, failed, now), depth);
}

/**
 * Puts back what the agent changed after one of its steps, where it is still as the run left it. Throws an
 * InputError, having changed nothing, if that cannot be done safely.
 */
export async function rollback(run: string, options: RollbackOptions = {}): Promise<RollbackReport> {
  const { env = process.env, dryRun = false, undo = false } = options;
  if (undo && (options.force || options.overwrite)) {
    throw new InputError("An undo never overwrites later work. Leave out --force and --overwrite.");
  }
  if (undo && (options.to !== undefined || options.paths?.length || options.exact)) {
    throw new InputError("An undo reverses the last rollback whole. Leave out --to, --exact and paths.");
  }
  const { folder } = snapshotOf(run, env);
  const above = dirname(folder);
  if (!lstatIfExists(above)?.isDirectory() || realpathSync.native(above) !== above) {
    throw new InputError(
      `Run ${run} worked in ${folder}, but ${above} is gone or has become a link. Put it back first.`,
    );
  }
  const store = new FolderStore(folder, env);
  const outcome = await store.locked(() => {
    const record = snapshotOf(run, env);
    return undo ? undoRollback(store, record, options) : rollBack(store, record, options);
  });
  return { run, folder, dryRun, undo, ...outcome };
}
