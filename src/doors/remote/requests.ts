// What an agent in another process may say. docs/internals/remote-gate.md describes the exchange.

import { z } from "zod";
import { count, name, scope, sentence, spanKind, status } from "../../ledger/shapes/fields.js";
import { CapturedByAgent } from "../../traces/capture.js";

const anything = z.unknown().optional();
/** Clients write null for what they do not have. */
const maybe = <T extends z.ZodType>(shape: T) =>
  shape
    .nullish()
    .transform((value) => value ?? undefined)
    .optional();
const text = maybe(z.string());
const flag = maybe(z.boolean());
const path = z
  .string()
  .max(4096)
  .regex(/^[^\0]+$/, "must be a path");

const usage = z.object({
  inputTokens: count,
  outputTokens: count,
  cacheReadTokens: maybe(count),
  cacheWriteTokens: maybe(count),
  longCacheWriteTokens: maybe(count),
});
const step = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("call"),
    actor: text,
    name: z.string(),
    args: z.unknown(),
    result: z.unknown(),
    failed: flag,
  }),
  z.object({ kind: z.literal("message"), actor: text, text: z.string() }),
]);

/** Which policy and ledger are meant, and what the agent's machine is like. */
const origin = z.object({
  source: maybe(name),
  memory: maybe(name),
  cwd: path,
  home: path,
  separator: z.enum(["/", "\\"]),
  env: z.partialRecord(z.enum(["KILLCORD_HOME", "XDG_STATE_HOME", "LOCALAPPDATA"]), path),
});

/** What a request has if its agent keeps its content (concealed.ts). */
const concealed = {
  mark: maybe(name),
  captured: maybe(
    z
      .object({ mark: z.enum(["captured", "redacted", "truncated", "missing"]), value: anything })
      .transform((content) => new CapturedByAgent(content)),
  ),
  outlined: maybe(z.object({ args: anything, state: anything })),
};

const action = z.object({
  ...concealed,
  scope,
  /** It is an MCP server's tool, which the framework holds among the app's own. */
  asTool: flag,
  name: z.string(),
  args: anything,
  state: anything,
  /** The state is too large to send unasked. */
  large: flag,
  node: text,
  path: text,
  actor: text,
  reply: maybe(name),
  checkpoint: maybe(name),
  /** The number of the request that admitted the action which this one is part of, or a span's id. */
  parent: maybe(z.union([count, name])),
  attempt: maybe(count),
  cwd: maybe(path),
  withholds: flag,
  /** A pending review is handed back, and not waited for. */
  holds: flag,
  /** The agent can run the call with a reviewer's edit, and is asked whether the tool takes it. */
  editable: flag,
  estimate: maybe(z.object({ provider: text, inputTokens: count, outputTokens: count })),
  /** Instead of an estimate: what to make one from. */
  model: maybe(
    z.object({
      prompts: z.array(z.union([z.string(), z.array(z.unknown())])).min(1),
      tools: anything,
      provider: text,
      maxTokens: maybe(count),
      leastTokens: maybe(count),
      /** The agent will take out of `tools` those that the provider would run and the rules refuse. */
      withdraws: flag,
      /** Notices of a repeat, which the model has yet to read. Absent if no note can be added to its prompt. */
      notes: maybe(z.array(sentence)),
    }),
  ),
  /** For a graph's node: its place among those that were fanned out, and whether nothing has run before it. */
  graph: maybe(z.object({ position: z.string(), opening: z.boolean() })),
});

const inRun = z.object({ run: name });

export const REQUESTS = {
  start: origin.extend({
    mark: concealed.mark,
    run: name,
    source: name,
    /** An adapter names itself. A kill treats the runs of killcord's own servers differently, so those names are taken. */
    door: z.string().regex(/^(?!supervisor|gateway|hook|replay)[a-z][a-z0-9-]{0,39}$/),
    thread: text,
    labels: z.record(z.string(), z.unknown()),
    parent: maybe(name),
    /** The parent's step that starts it. */
    step: action.shape.parent,
    /** The path of the parent's node that starts it. */
    path: text,
    topology: maybe(name),
    /** The app has a redactor for what is captured. */
    redacts: flag,
    process: z.object({ host: name, space: name, pid: count, started: z.string().regex(/^\d{0,20}$/) }),
  }),
  admit: action.extend({ ...inRun.shape, call: maybe(name) }),
  /** The answer to the `admit` with this `call` was lost, so the action has not run. */
  withdraw: inRun.extend({ call: name, scope, name: z.string() }),
  settle: inRun.extend({
    ...concealed,
    ticket: count,
    status,
    result: anything,
    /** It returned, but what it returned is a failure. */
    failed: flag,
    usage: maybe(usage),
    /** What the provider answered to a model call. */
    replies: maybe(
      z.array(z.object({ path: z.string(), streamed: z.boolean(), parts: z.array(z.record(z.string(), z.unknown())) })),
    ),
    /** How many of a model call's requests its client gave up on. */
    dropped: maybe(count.max(100)),
    step: maybe(step),
    /** What the caller answered to a node's own interrupts. */
    answers: maybe(z.array(z.unknown())),
    /** Whether to hand over the notes for the model. */
    notes: flag,
    /** For an action that was admitted on a connection since lost. */
    earlier: maybe(z.object({ seq: count, action })),
  }),
  release: action.extend({ ...inRun.shape, result: anything, parts: anything }),
  hear: inRun.extend({ texts: z.array(z.string()), fresh: z.boolean() }),
  input: inRun.extend({ input: anything, system: anything }),
  see: inRun.extend({ step }),
  notes: inRun,
  /** Whether a request to this model, made outside a framework's model class, must be admitted. */
  counts: inRun.extend({ name: z.string(), host: z.string() }),
  begin: inRun.extend({
    span: name,
    kind: spanKind,
    name: z.string(),
    input: anything,
    captured: concealed.captured,
    parent: action.shape.parent,
    node: text,
  }),
  finish: inRun.extend({
    span: name,
    kind: spanKind,
    status,
    output: anything,
    captured: concealed.captured,
    usage: maybe(usage),
  }),
  end: inRun.extend({
    state: z.enum(["completed", "failed", "paused", "blocked"]),
    grounds: maybe(
      z.object({
        cause: z.enum(["rule", "grant", "budget", "effect", "review", "loop", "children", "unavailable"]).catch("rule"),
        rule: maybe(name).catch(undefined),
        reason: sentence.catch("An action was refused."),
      }),
    ),
  }),
  /** A worker process has done its part of a run that goes on elsewhere. */
  leave: inRun,
  /** A loop router's look at one run of one graph. */
  route: z.object({ graph: name, options: z.looseObject({}), state: anything, node: text }),
  /** How to make the outline of a text, and how to find credentials in one. */
  patterns: z.object({}),
  /** The agent posts the alerts that the gate asks it to, until it sends `flush` at its exit. */
  deliver: z.object({}),
  flush: z.object({}),
  /** `within` is the supervised run that the caller is part of. */
  operate: origin.extend({
    command: z.enum([
      ...(["stop", "pause", "reset", "revoke", "grant", "effects", "resolve"] as const),
      ...(["status", "log", "topup", "kill", "rollback"] as const),
      ...(["reviews", "review", "approve", "reject", "keys", "addKey", "rotateKey", "revokeKey"] as const),
    ]),
    args: z.array(z.unknown()).max(3),
    within: maybe(name),
  }),
  /** The run goes on from an earlier checkpoint, and leaves all but those `kept` behind. */
  branch: inRun.extend({ kept: z.array(name) }),
  /** It is answered once the agent has been told of any stop that holds the run. */
  refresh: inRun,
  abandon: origin.extend({ thread: name, kept: z.array(name) }),
};

export type Request<Op extends keyof typeof REQUESTS> = z.output<(typeof REQUESTS)[Op]>;
export type Origin = z.output<typeof origin>;
export type ActionFields = z.output<typeof action>;

/** The answers to the questions that the gate may put back. */
export const ANSWERS = {
  policy: z
    .union([z.object({ path, bytes: z.base64() }), z.object({ folder: path, document: z.looseObject({}) })])
    .and(z.object({ predicates: z.record(z.string(), z.object({ version: z.unknown(), description: z.unknown() })) })),
  topology: z.object({
    nodes: z.array(z.object({ id: z.string(), name: text, parent: text })),
    edges: z.array(z.object({ from: z.string(), to: z.string(), conditional: flag })),
  }),
  paths: z.array(z.object({ place: maybe(path), exists: z.boolean(), hidden: flag })),
  state: z.unknown(),
  content: z.object({ args: anything, state: anything }),
  reads: z.null(),
  edit: z.boolean(),
  variables: z.record(name, sentence),
  post: z.object({ status: count, retryAfter: maybe(sentence) }),
  redact: z.array(z.string().nullable()),
  predicate: z.union([z.boolean(), z.literal("review")]),
};

export type Answer<About extends keyof typeof ANSWERS> = z.output<(typeof ANSWERS)[About]>;

/** Puts a question to the agent, which is waiting for the answer to a request of its own. */
export type Ask = <About extends keyof typeof ANSWERS>(about: About, details?: object) => Promise<Answer<About>>;
