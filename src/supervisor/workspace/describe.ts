import { printable } from "../../text/printable.js";
import type { GapReason } from "./entry.js";
import type { GitSkipReason } from "./git-plan.js";
import type { RepositoryReport } from "./git-rollback.js";
import type { SkipReason } from "./plan.js";
import type { RollbackReport } from "./report.js";

const SHOWN = 20;

const GAPS: Record<GapReason, string> = {
  large: "over 50 MB",
  ignored: "a big ignored folder",
  overflow: "beyond the snapshot's size limit",
  unreadable: "not readable",
  busy: "a database that was being written",
  special: "a pipe, socket or device",
  repository: "a repository's history",
  own: "killcord's own",
};

function headingOf(reason: SkipReason, { undo, alongside, lost }: RollbackReport): string {
  switch (reason) {
    case "changed-later":
      return undo
        ? "changed since the rollback"
        : "changed after the run (--overwrite restores those that it changed too)";
    case "conflict":
      return "your edit conflicts with the agent's (--overwrite drops yours)";
    case "other-run":
      return `run ${alongside.join(" or ")} may have changed them (--force restores them)`;
    case "moved-in":
      return "older than the run and moved here, so perhaps the only copy (--force rolls them back)";
    case "only-copy":
      return `they may hold the only copy of ${lost.slice(0, 3).join(", ")}${lost.length > 3 ? " and more" : ""}, which no snapshot has (--force rolls them back)`;
    case "database":
      return "they belong to a database of which another file stays, and a mix would corrupt it";
    case "in-use":
      return "a program has their database open (stop it, then try again)";
    case "not-covered":
      return "not covered";
    case "not-empty":
      return "they hold something that stays";
    case "no-folder":
      return "their folder is gone";
  }
}

function section(heading: string, items: readonly string[]): string[] {
  if (items.length === 0) return [];
  const more = items.length > SHOWN ? [`and ${items.length - SHOWN} more (rollback --json lists all)`] : [];
  return [`${heading}:`, ...[...items.slice(0, SHOWN), ...more].map((item) => `  ${item}`)];
}

const GIT_LEFT: Record<GitSkipReason, string> = {
  "changed-later": "someone else has changed it since",
  pushed: "it was pushed",
  worktree: "another worktree may be using it",
  "other-run": "another run may have changed it; --force puts it back",
  outside: "files outside the folder were changed to match it; --force puts it back",
  "branch-stays": "it belongs with a branch that stays",
};

const gitName = (name: string) =>
  name
    .replace(/^refs\/heads\//, "the branch ")
    .replace(/^index:/, "what is staged of ")
    .replace(/^(index|stash)$/, "the $1")
    .replace(/^operation$/, "the state of a merge or rebase");

const changesGit = ({ restored, branches }: RepositoryReport) => restored.length + branches.length > 0;

function describeRepository(repository: RepositoryReport, dryRun: boolean): string[] {
  const { path, restored, branches, kept, left, error } = repository;
  const commits = new Map(branches.flatMap(({ commits }) => commits.map(({ id, subject }) => [id, subject] as const)));
  const back = [...restored, ...branches.map(({ name }) => `refs/heads/${name}`)].map(gitName);
  const staying = `${dryRun ? "would stay" : "stay"} reachable under ${kept}`;
  return [
    ...section(`${dryRun ? "Would put back" : "Put back"} in git, in ${path}`, back),
    ...(kept && commits.size === 0 ? [`The run's commits and stashes ${staying}.`] : []),
    ...section(
      `These commits ${staying}`,
      kept ? [...commits].map(([id, subject]) => `${id.slice(0, 10)} ${subject}`) : [],
    ),
    ...section(
      `Left alone in git, in ${path}`,
      left.map(({ name, why }) => `${gitName(name)} (${GIT_LEFT[why]})`),
    ),
    ...(error ? [`Git could not be put back in ${path}: ${error}`] : []),
  ];
}

function summaryOf({
  run,
  to,
  folder,
  dryRun,
  undo,
  complete,
  restored,
  removed,
  left,
  repositories,
}: RollbackReport): string {
  const what = `${undo ? "the rollback of " : ""}run ${run}${to ? ` to step ${to}` : ""} in ${folder}`;
  if (restored.length + removed.length === 0 && complete && !repositories.some(changesGit)) {
    return `Nothing ${dryRun ? "would be" : "was"} changed for ${what}${left.length > 0 ? `: ${left.length} left alone` : ""}.`;
  }
  const counts = `${restored.length} restored, ${removed.length} removed, ${left.length} left alone`;
  if (dryRun) return `Would ${undo ? "undo" : "roll back"} ${what}: ${counts}.`;
  return `${complete ? (undo ? "Undid" : "Rolled back") : `Partly ${undo ? "undid" : "rolled back"}`} ${what}: ${counts}.`;
}

/** The report as lines for a terminal. */
export function describeRollback(report: RollbackReport): string[] {
  const { run, dryRun, undo, restored, removed, failed, copies } = report;
  const gaps = new Set(report.notCovered.map(({ path }) => path));
  const left = report.left.filter(({ path }) => !gaps.has(path));
  const changed = !dryRun && (restored.length + removed.length > 0 || report.repositories.some(changesGit));
  return [
    summaryOf(report),
    ...section(dryRun ? "Would restore" : "Restored", restored),
    ...section(dryRun ? "Would remove" : "Removed", removed),
    ...section("Restored with your edits merged in", dryRun ? [] : report.merged),
    ...section("Your edits would be merged in", dryRun ? report.merged : []),
    ...section(
      "Counted as the agent's, because of when they changed (if one is your edit, --undo brings it back)",
      report.inferred,
    ),
    ...section("Kept, as they changed while no tool call was running (--exact rolls them back too)", report.kept),
    ...[...new Set(left.map(({ why }) => why))].flatMap((reason) =>
      section(
        `Left alone, ${headingOf(reason, report)}`,
        left.filter(({ why }) => why === reason).map(({ path }) => path),
      ),
    ),
    ...section(
      "Not covered, so neither restored nor removed",
      report.notCovered
        .toSorted((a, b) => Number(!a.change) - Number(!b.change))
        .map(({ path, why, change }) => `${path} (${GAPS[why]}${change ? `; ${change} since the run began` : ""})`),
    ),
    ...section("Not saved, and gone or changed since the run began", report.lost),
    ...section(
      `These may have no other copy, so ${dryRun ? "they would first be" : "they were first"} copied to ${copies?.folder}`,
      copies?.paths ?? [],
    ),
    ...report.repositories.flatMap((repository) => describeRepository(repository, dryRun)),
    ...(report.alongside.length > 0
      ? [`Also running in this folder at the time: run ${report.alongside.join(", ")}.`]
      : []),
    ...section(
      "Failed",
      failed.map(({ path, error }) => `${path}: ${error}`),
    ),
    ...(!report.complete ? [`To go on: killcord rollback ${run}${undo ? " --undo" : ""}`] : []),
    ...(changed && !undo ? [`To undo this: killcord rollback ${run} --undo`] : []),
  ].map(printable);
}
