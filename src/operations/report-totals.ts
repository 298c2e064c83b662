// Adds up a run's records, however many there are, into what a report shows of them.

import type { Scope } from "../decision.js";
import type { LedgerRecord } from "../ledger/entities.js";
import { commandIn } from "../policy/shell/programs.js";
import { type Inexact, sumCosts } from "../prices/cost.js";
import { budgetTokens } from "../prices/price.js";
import { shellWord } from "../text/shell-word.js";
import { thinned } from "./run-records.js";

/** Of each list. */
const MAX_ENTRIES = 1000;

export interface ModelTotal {
  readonly name: string;
  readonly calls: number;
  readonly tokens: number;
  /** Millionths of a dollar. */
  readonly usd: number;
  readonly inexact?: Inexact;
}

export interface CommandTotal {
  /** A program's name, or the whole command where the policy captures it. */
  readonly command: string;
  readonly count: number;
}

export interface RefusalTotal {
  readonly scope: Scope;
  readonly name: string;
  readonly command?: string;
  readonly rule?: string;
  readonly reason?: string;
  readonly count: number;
}

export interface SpendPoint {
  readonly at: number;
  /** The totals until then. */
  readonly tokens: number;
  readonly usd: number;
}

/** The lists have the costliest or the most frequent first. */
export interface ReportTotals {
  readonly models: readonly ModelTotal[];
  /** The shell commands that were allowed. One that a coding agent asked its user about counts only once it has run. */
  readonly commands: readonly CommandTotal[];
  readonly refused: readonly RefusalTotal[];
  /** The calls that were put to a person, in a review or at a coding agent's own prompt. */
  readonly held: readonly RefusalTotal[];
  /** At most 200 points, oldest first. */
  readonly spending: readonly SpendPoint[];
}

type ActionRecord = LedgerRecord & { kind: "action" };

function commandsOf({ programs, captured }: ActionRecord): readonly string[] {
  const whole = programs && commandIn(captured?.value);
  if (!whole) return programs ?? [];
  return [typeof whole === "string" ? whole : whole.map(shellWord).join(" ")];
}

/** An agent's key can put any value in a note. */
const textIn = (value: unknown) => (typeof value === "string" ? value : undefined);

function countIn<T extends { count: number }>(totals: Map<string, T>, key: string, entry: Omit<T, "count">): void {
  const count = (totals.get(key)?.count ?? 0) + 1;
  if (count > 1 || totals.size < MAX_ENTRIES) totals.set(key, { ...entry, count } as T);
}

export async function totalsOf(pages: AsyncIterable<readonly LedgerRecord[]>): Promise<ReportTotals> {
  const models = new Map<string, ModelTotal>();
  const commands = new Map<string, CommandTotal>();
  const refused = new Map<string, RefusalTotal>();
  const held = new Map<string, RefusalTotal>();
  const calls: SpendPoint[] = [];
  /** The allowed shell calls that have no outcome yet, by run and `seq`. */
  const open = new Map<string, { ran: readonly string[]; asked: boolean }>();
  const countCommands = (ran: readonly string[]) => {
    for (const command of ran) countIn(commands, command, { command });
  };
  for await (const page of pages) {
    for (const record of page) {
      if (record.kind === "outcome") {
        const key = `${record.run} ${record.action}`;
        const call = open.get(key);
        open.delete(key);
        if (call && (!call.asked || record.status === "ok" || record.status === "error")) countCommands(call.ran);
      }
      if (record.kind === "action") {
        const { scope, name, decision, observed, on, rule, reason } = record;
        const ran = commandsOf(record);
        if (!observed && decision !== "allow" && decision !== "repeat") {
          const command = ran.join(", ") || undefined;
          const totals = decision === "review" ? held : refused;
          countIn(totals, JSON.stringify([scope, name, command, rule]), { scope, name, command, rule, reason });
        } else if (!on && ran.length > 0 && (observed || decision === "allow")) {
          if (open.size < MAX_ENTRIES) open.set(`${record.run} ${record.seq}`, { ran, asked: false });
          else countCommands(ran);
        }
      } else if (record.kind === "note" && record.name === "ask") {
        const [name = "", rule, reason] = ["tool", "rule", "reason"].map((key) => textIn(record.details[key]));
        const { action } = record.details;
        const call = typeof action === "number" ? open.get(`${record.run} ${action}`) : undefined;
        if (call) call.asked = true;
        const command = call?.ran.join(", ");
        countIn(held, JSON.stringify([name, command, rule, reason]), { scope: "tool", name, command, rule, reason });
      } else if (record.kind === "outcome" && record.usage && !record.taken) {
        const { name, at, usage, usd = 0 } = record;
        const tokens = budgetTokens(usage);
        const before = models.get(name) ?? { name, calls: 0, tokens: 0, usd: 0 };
        const sums = { calls: before.calls + 1, tokens: before.tokens + tokens };
        models.set(name, { name, ...sums, ...sumCosts([before, record]) });
        calls.push({ at, tokens, usd });
      }
    }
  }
  for (const { ran, asked } of open.values()) if (!asked) countCommands(ran);
  let [tokens, usd] = [0, 0];
  const spending = calls
    .sort((a, b) => a.at - b.at)
    .map((call) => {
      [tokens, usd] = [tokens + call.tokens, usd + call.usd];
      return { at: call.at, tokens, usd };
    });
  const byCount = <T extends { count: number }>(totals: Map<string, T>) =>
    [...totals.values()].sort((a, b) => b.count - a.count);
  return {
    models: [...models.values()].sort((a, b) => b.usd - a.usd || b.tokens - a.tokens),
    commands: byCount(commands),
    refused: byCount(refused),
    held: byCount(held),
    spending: thinned(spending),
  };
}
