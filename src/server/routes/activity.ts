// What agents have done and spent over time.
import { z } from "zod";
import { addTo, MAX_STOPS, MINUTE, noSums, type Sums, stopsSince, type Tally } from "../../ledger/rules/tallies.js";
import * as shape from "../../ledger/shapes/index.js";
import { route } from "../route.js";

const { count, name } = shape;

const DAY = 24 * 60 * MINUTE;
/** Of each list. */
const MAX_LISTED = 50;
const MAX_CHARTED = 5;

const query = z.object({
  agent: name.optional(),
  span: count.min(MINUTE).default(DAY).describe("How far back from now, in milliseconds."),
  step: count.min(MINUTE).optional().describe("Whole minutes, in milliseconds. Default: about a hundredth of span."),
});

const sums = shape.spent.extend({
  ...{ refused: z.number(), calls: z.number().describe("Calls of models."), nudges: z.number() },
  subscriptionUsd: z.number().describe("The part of usd that is the list price of calls on a subscription."),
});

const series = z.object({
  step: count,
  points: z.array(sums.extend({ at: z.number() })),
  complete: z.boolean().describe("False if there were too many records to reach the start."),
});

const grounds = { cause: shape.cause.optional(), rule: z.string().optional(), count };

const spend = series.extend({
  total: sums,
  groups: z
    .array(
      sums.extend({
        name: z.string().nullable().describe("Null for the runs that lack the label."),
        values: z
          .array(z.number())
          .optional()
          .describe(`Its usd at each point. Only the first ${MAX_CHARTED} have it.`),
      }),
    )
    .describe(`The costliest ${MAX_LISTED}.`),
  others: sums.extend({ groups: count }).describe("The groups that are not listed, together."),
  labels: z.array(z.string()).describe("The names of the labels that were in use."),
  refusals: z.array(z.object({ name: z.string(), ...grounds })).describe(`The most frequent ${MAX_LISTED}.`),
  stops: z.array(z.object(grounds)).describe("Halted runs. A run that was halted with its parent is not counted."),
});

export type Spend = z.infer<typeof spend>;

/** Counts things that are alike. */
class Counter<Thing extends object> {
  readonly #counts = new Map<string, Thing & { count: number }>();

  add(thing: Thing, times = 1): void {
    const key = JSON.stringify(thing);
    this.#counts.set(key, { ...thing, count: (this.#counts.get(key)?.count ?? 0) + times });
  }

  mostFrequent() {
    return [...this.#counts.values()].sort((a, b) => b.count - a.count).slice(0, MAX_LISTED);
  }
}

/** Undefined for a tally that belongs to no group: a tool call has no model. */
function groupOf({ agent, model, labels }: Tally, by: string): string | null | undefined {
  if (by === "agent") return agent;
  if (by === "model") return model;
  const label = by.slice("labels.".length);
  return Object.hasOwn(labels, label) ? String(labels[label]) : null;
}

function sumOf(parts: readonly Sums[]): Sums {
  const total = noSums();
  for (const part of parts) addTo(total, part);
  return total;
}

export default [
  route({
    method: "GET",
    path: "/api/v1/activity",
    role: "viewer",
    summary: "Actions, refusals, tokens and spend over time",
    input: query,
    output: series,
    handle: (input, { server }) => server.activity.series(input),
  }),
  route({
    method: "GET",
    path: "/api/v1/spend",
    role: "viewer",
    summary: "Spend over time by agent, model or label, with the calls that were refused and the runs that were halted",
    input: query.extend({
      by: z
        .string()
        .max(600)
        .regex(/^(agent|model|labels\..+)$/s, "Give agent, model, or labels.NAME")
        .default("agent"),
    }),
    output: spend,
    async handle({ by, ...input }, { server: { activity, store } }): Promise<Spend> {
      const groups = new Map<string | null, Sums & { readonly name: string | null; usdAt: Map<number, number> }>();
      const labels = new Set<string>();
      const refusals = new Counter<NonNullable<Tally["refusal"]>>();
      const { step, points, complete } = await activity.series(input, (tally, index) => {
        for (const label of Object.keys(tally.labels)) labels.add(label);
        if (tally.refusal) refusals.add(tally.refusal, tally.refused);
        const name = groupOf(tally, by);
        if (name === undefined || tally.steps + tally.refused + tally.calls === 0) return;
        const group = groups.get(name) ?? { name, ...noSums(), usdAt: new Map() };
        groups.set(name, group);
        addTo(group, tally);
        group.usdAt.set(index, (group.usdAt.get(index) ?? 0) + tally.usd);
      });
      const halted = await store.transact("read", () => stopsSince(points[0]?.at ?? 0, input.agent));
      const stops = new Counter<Omit<Spend["stops"][number], "count">>();
      for (const { cause, rule } of halted) stops.add({ cause, rule });

      const sorted = [...groups.values()].sort((a, b) => b.usd - a.usd || b.tokens - a.tokens || b.steps - a.steps);
      const others = sorted.slice(MAX_LISTED);
      return {
        ...{ step, points, complete: complete && halted.length < MAX_STOPS, total: sumOf(points) },
        groups: sorted.slice(0, MAX_LISTED).map(({ usdAt, ...group }, rank) => ({
          ...group,
          values: rank < MAX_CHARTED ? points.map((_, index) => usdAt.get(index) ?? 0) : undefined,
        })),
        others: { ...sumOf(others), groups: others.length },
        labels: [...labels].sort().slice(0, MAX_LISTED),
        refusals: refusals.mostFrequent(),
        stops: stops.mostFrequent(),
      };
    },
  }),
];
