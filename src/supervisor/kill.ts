import { resolve } from "node:path";
import { InputError, messageOf } from "../errors.js";
import { lastIsElsewhere } from "../host/working-folder.js";
import type { StoppedRun } from "../ledger/confirmations.js";
import type { Latch, RunEntry } from "../ledger/entities.js";
import type { Ledger } from "../ledger/ledger.js";
import { seenAlive } from "../ledger/rules/liveness.js";
import { commandsAmong } from "../operations/confirmation.js";
import { HOLDS_ANYWAY } from "../operations/latch.js";
import { liveRuns } from "../operations/live-runs.js";
import { AmbiguousTarget, type Match, resolveTargets } from "../operations/target.js";
import { printable } from "../text/printable.js";
import type { Incident } from "./incident.js";
import { idleRuns, type SparedRun, treesNamed, treesReached, treesUnder } from "./kill-targets.js";
import { type ProcessSummary, summarizeTree } from "./process-summary.js";
import { reasonOf } from "./record-kill.js";
import { awaitRegistry, type KillOrder, type TreeRecord, TreeRegistry } from "./registry.js";
import { awaitCommands, hostOf, type RemoteTree, remoteTrees } from "./remote.js";
import { Tree } from "./tree/tree.js";
import { TreeKill } from "./tree-kill.js";
import type { RollbackReport } from "./workspace/rollback.js";

/** How long a ledger may take to say what the target means before the registry alone decides. */
const LEDGER_TIMEOUT_MS = 1000;

export interface KillOptions {
  readonly by: string;
  readonly reason?: string;
  /** Whose thread is meant. */
  readonly agent?: string;
  /** Milliseconds. Default: each run's own. */
  readonly grace?: number;
  readonly rollback?: boolean;
  readonly dryRun?: boolean;
  /** A Chain of Consciousness file for the incidents. */
  readonly chain?: string;
  /** Cuts the grace short. */
  readonly force?: AbortSignal;
  readonly env?: NodeJS.ProcessEnv;
  /** The folder that `last` is near. Default: this process's. */
  readonly cwd?: string;
  /** This process acts for another, and so signals nothing. Each supervisor learns of the kill from the ledger. */
  readonly ledgerOnly?: boolean;
}

export interface KilledTree {
  readonly run: string;
  readonly pid: number;
  /** Those that were ended, or would be. */
  readonly processes: readonly ProcessSummary[];
  readonly survivors: readonly ProcessSummary[];
  /** Absent in a dry run, and when the caller is inside the tree and so cannot see it die. */
  readonly incident?: Incident;
  /** Where the incident was written. */
  readonly file?: string;
  /** In a dry run, what a rollback would do. */
  readonly rollback?: RollbackReport;
  /** In a dry run, why there could be no rollback. */
  readonly problem?: string;
}

export interface KillReport {
  readonly target: string;
  readonly dryRun: boolean;
  /** Absent if it could not be used, in which case nothing is latched. */
  readonly ledger?: string;
  readonly latches: readonly Latch[];
  /** The live runs under those latches. */
  readonly reached: readonly RunEntry[];
  readonly trees: readonly KilledTree[];
  /** Those that supervisors elsewhere have ended. */
  readonly remote: readonly RemoteTree[];
  readonly spared: readonly SparedRun[];
  /** The runs that are not known to have ended. A supervised command among them may still be running. */
  readonly unconfirmed: readonly StoppedRun[];
  /** What could not be written down. */
  readonly unrecorded: readonly string[];
}

async function previewKill(record: TreeRecord, order: KillOrder, env: NodeJS.ProcessEnv): Promise<KilledTree> {
  const { processes } = summarizeTree(new Tree(record.handle).members());
  const tree = { run: record.run, pid: record.root.pid, processes, survivors: [] };
  if (!record.rollback && !order.rollback) return tree;
  const { rollback } = await import("./workspace/rollback.js");
  return rollback(record.run, { env, dryRun: true }).then(
    (report) => ({ ...tree, rollback: report }),
    (error) => ({ ...tree, problem: `Nothing could be rolled back: ${messageOf(error)}` }),
  );
}

/** Leaves out the runs whose end this process saw, though the ledger has not heard of it. */
function notSeenToEnd(runs: readonly StoppedRun[], trees: readonly KilledTree[]): StoppedRun[] {
  const gone = new Set(trees.filter(({ incident }) => incident && !incident.survived).map(({ run }) => run));
  return runs.filter(
    ({ id, door, process }) => !gone.has(id) && (door === "supervisor" || !process || seenAlive(process) !== false),
  );
}

async function dismissEnded(ledger: Ledger, listed: readonly StoppedRun[], left: readonly StoppedRun[], by: string) {
  // A dismissal also covers the runs below.
  const roots = new Set(left.map(({ root }) => root));
  try {
    for (const { id } of listed.filter(({ root }) => !roots.has(root))) {
      await ledger.dismiss({ target: `run:${id}`, by, reason: "A kill saw its processes end." });
    }
  } catch {
    // They stay on the list, as they do for an agent's key, which may not dismiss.
  }
}

/** Latches a target, ends its trees and verifies that they are gone. The trees die even if the ledger is unusable. */
export async function kill(
  source: Ledger | (() => Promise<Ledger>),
  target: string,
  options: KillOptions,
): Promise<KillReport> {
  const { by, reason, grace, rollback, dryRun = false, ledgerOnly, cwd, env = process.env } = options;
  const chain = options.chain ?? env.KILLCORD_CHAIN;
  const grounds = { cause: "operator", reason: reason ?? `Killed by ${by}.` } as const;
  const order = { grounds, by, grace, rollback, chain: chain ? resolve(chain) : undefined };
  let resolved: Match | undefined;
  // A run that ended last week and left a server behind is no part of the emergency, unless it is the one named.
  const orderFor = (record: TreeRecord): KillOrder => {
    const named = record.run.startsWith((resolved?.target ?? target).replace(/^run:/, ""));
    return record.ended && !named ? { ...order, rollback: false } : order;
  };
  const registry = new TreeRegistry(env);
  const targeted = new Map<string, TreeRecord>();
  const kills: TreeKill[] = [];
  const startKills = (records: readonly TreeRecord[]) => {
    if (ledgerOnly) return;
    for (const record of records.filter(({ run }) => !targeted.has(run))) {
      targeted.set(record.run, record);
      if (dryRun) continue;
      const one = new TreeKill(record, orderFor(record), env);
      kills.push(one);
      // A supervisor that was told first would end this process before it had set the latch.
      if (!one.delegated) one.begin(options.force);
    }
  };

  const refuseIfElsewhere = ([record]: readonly TreeRecord[]) => {
    const elsewhere = target === "last" && rollback && !dryRun && lastIsElsewhere(record?.folder, cwd);
    if (!elsewhere) return;
    const advice = `To kill it and change the files there, give its id, as in: killcord kill ${record?.run} --rollback`;
    throw new AmbiguousTarget(`${elsewhere} Nothing was stopped. ${advice}`);
  };

  const killByName = () => {
    const whose = (record: TreeRecord) => (options.agent ?? record.agent) === record.agent;
    const named = treesNamed(registry.list().filter(whose), target, cwd);
    refuseIfElsewhere(named);
    startKills(named);
  };

  let ledger: Ledger | undefined;
  const latches: Latch[] = [];
  const runsReached = new Map<string, RunEntry>();
  const unrecorded: string[] = [];
  let unrecordedLatch: string | undefined;
  const ledgerTimeout = setTimeout(() => {
    try {
      if (!resolved && /^(all$|(run|thread|agent|pid):)/.test(target)) killByName();
    } catch {
      // It is met again, and reported, once the ledger has answered or failed.
    }
  }, LEDGER_TIMEOUT_MS);
  try {
    const opened = typeof source === "function" ? await source() : source;
    ledger = opened;
    const matches = await resolveTargets(opened, target, { agent: options.agent, cwd });
    const records = registry.list();
    const named = matches.flatMap((match) => treesUnder(records, match));
    refuseIfElsewhere(named);
    resolved = matches[0];
    // The signals go first, since a locked ledger keeps the latch waiting.
    startKills(named);
    const asked = grace !== undefined || rollback ? { order: { grace, rollback } } : {};
    for (const { pid: _, ...match } of matches) {
      const latched = await opened.latch({ ...match, by, reason, level: "kill", dryRun, ...asked });
      latches.push(...latched.latches);
      unrecordedLatch ??= latched.unrecorded;
      for (const run of latched.reached) runsReached.set(run.id, run);
    }
  } catch (error) {
    if (ledgerOnly) throw error;
    const unmatched = ledger !== undefined && resolved === undefined && error instanceof InputError;
    // A ledger that was replaced, or another than the supervisor's, has never heard of a run that is alive all the same.
    if (!resolved && !(error instanceof AmbiguousTarget)) killByName();
    if (targeted.size === 0 && unmatched) throw error;
    unrecorded.push(`The stop was not recorded, so a new run can still start. ${reasonOf(error)}`);
    ledger = undefined;
  } finally {
    clearTimeout(ledgerTimeout);
  }

  if (unrecordedLatch) unrecorded.push(`${unrecordedLatch} ${HOLDS_ANYWAY}`);
  const reached = [...runsReached.values()];
  const running = () => ledger && liveRuns(ledger, {}).catch(() => undefined);
  const runs = [...reached, ...(ledger && resolved ? await idleRuns(ledger, resolved, reached) : [])];
  const live = runs.length > 0 ? await running() : [];
  const { records, spared } = resolved
    ? treesReached(resolved, { latches, reached: runs }, live, registry.list())
    : { records: [], spared: [] };
  startKills(records);
  if (ledger && resolved && targeted.size + reached.length === 0 && (await awaitRegistry(env)))
    startKills(treesUnder(registry.list(), resolved));
  for (const one of kills) if (one.delegated) one.begin();

  const trees = dryRun
    ? await Promise.all([...targeted.values()].map((record) => previewKill(record, orderFor(record), env)))
    : await Promise.all(
        kills.map(async (one): Promise<KilledTree> => {
          const killed = await one.outcome(ledger);
          unrecorded.push(...one.unrecorded);
          const { tree = [], survivors = [] } = killed?.incident ?? {};
          return { run: one.record.run, pid: one.record.root.pid, processes: tree, survivors, ...killed };
        }),
      );
  const elsewhere = (runs: readonly RunEntry[]) => commandsAmong(runs, env).filter(({ id }) => !targeted.has(id));
  let unconfirmed: StoppedRun[] = [];
  let remote: RemoteTree[] = [];
  if (ledger && resolved) {
    // A ledger that cannot take the latch cannot take a supervisor's report either.
    const recorded = !dryRun && !unrecordedLatch;
    const told = recorded ? elsewhere(reached) : [];
    const listed = await awaitCommands(ledger, { ...resolved, latches, reached }, told, {
      level: "kill",
      grace,
      rollback,
    });
    unconfirmed = notSeenToEnd(listed, trees);
    if (recorded) await dismissEnded(ledger, listed, unconfirmed, by);
    const open = new Set(unconfirmed.map(({ id }) => id));
    remote = await remoteTrees(
      ledger,
      told.filter(({ id }) => !open.has(id)),
      rollback,
    );
  }
  for (const run of elsewhere(dryRun ? reached : unconfirmed)) {
    const status = dryRun ? "would be told through the ledger" : "has not confirmed its end";
    spared.push({ run: run.id, why: `its supervisor on ${printable(hostOf(run))} ${status}`, unconfirmed: true });
  }
  const found = { latches, reached, trees, remote, spared, unconfirmed, unrecorded };
  return { target: resolved?.target ?? target, dryRun, ledger: ledger?.where, ...found };
}
