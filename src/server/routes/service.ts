// What a server says about itself.
import { z } from "zod";
import { nothing } from "../../ledger/shapes/index.js";
import { liveRuns } from "../../operations/live-runs.js";
import { MAX_LISTED } from "../../operations/target.js";
import { family } from "../metrics.js";
import { openApi } from "../openapi.js";
import { type Route, route } from "../route.js";

const documents = new WeakMap<readonly Route[], Record<string, unknown>>();

function countsBy<T>(label: string, items: readonly T[], keyOf: (item: T) => string) {
  const counts = new Map<string, number>();
  for (const item of items) counts.set(keyOf(item), (counts.get(keyOf(item)) ?? 0) + 1);
  return [...counts].map(([key, count]) => [{ [label]: key }, count] as const);
}

export default [
  route({
    method: "GET",
    path: "/health",
    role: "anyone",
    summary: "Answers 200 while the database can be read, and 503 otherwise",
    input: nothing,
    output: z.object({ status: z.literal("ok") }),
    async handle(_, { server, ledger }) {
      await server.authenticator.hidingDetails(ledger.events({}));
      return { status: "ok" as const };
    },
  }),
  route({
    method: "GET",
    path: "/api/v1/openapi.json",
    role: "anyone",
    summary: "This document",
    input: nothing,
    output: z.record(z.string(), z.unknown()),
    handle(_, { server: { routes } }) {
      if (!documents.has(routes)) documents.set(routes, openApi(routes));
      return documents.get(routes);
    },
  }),
  route({
    method: "GET",
    path: "/api/v1/metrics",
    role: "viewer",
    summary: "Metrics, in Prometheus's text format",
    input: nothing,
    output: z.string(),
    writes: "text/plain",
    async handle(_, { server, ledger, response }) {
      const gauge = (name: string, help: string, samples: Parameters<typeof family>[3]) =>
        family(name, "gauge", help, samples);
      const fleet = async () => {
        const runs = countsBy("agent", await liveRuns(ledger, {}), ({ agent }) => agent);
        const latches = countsBy("level", await ledger.latches({ limit: MAX_LISTED }), ({ level }) => level);
        const pending = await ledger.reviews({ state: "pending", limit: MAX_LISTED });
        const reviews = countsBy("agent", pending, ({ agent }) => agent);
        return (
          gauge("live_runs", "Runs in the ledger that are running.", runs) +
          gauge("latches", "Pauses and stops that are in force.", latches) +
          gauge("waiting_reviews", "Reviews in the ledger that wait for a decision.", reviews)
        );
      };
      const gauges = await fleet().catch(() => "");
      const up = gauge("database_up", "Whether the database could be read.", [[{}, gauges ? 1 : 0]]);
      response.writeHead(200, { "content-type": "text/plain; version=0.0.4; charset=utf-8" });
      response.end(server.metrics.text() + up + gauges);
    },
  }),
];
