// What an agent may send of its traces, and what an operator reads of them.

import { z } from "zod";
import { LARGEST_CAPTURE } from "../../policy/capture.js";
import { stringifyJson } from "../../text/json.js";
import { MAX_EDGES, MAX_EVENTS, MAX_NODES } from "../trace-limits.js";
import { run } from "./entities.js";
import { cause, count, flag, name, shortText, spanKind, status, usage } from "./fields.js";

const text = z.string();
const number = z.number();
const ms = z.number().min(0).max(1e15);

export const content = z.object({
  mark: z.enum(["disabled", "captured", "redacted", "truncated", "missing"]),
  value: z
    .unknown()
    .refine((value) => (stringifyJson(value) ?? "").length <= LARGEST_CAPTURE, "must be at most 64 KiB of JSON")
    .optional(),
  fields: z.array(text).readonly().optional().describe("The only fields that `capture` keeps. Absent if it keeps all."),
});

/** Each process that works on a run is a `source`, and numbers its events from 1, so that a lost one leaves a hole. */
export const serial = z.object({ source: name, n: count.min(1) });

/** `at` is by the sender's clock. */
const event = serial.extend({ run: name, at: ms });
/** Digits alone are an action's id. */
const spanId = z
  .string()
  .max(512)
  .regex(/^\d*[^\d\0][^\0]*$/, "must hold no NUL, and not be a number");

const spanEvent = z.discriminatedUnion("type", [
  event.extend({
    type: z.literal("begin"),
    id: spanId,
    kind: spanKind,
    name: shortText,
    parent: name.optional(),
    node: shortText.optional(),
    captured: content.optional(),
  }),
  event.extend({
    type: z.literal("end"),
    id: spanId,
    status,
    ms,
    usage: usage.optional(),
    captured: content.optional(),
  }),
  event.extend({
    type: z.literal("rule"),
    name: shortText,
    parent: name.optional(),
    result: z.enum(["matched", "unmatched", "broken", "failed"]),
    /** Only a predicate, code or a judge is timed. */
    ms: ms.optional(),
  }),
]);

export const graph = z.object({
  /** `id` is its path, and `name` is what rules call it. `parent` is the id of the node whose subgraph it is in. */
  nodes: z.array(z.object({ id: shortText, name: shortText, parent: shortText.optional() })).max(MAX_NODES),
  edges: z.array(z.object({ from: shortText, to: shortText, conditional: flag })).max(MAX_EDGES),
  /** It had more nodes or edges than are kept. */
  truncated: flag,
});

export const spans = z.object({ events: z.array(spanEvent).max(MAX_EVENTS), sent: ms });

export const heartbeat = z.object({
  agent: name,
  /** Tells this process's guard from any other. */
  instance: name,
  door: name,
  host: shortText,
  pid: count,
  policy: name,
  topology: name.optional(),
  /** The graph itself, until the ledger has it under its digest, `topology`. */
  graph: graph.optional(),
  leaving: z.boolean().optional(),
});

const marked = content.extend({ id: text.optional().describe("Under which its value can be fetched.") });

const end = z.object({
  id: text,
  status,
  ms: number.optional(),
  usage: z.object({ inputTokens: count, outputTokens: count }).optional().describe("Absent unless it was reported."),
  usd: count.optional().describe("Millionths of a dollar."),
  unpriced: flag.describe("Its model has no price."),
  estimated: flag.describe("`usd` rests on an estimate of the usage or of the price."),
  taken: flag.describe("A gateway counted this call too, in its own run."),
  output: marked,
});

const step = end.partial().extend({
  ...{ id: text, kind: z.enum(["node", "model", "tool", "mcp", "retriever", "chain", "rule"]), name: text, at: number },
  ...{
    parent: text.optional(),
    node: text.optional(),
    path: text.optional().describe("The node's path, where that is more than its name."),
    asTool: flag.describe("An MCP server's tool that the scope `tool` covers too."),
    attempt: count.optional(),
    provider: text.optional(),
    programs: z.array(text).optional(),
    input: marked.optional(),
  },
  decision: z.enum(["allow", "repeat", "deny", "review", "halt"]).optional(),
  ...{ observed: flag, cause: cause.optional(), rule: text.optional(), reason: text.optional() },
  on: z.literal("result").optional().describe("This step is the judging of a call's result, not the call."),
  ...{ masked: flag, review: text.optional(), amounts: z.record(text, number).optional() },
  result: z.enum(["matched", "unmatched", "broken", "failed"]).optional().describe("A rule's."),
});

const comparison = z.object({
  ...{ id: text.optional(), name: text, step: count, similarity: number.optional() },
  finding: z
    .object({ level: text, detector: text, reason: text, steps: z.array(count), similarity: number })
    .optional(),
});

export const timelineQuery = z.object({
  after: name.optional().describe("The `cursor` of the page before."),
  limit: count.optional().describe("Of starts and ends: 1,000 unless told, at most 10,000, or 200 with `content`."),
  content: z.boolean().optional().describe("Include captured values."),
});

export const timelinePage = z.object({
  run,
  steps: z.array(step).describe("Those that began in this page, by their start. One with no status has not ended."),
  ends: z.array(end).describe("The ends of steps in earlier pages. Lay each over the step of its id."),
  gaps: z.array(z.object({ missing: count, from: number, to: number })).describe("All of the run's, on the last page."),
  comparisons: z.array(comparison).describe("What loop detection found, or measured, in this page."),
  cursor: text,
  more: z.boolean(),
});

export const topologyView = graph.extend({
  ...{ agent: text, digest: text },
  /** `id` is a node's path, `refusals` covers all that is inside it, and `running` are the live runs in it now. */
  counts: z.array(z.object({ id: text, name: text, visits: count, refusals: count, running: z.array(text) })),
  /** How many runs were counted, and whether the last of them was counted whole. */
  counted: z.object({ runs: count, whole: z.boolean() }),
});

export const connection = heartbeat
  .omit({ graph: true, leaving: true })
  .extend({ since: number, seen: number, connected: z.boolean() });
