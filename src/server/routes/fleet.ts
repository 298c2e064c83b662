// The fleet at a glance.
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { z } from "zod";
import { confirmations } from "../../ledger/rules/confirmations.js";
import { listActs, listAgents } from "../../ledger/rules/fleet.js";
import { listGrants } from "../../ledger/rules/grants.js";
import { lockoutOf } from "../../ledger/rules/keys.js";
import { listRuns } from "../../ledger/rules/run-lists.js";
import { costOfTrees, withTrees } from "../../ledger/rules/run-trees.js";
import { listLatches } from "../../ledger/rules/stopping.js";
import { listTotals } from "../../ledger/rules/total-lists.js";
import * as shape from "../../ledger/shapes/index.js";
import { liveRuns } from "../../operations/live-runs.js";
import { MAX_LISTED } from "../../operations/target.js";
import { numberedCursor, page, pageOf, paging } from "../paging.js";
import { route, type Services } from "../route.js";

const { count, name } = shape;

/** How many of its live runs, and of its totals, an agent's entry shows. */
const MAX_SHOWN = 50;

const agent = z.object({
  id: z.string().describe("Its name."),
  live: count.describe("How many of its runs are running."),
  runs: z.array(shape.run).describe(`The newest ${MAX_SHOWN} of those.`),
  spending: shape.spent
    .pick({ usd: true, inexact: true })
    .describe("What its live runs have cost, with the runs below them. No run counts twice."),
  last: shape.run.optional().describe("Its newest run."),
  totals: z.array(shape.total).describe(`The fullest ${MAX_SHOWN}, of its own and of those for all agents.`),
  latches: z.array(shape.latch),
  grants: z.array(shape.grant),
  reviews: count.describe("How many wait for a decision."),
  lockout: shape.lockout.optional().describe("Present while its requests are refused because its key has ended."),
});

async function entriesOf({ ledger, store }: Services, names: readonly string[]) {
  const live = await liveRuns(ledger, {});
  const waiting = await ledger.reviews({ state: "pending", limit: MAX_LISTED });
  const entries = [];
  for (const id of names) {
    const selector = { target: `agent:${id}` } as const;
    // A stop must not wait behind this page. Through the ledger, each of these lists would look for lost runs again.
    await yieldToEventLoop();
    const runs = live.filter((run) => run.agent === id);
    const { totals, ...entry } = await store.transact("read", function* (tx) {
      const [last] = yield* listRuns(tx, { ...selector, limit: 1, trees: true });
      return {
        runs: yield* withTrees(runs.slice(0, MAX_SHOWN)),
        spending: yield* costOfTrees(runs),
        last,
        lockout: yield* lockoutOf(tx, id, last?.started),
        totals: yield* listTotals(tx, selector),
        latches: yield* listLatches(tx, selector),
        grants: yield* listGrants(tx, selector),
      };
    });
    const fullness = ({ exhausted, spent, limit }: (typeof totals)[number]) => (exhausted ? 2 : spent / limit);
    entries.push({
      ...{ id, live: runs.length, ...entry },
      totals: totals.sort((a, b) => fullness(b) - fullness(a)).slice(0, MAX_SHOWN),
      reviews: waiting.filter((review) => review.agent === id).length,
    });
  }
  return entries;
}

export default [
  route({
    method: "GET",
    path: "/api/v1/agents",
    role: "viewer",
    summary: "The agents that have a key or have run, by name",
    input: paging.extend({ limit: z.int().min(1).max(500).default(100) }),
    output: page(agent),
    async handle({ cursor, limit }, { server }) {
      const names = await server.store.transact("read", (tx) => listAgents(tx, { after: cursor, limit }));
      return pageOf(await entriesOf(server, names), limit, ({ id }) => id);
    },
  }),
  route({
    method: "GET",
    path: "/api/v1/agents/{agent}",
    role: "viewer",
    summary: "One agent. A name that is unknown has an empty entry, since a stop may come before the first run",
    input: z.object({ agent: name }),
    output: agent,
    handle: async (input, { server }) => (await entriesOf(server, [input.agent]))[0],
  }),
  route({
    method: "GET",
    path: "/api/v1/confirmations",
    role: "viewer",
    summary: "The runs that the stop or kill on a target met, and whether each is known to have ended",
    input: shape.selector,
    output: z.object({
      latch: shape.latch.nullable().describe("Null, with no runs, if no stop or kill is on the target itself."),
      runs: z.array(shape.stoppedRun),
    }),
    async handle(selector, { server, ledger }) {
      const latches = await ledger.latches({ ...selector, limit: MAX_LISTED });
      const latch = latches.findLast((each) => each.target === selector.target && each.level !== "pause");
      if (!latch) return { latch: null, runs: [] };
      const runs = await server.store.transact("read", (tx) => confirmations(tx, selector, latch.since ?? latch.at));
      return { latch, runs };
    },
  }),
  route({
    method: "GET",
    path: "/api/v1/acts",
    role: "viewer",
    summary: "What operators have done, with who and why, newest first",
    input: paging.extend({ cursor: numberedCursor.optional(), by: name.optional(), agent: name.optional() }),
    output: page(shape.event),
    async handle({ cursor, ...filter }, { server }) {
      const acts = await server.store.transact("read", () => listActs({ ...filter, before: cursor }));
      return pageOf(acts, filter.limit, ({ id }) => id);
    },
  }),
];
