import type { LiveRun, Status } from "../../killcord/status.js";
import type { Grant, Latch, RunEntry, Total } from "../../ledger/entities.js";
import { isOn } from "../../ledger/rules/latches.js";
import { formatCost } from "../../prices/cost.js";
import { formatAmount } from "../../text/amount.js";
import { formatDuration } from "../../text/duration.js";
import { printable } from "../../text/printable.js";
import { formatSize } from "../../text/size.js";
import { paint, print, tell } from "../output.js";
import type { Cell } from "../table.js";
import { ago, folderOf, roughly } from "./format.js";
import { describeGrantee, grantCommand, levelCell, resetCommand, shortTable, spending, topupCommand } from "./holds.js";
import { dismissCommand, unconfirmedTable } from "./unconfirmed.js";

function section(title: string, headings: readonly string[], rows: readonly (readonly Cell[])[]): void {
  if (rows.length > 0) print(`\n${paint("bold", title)}\n${shortTable(rows, headings)}`);
}

function names(run: RunEntry): Cell[] {
  return [run.id, run.agent, run.thread === run.id ? undefined : run.thread];
}

function figures(run: RunEntry): Cell[] {
  return [run.steps, run.refused || undefined, run.tokens || undefined, formatCost(run)];
}

function holder(run: RunEntry, latches: readonly Latch[]): Latch | undefined {
  const above = [`run:${run.parent}`, `run:${run.root}`];
  const holding = latches.filter((latch) => isOn(latch, run) || above.includes(latch.target));
  return holding.find(({ level }) => level !== "pause") ?? holding[0];
}

function liveRow(run: LiveRun, { latches, reviews }: Status): Cell[] {
  const latch = holder(run, latches);
  const free = reviews.some((review) => review.run === run.id) ? "in review" : "running";
  const held: Cell =
    latch?.level === "pause" ? { text: "paused", colour: "yellow" } : { text: "stopping", colour: "red" };
  const memory = run.memory === undefined ? undefined : formatSize(run.memory);
  const age = roughly(Date.now() - run.started);
  return [...names(run), latch ? held : free, age, ...figures(run), run.pid, memory, run.filesChanged, folderOf(run)];
}

function endedRow(run: RunEntry): Cell[] {
  const state: Cell = run.state === "halted" ? { text: run.state, colour: "red" } : run.state;
  return [...names(run), state, ago(run.ended ?? run.active), ...figures(run), folderOf(run), run.grounds?.reason];
}

function budgetRow(total: Total): Cell[] {
  const { budget, target, group, window, reserved, exhausted, measure } = total;
  const period = typeof window === "number" ? formatDuration(window) : window;
  const held = reserved > 0 ? formatAmount(measure, reserved) : undefined;
  return [budget, target, group, period, spending(total), held, exhausted ? { text: "spent", colour: "red" } : ""];
}

function grantRow(grant: Grant): Cell[] {
  const { tool, state, expires, by, reason } = grant;
  const left = `expires in ${roughly((expires ?? 0) - Date.now())}`;
  return [describeGrantee(grant), tool, state === "granted" ? left : { text: state, colour: "red" }, by, reason];
}

function nextCommands({ unconfirmed, latches, budgets, grants, reviews, effects }: Status): string[] {
  const spent = budgets.find((total) => total.exhausted);
  const taken = grants.find((grant) => grant.state !== "granted");
  // A top-up lifts a budget's pause. After a reset, the run would only pause again.
  const toReset = latches.find(({ level, cause }) => !(spent && level === "pause" && cause === "budget"));
  return [
    dismissCommand(unconfirmed),
    reviews[0] && "killcord reviews",
    effects[0] && `killcord resolve ${effects[0].id} --ran|--not-run`,
    toReset && resetCommand(toReset),
    spent && topupCommand(spent),
    taken && grantCommand(taken),
  ].filter((command) => command !== undefined);
}

export function printStatus(status: Status): void {
  const { runs, recent, unconfirmed, latches, budgets, grants, reviews, effects } = status;
  const [NAMES, FIGURES] = [
    ["RUN", "AGENT", "THREAD", "STATE"],
    ["STEPS", "REFUSED", "TOKENS", "SPEND"],
  ];
  print(`Ledger ${printable(status.ledger)}`);
  if (runs.length === 0) print("No live runs.");
  section(
    "Live runs",
    [...NAMES, "AGE", ...FIGURES, "PID", "MEMORY", "FILES CHANGED", "FOLDER"],
    runs.map((run) => liveRow(run, status)),
  );
  if (unconfirmed.length > 0) print(`\n${paint("bold", "Not confirmed as ended")}\n${unconfirmedTable(unconfirmed)}`);
  section(
    "Stops and pauses",
    ["TARGET", "AGENT", "LEVEL", "SET", "BY", "REASON"],
    latches.map((latch) => [
      latch.target,
      latch.agent,
      levelCell(latch),
      ago(latch.at),
      latch.by ?? latch.cause,
      latch.reason,
    ]),
  );
  section(
    "Waiting for a review",
    ["ID", "AGENT", "ACTION", "EXPIRES IN", "REASON"],
    reviews.map(({ id, agent, name, expires, reason }) => [id, agent, name, roughly(expires - Date.now()), reason]),
  );
  section(
    "Effects with an unknown outcome",
    ["ID", "AGENT", "THREAD", "TOOL", "BEGAN"],
    effects.map(({ id, agent, thread, tool, at }) => [id, agent, thread, tool, ago(at)]),
  );
  section("Budgets", ["BUDGET", "FOR", "BY", "WINDOW", "USED", "RESERVED", "STATE"], budgets.map(budgetRow));
  section("Grants", ["FOR", "TOOL", "STATE", "BY", "REASON"], grants.map(grantRow));
  section("Recent runs", [...NAMES, "ENDED", ...FIGURES, "FOLDER", "WHY"], recent.map(endedRow));
  const next = nextCommands(status);
  if (next.length > 0) tell(`\nNext: ${next.join("\n      ")}`);
}

/** The status as one list. Each entry has a `kind` and an `id`. */
export function statusEntries(status: Status): object[] {
  const { runs, recent, unconfirmed, latches, budgets, grants, reviews, effects } = status;
  const shown = new Map<string, object>([...runs, ...recent].map((run) => [run.id, run]));
  for (const run of unconfirmed) shown.set(run.id, { ...run, ...shown.get(run.id) });
  return [
    ...[...shown.values()].map((run) => ({ kind: "run", ...run })),
    ...latches.map((latch) => {
      const id = [latch.agent, latch.target, latch.cause].filter(Boolean).join("/");
      return { kind: "latch", id, ...latch };
    }),
    ...reviews.map((review) => ({ kind: "review", ...review })),
    ...effects.map((effect) => ({ kind: "effect", ...effect })),
    ...budgets.map((total) => ({ kind: "budget", ...total })),
    ...grants.map((grant) => ({
      kind: "grant",
      id: [grant.agent, grant.target, grant.tool].filter(Boolean).join("/"),
      ...grant,
    })),
  ];
}
