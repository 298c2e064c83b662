// The report's answers in words, for the terminal and for the page.

import type { Spent } from "../../operations/report.js";
import type { RefusalTotal } from "../../operations/report-totals.js";
import { formatCost } from "../../prices/cost.js";
import type { Report } from "../../supervisor/report.js";
import { formatAmount } from "../../text/amount.js";
import { shellWord } from "../../text/shell-word.js";
import { count, roughly } from "./format.js";

const tokenWords = (tokens: number) => `${formatAmount("tokens", tokens)} ${tokens === 1 ? "token" : "tokens"}`;

export const spentWords = ({ steps, tokens, ...cost }: Spent): string =>
  `${count(steps, "step")}, ${tokenWords(tokens)}, ${formatCost(cost)}`;

export const times = (number: number): string => (number > 1 ? ` ×${number}` : "");

export const refusedAction = ({ scope, name, command }: RefusalTotal): string =>
  `${scope} ${name}${command ? ` (${command})` : ""}`;

export const lasted = ({ started, ended }: Report): string => roughly((ended ?? Date.now()) - started);

export function whyWords({ grounds, state, exit }: Report): string | undefined {
  if (grounds) return `${grounds.reason} [${[grounds.cause, grounds.rule].filter(Boolean).join(": ")}]`;
  if (state === "lost") return "Its process died, or lost touch with the ledger, before the run had ended.";
  if (exit)
    return `The command ${"code" in exit ? `exited with code ${exit.code}` : `was ended by signal ${exit.signal}`}.`;
  return state === "failed" ? "It ended with an error of its own. killcord did not stop it." : undefined;
}

export function loopWords({ loop }: Report): string | undefined {
  return loop
    ? `${loop.detector}, ${Math.round(100 * loop.similarity)}% alike, at steps ${loop.steps.join(", ")}`
    : undefined;
}

/** Such as "2 changed, 1 created". */
export function fileCounts({ id, changes }: Report): string {
  const counts = (["changed", "created", "deleted"] as const).flatMap((kind) => {
    const number = changes?.files.filter(({ change }) => change === kind).length;
    return number ? `${number} ${kind}` : [];
  });
  return (counts.join(", ") || "none changed") + (changes && changes.run !== id ? ` in all of run ${changes.run}` : "");
}

/** Which command undoes what, the one that keeps the most first. */
export function undoCommands({ changes }: Report): { command: string; effect: string }[] {
  if (!changes || (changes.snapshots === 0 && changes.files.length === 0)) return [];
  const rollback = `killcord rollback ${shellWord(changes.run)}`;
  if (changes.rolledBack) return [{ command: `${rollback} --undo`, effect: "the rollback that was made" }];
  if (changes.live) return [{ command: `${rollback} --dry-run`, effect: "shows what would be undone" }];
  const partly =
    changes.beforeLoop !== null
      ? [{ command: `${rollback} --to ${changes.beforeLoop}`, effect: "back to before the loop" }]
      : changes.snapshots > 1
        ? [{ command: `${rollback} --to ID`, effect: "to a step in `snapshots`" }]
        : [];
  return [
    ...partly,
    { command: rollback, effect: `all ${changes.commits.length > 0 ? "files and commits" : "its changes"}` },
  ];
}

/** What `run` says as it ends. After a kill, the reason and the whole rollback have been named already. */
export function shortReport(report: Report, killed: boolean): string[] {
  const { id, state, spent, changes, refused } = report;
  const refusals = refused.reduce((sum, { count }) => sum + count, 0);
  const parts = [
    spent.steps > 0 && count(spent.steps, "step"),
    spent.tokens > 0 && `${tokenWords(spent.tokens)}, ${formatCost(spent)}`,
    refusals > 0 && `${refusals} refused`,
    changes && !killed && `${count(changes.files.length, "file")} changed`,
    changes && changes.commits.length > 0 && count(changes.commits.length, "commit"),
  ].filter(Boolean);
  const [first, ...rest] = undoCommands(report);
  const afterLoop = first && rest.length > 0 && changes?.beforeLoop !== null;
  return [
    `${killed ? "It ran for" : `Run ${id} ${state} after`} ${lasted(report)}${parts.length > 0 ? `: ${parts.join(", ")}` : ""}.`,
    ...(afterLoop ? [`To go back to before the loop: ${first.command}`] : []),
    ...(first && !killed ? [`To undo: ${(rest[0] ?? first).command}`] : []),
    ...(first || spent.steps > 0 ? [`For more: killcord report ${shellWord(id)}`] : []),
  ];
}

/** A call that failed or was refused has no usage, so `models` does not list it. */
export const sawModelCall = ({ timeline }: Report): boolean => timeline.some(({ scope }) => scope === "model");
