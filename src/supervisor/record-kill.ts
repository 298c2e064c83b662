import { Denied, messageOf } from "../errors.js";
import type { Ledger } from "../ledger/ledger.js";
import { appendToChain } from "./chain.js";
import { type Incident, type LastAction, saveIncident } from "./incident.js";
import { summarizeProcess, without } from "./process-summary.js";
import type { KillOrder, TreeRecord } from "./registry.js";
import type { EndResult } from "./tree/end.js";
import { Tree } from "./tree/tree.js";
import type { RollbackReport } from "./workspace/report.js";

const LAST_ACTIONS = 20;

export interface RecordedKill {
  readonly incident: Incident;
  /** Where it was written, if it could be. */
  readonly file?: string;
}

/** A ledger's refusal is worded for a model. An operator needs only its reason. */
export function reasonOf(error: unknown): string {
  return error instanceof Denied ? error.reason : messageOf(error);
}

async function lastActions(ledger: Ledger | undefined, run: string): Promise<LastAction[] | undefined> {
  const records = await ledger?.records({ target: `run:${run}`, limit: 4 * LAST_ACTIONS });
  return records
    ?.flatMap((record) => (record.kind === "action" ? record : []))
    .slice(-LAST_ACTIONS)
    .map(({ at, run, scope, name, decision }) => ({ at: new Date(at).toISOString(), run, scope, name, decision }));
}

/** The incident has the rollback too, so a ledger that is away loses nothing. */
async function logRollback(ledger: Ledger, report: RollbackReport, { by = "killcord" }: KillOrder): Promise<void> {
  const { run, restored, removed, left, failed, repositories } = report;
  const changes = [restored, removed, ...repositories.flatMap((git) => [git.restored, git.branches])];
  if (changes.every(({ length }) => length === 0)) return;
  const reason = `${restored.length} restored, ${removed.length} removed, ${left.length + failed.length} left alone.`;
  await ledger.recordRollback({ run, withKill: true, by, reason }).catch(() => {});
}

/** Marks the files, rolls back if asked, and writes the incident. It never throws: what fails is in `problems`. */
export async function recordKill(kill: {
  record: TreeRecord;
  order: KillOrder;
  ended: EndResult;
  ledger: Ledger | undefined;
  env: NodeJS.ProcessEnv;
}): Promise<RecordedKill> {
  const { record, order, ended, ledger, env } = kill;
  const now = Date.now();
  const problems: string[] = [];
  const attempt = async <T>(failure: string, step: () => T | Promise<T>): Promise<T | undefined> => {
    try {
      return await step();
    } catch (error) {
      problems.push(`${failure}: ${reasonOf(error)}`);
      return undefined;
    }
  };

  const marked = await attempt("The changed files could not be listed", async () =>
    (await import("./workspace/snapshot.js")).markEnd(record.run, env),
  );
  const requested = record.rollback || order.rollback === true;
  const rollback = requested
    ? await attempt("Nothing was rolled back", async () => {
        if (!ended.gone) throw new Error("a process survived, and may still be writing");
        return (await import("./workspace/rollback.js")).rollback(record.run, { env });
      })
    : undefined;
  const [actions] = await Promise.all([
    attempt("The last actions could not be read", () => lastActions(ledger, record.run)),
    rollback && ledger && logRollback(ledger, rollback, order),
  ]);

  const { backend } = new Tree(record.handle);
  const { count = 0, processes = [] } = order.census ?? {};
  const tree = without(processes, ended.spared);
  const incident: Incident = {
    type: "EMERGENCY_STOP",
    timestamp: new Date(now).toISOString(),
    run: record.run,
    agent: record.agent,
    pid: record.root.pid,
    cause: order.grounds.cause,
    reason: order.grounds.reason,
    by: order.by ?? null,
    duration_seconds: (now - record.began) / 1000,
    memory_usage_mb: Number(((order.census?.memory ?? 0) / 2 ** 20).toFixed(1)),
    files_modified: marked?.changed ?? null,
    rollback_requested: requested,
    rollback_applied: rollback?.complete === true && rollback.left.length === 0,
    rollback: rollback ?? null,
    means: backend,
    processes: count - processes.length + tree.length,
    tree,
    survivors: ended.survivors.map(summarizeProcess),
    survived: !ended.gone,
    spared: ended.spared.map(summarizeProcess),
    // An adopted process may have started daemons before it was held, and a spared service is out of its cgroup.
    verified: ended.gone && backend !== "lineage" && !record.adopted && ended.spared.length === 0,
    last_actions: actions ?? null,
    problems,
  };
  const chain = order.chain ?? record.chain;
  if (chain)
    await attempt("The chain has no entry", () => appendToChain(chain, record.agent, JSON.stringify(incident)));
  return { incident, file: await attempt("The incident could not be written", () => saveIncident(incident, env)) };
}
