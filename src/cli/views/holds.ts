import type { Grant, Latch, Selector, Total } from "../../ledger/entities.js";
import { isLabelTarget } from "../../ledger/label-targets.js";
import type { Restrictions } from "../../operations/restrictions.js";
import { targetWords } from "../../operations/target.js";
import { totalWords } from "../../operations/topup.js";
import { formatAmount } from "../../text/amount.js";
import { shellWord } from "../../text/shell-word.js";
import { print } from "../output.js";
import { type Cell, table } from "../table.js";

const MAX_SHOWN = 20;

export function levelCell({ level }: Latch): Cell {
  return { text: level, colour: level === "pause" ? "yellow" : "red" };
}

/** A label that is narrowed to one agent must not read as one for all. */
export function describeTarget({ target, agent }: Selector): string {
  return agent && isLabelTarget(target) ? `${target} (agent ${agent} only)` : target;
}

type Grantee = Pick<Grant, "agent" | "target">;

export const describeGrantee = ({ agent, target }: Grantee): string =>
  target ? describeTarget({ target, agent }) : agent;

/** As it is typed in a shell. */
export const granteeWords = ({ agent, target }: Grantee): string =>
  target ? targetWords({ target, agent }) : shellWord(agent);

export function spending({ measure, spent, limit, inexact }: Total): string {
  return `${inexact ? "about " : ""}${formatAmount(measure, spent)} of ${formatAmount(measure, limit)}`;
}

export function resetCommand(latch: Latch): string {
  return `killcord reset ${targetWords(latch)}`;
}

export function topupCommand(total: Total): string {
  return `killcord topup ${shellWord(total.budget)} AMOUNT ${totalWords(total)}`;
}

export function grantCommand(grant: Grant): string {
  return `killcord grant ${granteeWords(grant)} ${shellWord(grant.tool)}`;
}

/** A table of the first few rows, which says how many more there are. */
export function shortTable(rows: readonly (readonly Cell[])[], headings?: readonly string[]): string {
  const more = rows.length > MAX_SHOWN ? `\nand ${rows.length - MAX_SHOWN} more: see --json` : "";
  return `${table(rows.slice(0, MAX_SHOWN), headings)}${more}`.replace(/^/gm, "  ");
}

/** Lists what still holds, each with the command that lifts it. Returns whether anything does. */
export function printHolds({ latches, budgets, grants }: Restrictions): boolean {
  const needsTopup = ({ level, rule }: Latch) => level === "pause" && budgets.some(({ budget }) => budget === rule);
  const rows = [
    ...latches
      .filter((latch) => !needsTopup(latch))
      .map((latch) => [levelCell(latch), `${latch.target}: ${latch.reason}`, resetCommand(latch)]),
    ...budgets.map((total) => ["spent", `${total.budget}: ${spending(total)}`, topupCommand(total)]),
    ...grants.map((grant) => [grant.state, `${grant.tool} for ${describeGrantee(grant)}`, grantCommand(grant)]),
  ];
  if (rows.length > 0) print(`Still blocked by:\n${shortTable(rows)}`);
  return rows.length > 0;
}
