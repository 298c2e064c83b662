import { z } from "zod";
import type { RunEntry } from "../../ledger/entities.js";
import { Refused } from "../../ledger/http/protocol.js";
import type { Ledger } from "../../ledger/ledger.js";
import * as shape from "../../ledger/shapes/index.js";
import { chargesTo } from "../../operations/budget-charges.js";
import { reportRun } from "../../supervisor/report.js";
import { readRecord } from "../../supervisor/workspace/records.js";
import { numberedCursor, page, pageOf, paging } from "../paging.js";
import { route } from "../route.js";

const { count, name, spent } = shape;
const one = z.object({ id: name });
const flag = z.boolean().optional();

export async function runAt(ledger: Ledger, id: string, trees?: boolean): Promise<RunEntry> {
  const [run] = await ledger.runs({ id, trees });
  if (!run) throw new Refused(404, `There is no run ${id}`);
  return run;
}

export function hasSnapshot(run: RunEntry, env: NodeJS.ProcessEnv): boolean {
  try {
    return readRecord(run.id, env)?.start !== undefined;
  } catch {
    return false;
  }
}

export default [
  route({
    method: "GET",
    path: "/api/v1/runs",
    role: "viewer",
    summary: "Runs, newest first",
    input: paging.extend({
      ...{ agent: name.optional(), state: shape.runState.optional(), cause: shape.cause.optional() },
      target: shape.target.optional().describe("`run:ID` means that run and all below it."),
      since: count.optional().describe("Those that started at this time or later."),
      until: count.optional().describe("Those that started before this time."),
      activeSince: count.optional().describe("Those that were still going at this time, or started later."),
      parent: name.optional().describe("Those that this run started itself."),
      byEnd: flag.describe("Only those that have ended, the last to end first."),
    }),
    output: page(shape.run),
    handle: async ({ cursor, ...filter }, { ledger }) =>
      pageOf(await ledger.runs({ ...filter, before: cursor, trees: true }), filter.limit, ({ id }) => id),
  }),
  route({
    method: "GET",
    path: "/api/v1/runs/{id}",
    role: "viewer",
    summary: "One run, with the stops and budget totals that apply to it",
    input: one,
    output: shape.run.extend({
      latches: z.array(shape.latch),
      totals: z.array(shape.total),
      snapshot: z.boolean().describe("Whether this server has its snapshot, and so can roll it back."),
    }),
    async handle({ id }, { server, ledger }) {
      const run = await runAt(ledger, id, true);
      const selector = { target: `run:${id}` } as const;
      const [latches, totals] = await Promise.all([ledger.latches(selector), ledger.totals(selector)]);
      return { ...run, latches, totals, snapshot: hasSnapshot(run, server.env) };
    },
  }),
  route({
    method: "GET",
    path: "/api/v1/runs/{id}/records",
    role: "viewer",
    summary: "The records of a run and of the runs below it, oldest first",
    input: paging.extend({ id: name, cursor: numberedCursor.optional(), name: name.optional(), refused: flag }),
    output: page(shape.record),
    async handle({ id, cursor = 0, ...filter }, { ledger }) {
      await runAt(ledger, id);
      const records = await ledger.records({ ...filter, target: `run:${id}`, after: cursor });
      return pageOf(records, filter.limit, (last) => last.id);
    },
  }),
  route({
    method: "GET",
    path: "/api/v1/runs/{id}/charges",
    role: "viewer",
    summary: "What a run and the runs below it have charged to a budget, as up to 200 points of a running sum",
    input: z.object({ id: name, budget: z.string().max(2000).describe("The budget's id.") }),
    output: z.object({ points: z.array(z.object({ at: z.number(), amount: z.number() })) }),
    async handle({ id, budget }, { ledger }) {
      await runAt(ledger, id);
      const [total] = await ledger.totals({ target: `run:${id}`, budget, limit: 1 });
      return { points: total ? await chargesTo(ledger, id, total) : [] };
    },
  }),
  route({
    method: "GET",
    path: "/api/v1/runs/{id}/report",
    role: "viewer",
    summary: "How a run ended, what it cost and what it changed, as `killcord report --json` gives it",
    input: one,
    output: z.object({
      ...shape.run.pick({ id: true, agent: true, thread: true, state: true, started: true }).shape,
      ...{ grounds: shape.grounds.nullable(), ended: z.number().nullable(), spent, truncated: z.boolean() },
      models: z.array(spent.omit({ steps: true }).extend({ name: z.string(), calls: count })),
      commands: z.array(z.object({ command: z.string(), count })),
      refused: z.array(z.object({ name: z.string(), reason: z.string().optional(), count })),
      held: z.array(z.object({ name: z.string(), reason: z.string().optional(), count })),
      stoppedAt: z.object({ run: z.string(), seq: count, name: z.string(), setLatch: z.boolean() }).nullable(),
      spending: z.array(z.object({ at: z.number(), tokens: z.number(), usd: z.number() })),
      changes: z
        .object({
          files: z.array(z.object({ path: z.string(), change: z.enum(["created", "changed", "deleted"]) })),
          commits: z.array(z.object({ id: z.string(), subject: z.string() })),
          ...{ folder: z.string(), snapshots: count, beforeLoop: count.nullable(), rolledBack: z.boolean() },
        })
        .nullable()
        .describe("Null unless this server has the run's snapshots."),
      loop: z.object({ detector: z.string(), reason: z.string(), steps: z.array(count), spent }).nullable(),
      timeline: z.array(
        z.object({ run: z.string(), at: z.number(), name: z.string(), tokens: z.number(), usd: z.number() }),
      ),
    }),
    handle: async ({ id }, { ledger, server }) => reportRun(ledger, await runAt(ledger, id), server.env),
  }),
];
