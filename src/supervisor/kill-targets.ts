// Which processes a kill reaches.

import { hostname } from "node:os";
import { InputError } from "../errors.js";
import { isAlive } from "../host/process-identity.js";
import { closestByFolder } from "../host/working-folder.js";
import type { Latch, RunEntry, Selector } from "../ledger/entities.js";
import { isLabelTarget } from "../ledger/label-targets.js";
import type { Ledger } from "../ledger/ledger.js";
import { MAX_LISTED, type Match, splitTarget } from "../operations/target.js";
import { printable } from "../text/printable.js";
import { type TreeRecord, thisPidSpace } from "./registry.js";
import { DEFAULT_GRACE } from "./tree/end.js";
import type { ProcessEntry } from "./tree/system.js";
import { idOf, thisSystem } from "./tree/this-system.js";
import { Tree } from "./tree/tree.js";

/** Their process is not the agent: it serves many, or lives for one call. */
const SHARED_PROCESS_DOORS = ["supervisor", "gateway", "hook", "replay"];
const isServing = (run: RunEntry): boolean => SHARED_PROCESS_DOORS.some((door) => run.door.startsWith(door));

/** A run that is latched, and whose processes were left running or were not seen to end. */
export interface SparedRun {
  readonly run: string;
  readonly why: string;
  /** Its supervisor should have ended it, and has not said so. */
  readonly unconfirmed?: true;
}

export function treesUnder(records: readonly TreeRecord[], scope: Selector): TreeRecord[] {
  const { kind, name } = splitTarget(scope.target);
  // Only the ledger knows the labels of the runs inside a command.
  if (kind === "label") return [];
  return records.filter(
    (record) => kind === "all" || (record[kind] === name && (scope.agent ?? record.agent) === record.agent),
  );
}

/** What was typed, read against the registry alone, for when the ledger cannot say what it means. */
export function treesNamed(records: readonly TreeRecord[], typed: string, cwd?: string): TreeRecord[] {
  if (typed === "all") return [...records];
  if (typed === "last") {
    const live = records.filter((record) => record.supervisor);
    const last = closestByFolder(live, (record) => record.folder, cwd) ?? live[0];
    return last ? [last] : [];
  }
  const [, kind, name = typed] = /^(run|thread|agent|pid):(.+)$/s.exec(typed) ?? [];
  const readings = {
    run: records.filter((record) => record.run === name),
    agent: records.filter((record) => record.agent === name),
    thread: records.filter((record) => record.thread === name && (kind || record.run !== name)),
    pid: records.filter((record) => String(record.root.pid) === name),
  };
  let found = Object.entries(readings).flatMap(([as, some]) => ((kind ?? as) === as && some.length > 0 ? [some] : []));
  if (found.length === 0 && (kind ?? "run") === "run" && name !== "") {
    found = records.filter((record) => record.run.startsWith(name)).map((record) => [record]);
  }
  if (found.length <= 1) return found[0] ?? [];
  const runs = found.flat().map((record) => `run:${record.run}`);
  throw new InputError(`"${printable(typed)}" matches more than one target. Say which: ${runs.join(", ")}`);
}

/** Whether the target names the run's whole process, which may be a web server that has other work to do. */
function namesProcess({ target, pid }: Match, run: RunEntry): boolean {
  // The MCP proxy is killcord's own process, and has this one run.
  if (run.door === "mcp") return true;
  return pid === undefined ? target === "all" || target === `agent:${run.agent}` : pid === run.process?.pid;
}

/** For each process here that the target names and that is between two runs, the last run that it had. */
export async function idleRuns(ledger: Ledger, scope: Match, reached: readonly RunEntry[]): Promise<RunEntry[]> {
  const { target, pid } = scope;
  if (pid !== undefined) return reached.length === 0 ? ledger.runs({ target }).catch(() => []) : [];
  if (target !== "all" && !target.startsWith("agent:")) return [];
  const seen = new Set(reached.map(({ process }) => JSON.stringify(process)));
  return (await ledger.runs({ target, limit: MAX_LISTED }).catch(() => [])).filter((run) => {
    const identity = JSON.stringify(run.process);
    if (seen.has(identity) || isServing(run) || run.process?.pid === process.pid) return false;
    seen.add(identity);
    return processOf(run) !== undefined;
  });
}

/** The trees of the runs that a latch reached. `live` is every live run, if the ledger could list them. */
export function treesReached(
  scope: Match,
  { latches, reached }: { latches: readonly Latch[]; reached: readonly RunEntry[] },
  live: readonly RunEntry[] | undefined,
  registry: readonly TreeRecord[],
): { records: TreeRecord[]; spared: SparedRun[] } {
  const byId = new Map([...(live ?? []), ...reached].map((run) => [run.id, run]));
  const supervisorOf = (run: RunEntry | undefined): RunEntry | undefined =>
    !run || run.door === "supervisor" ? run : supervisorOf(byId.get(run.parent ?? ""));
  const meant = new Set<string>(latches.map(({ target }) => target));
  const ids = new Set(reached.map(({ id }) => id));
  const spared: SparedRun[] = [];
  for (const run of reached) {
    const { id } = supervisorOf(run) ?? run;
    // For a label, the ledger latches only the supervisors that serve nobody else.
    if (!isLabelTarget(scope.target) || ids.has(id) || meant.has(`run:${id}`)) meant.add(`run:${id}`);
    else {
      const why = `its supervised command also serves runs without the label. To end them all: killcord kill run:${id}`;
      spared.push({ run: run.id, why });
    }
  }

  const records = registry.filter((record) => meant.has(`run:${record.run}`));
  const isNamed = (run: RunEntry) => namesProcess(scope, run);
  const others = live?.filter((run) => !ids.has(run.id) && !isNamed(run));
  // Those that are named come first, since their trees may hold the rest.
  for (const run of [...reached.filter(isNamed), ...reached.filter((one) => !isNamed(one))]) {
    const { pid, space } = run.process ?? {};
    const held = (record: TreeRecord) =>
      [space, ""].includes(record.space) && record.handle.known.some((one) => one.pid === pid);
    if (supervisorOf(run) || records.some((record) => record.run === run.id || held(record))) continue;
    const record = others
      ? recordFor(run, isNamed(run), others)
      : "the ledger could not say what else its process serves";
    if (typeof record === "string") spared.push({ run: run.id, why: record });
    else records.push(record);
  }
  return { records, spared };
}

/** A record for the process of a run that has no supervisor, or why that process is left running. */
function recordFor(run: RunEntry, named: boolean, others: readonly RunEntry[]): TreeRecord | string {
  const identity = run.process;
  if (!identity || isServing(run)) return "killcord does not know its process";
  const entry = processOf(run);
  if (!entry) return "its process is not on this machine";
  if (!named) return `its process never asked for supervision. To end it: killcord kill pid:${identity.pid}`;
  if (others.some(({ process }) => process?.pid === identity.pid && process.space === identity.space)) {
    return `its process also serves other live runs. To end them all: killcord kill pid:${identity.pid}`;
  }
  const root = idOf(entry);
  if (new Tree({ known: [root] }).members().length === 0) return `its process, ${identity.pid}, is the one that asked`;
  const { id, agent, thread, started } = run;
  const handle = { known: [root] };
  return {
    run: id,
    agent,
    thread,
    began: started,
    space: thisPidSpace(),
    root,
    handle,
    grace: DEFAULT_GRACE,
    rollback: false,
  };
}

/** The run's process, if it is alive on this machine. */
function processOf({ process: identity, started }: RunEntry): ProcessEntry | undefined {
  if (identity?.host !== hostname()) return undefined;
  if (process.platform === "linux") return isAlive(identity) ? thisSystem.find(identity.pid) : undefined;
  // Outside Linux the ledger has no start time, but a process that began before the run and is alive is the same one.
  const entry = isAlive(identity) === false ? undefined : thisSystem.find(identity.pid);
  return startedBy(entry, started) ? entry : undefined;
}

function startedBy(entry: { started: number } | undefined, time: number): boolean {
  // Windows counts from 1601.
  const epoch = process.platform === "win32" ? 11_644_473_600_000 : 0;
  return entry !== undefined && entry.started - epoch <= time;
}
