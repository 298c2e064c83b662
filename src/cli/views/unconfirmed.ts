import type { Confirmation, StoppedRun } from "../../ledger/confirmations.js";
import { shellWord } from "../../text/shell-word.js";
import { print, tell } from "../output.js";
import { folderOf } from "./format.js";
import { shortTable } from "./holds.js";

const WORDS: Readonly<Record<Confirmation, string>> = {
  confirmed: "has ended",
  waiting: "has not reported its end",
  lost: "has fallen silent, and may still be running",
  survived: "left a process that could NOT be ended",
  dismissed: "dismissed",
};

export function unconfirmedTable(runs: readonly StoppedRun[]): string {
  return shortTable(
    runs.map((run) => [run.id, run.agent, run.door, run.process?.host, folderOf(run), WORDS[run.confirmation]]),
    ["RUN", "AGENT", "INTEGRATION", "HOST", "FOLDER", "STATE"],
  );
}

/** A run that is only waiting will most likely confirm by itself. */
export function dismissCommand(runs: readonly StoppedRun[]): string | undefined {
  const run = runs.find(({ door, confirmation }) => door === "supervisor" || confirmation !== "waiting");
  return run && `killcord dismiss ${shellWord(`run:${run.id}`)}`;
}

export function printUnconfirmed(runs: readonly StoppedRun[]): void {
  if (runs.length > 0) print(`Not confirmed as ended:\n${unconfirmedTable(runs)}`);
  const command = dismissCommand(runs);
  if (command) tell(`Once you have seen on its machine that a run has ended: ${command}`);
}
