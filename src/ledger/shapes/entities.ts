// The ledger's entities, as they are sent.

import { z } from "zod";
import { INEXACT } from "../../prices/cost.js";
import { CONFIRMATIONS } from "../confirmations.js";
import { ROLES } from "../keys.js";
import { cause, count, details, labelsOf, level, measure, name, shortText, target } from "./fields.js";

const text = z.string();
const number = z.number();

export const role = z.enum(ROLES);

/** What actions add up to. Each amount has a maximum, and their sum has none. */
export const spent = z.object({ steps: number, tokens: number, usd: number, inexact: z.enum(INEXACT).optional() });

export const grounds = z.object({ cause, rule: text.optional(), reason: text });
export const runState = z.enum(["running", "completed", "failed", "paused", "blocked", "halted", "lost"]);
export const effectState = z.enum(["running", "done", "unknown", "not-run"]);
export const reviewState = z.enum(["pending", "approved", "rejected", "used", "expired", "void"]);
const whose = { agent: text, thread: text, run: text };

export const run = z.object({
  ...{ id: text, agent: text, thread: text, parent: text.optional(), root: text, door: text, policy: text },
  labels: labelsOf(text),
  topology: text.optional(),
  state: runState,
  grounds: grounds.optional(),
  ...{ started: number, ended: number.optional(), active: number },
  ...{ ...spent.shape, refused: number },
  process: z.object({ host: text, space: text, pid: number, started: text }).optional(),
  details,
  tree: spent
    .extend({ refused: number, children: number, subscription: z.literal(true).optional() })
    .optional()
    .describe("What it and all the runs below it add up to. Its other figures are its own."),
});

export const stoppedRun = run.extend({ confirmation: z.enum(CONFIRMATIONS) });

export const order = z
  .object({ grace: number.min(0).max(1e15).optional(), rollback: z.boolean().optional() })
  .describe("With a kill: how long a supervisor waits before SIGKILL, and whether it then restores the folder.");
export const latch = grounds.extend({
  target,
  agent: text.optional(),
  level,
  at: number,
  since: number.optional().describe("When it was set as a stop, if it has since been raised to a kill."),
  by: text.optional(),
  order: order.optional(),
});
export const latched = z.object({ latches: latch.array(), reached: run.array(), unrecorded: text.optional() });

export const total = z.object({
  ...{ id: text, budget: text, target, agent: text.optional(), group: text.optional() },
  measure,
  window: z.union([number, z.enum(["day", "month"])]).optional(),
  when: text.optional(),
  ...{ limit: number, spent: number, reserved: number, exhausted: z.boolean() },
  inexact: z.literal("estimated").optional(),
});

export const grant = z.object({
  ...{ agent: text, tool: text, state: z.enum(["granted", "revoked", "expired"]), expires: number.optional() },
  ...{ at: number, by: text, reason: text.optional() },
  target: text
    .optional()
    .describe("The label that it is for. `agent` is then empty, unless it is for one agent alone."),
});

export const effect = z.object({
  ...{ id: text, ...whose, tool: text, state: effectState, at: number },
  ...{ checkpoint: text.optional(), abandoned: z.boolean(), result: z.unknown().optional() },
});

export const review = grounds.extend({
  ...{ id: text, ...whose, scope: text, name: text, node: text.optional(), args: z.unknown() },
  ...{ state: reviewState, at: number, expires: number, by: text.optional(), note: text.optional() },
  on: z.literal("result").optional().describe("The action has run, and its result waits. `args` is { args, result }."),
  precedent: text.optional().describe("Memory decided it, by this example."),
  editedArgs: z.unknown().optional().describe("What a person approved in the place of `args`."),
  labels: labelsOf(text).describe("The labels of the run that asked."),
  via: text.optional().describe("If an app named `by`: the user or the token that sent the decision."),
  voidReason: text.optional(),
});

export const record = z
  .object({ id: number, ...whose, seq: number, at: number, hash: text, kind: text })
  .describe("Its other fields depend on its kind: start, action, outcome, note or end.");

export const event = z.object({
  ...{ id: number, at: number, type: text, reason: text, cause: cause.optional(), rule: text.optional() },
  ...{ target: target.optional(), level: level.optional(), tools: z.array(text).optional() },
  ...{ agent: text.optional(), thread: text.optional(), run: text.optional() },
  ...{ review: text.optional(), by: text.optional() },
});

export const holder = z.object({ id: text, role, name: text, expires: number.optional() });
export const key = holder.extend({
  state: z.enum(["active", "expired", "revoked"]),
  at: number,
  by: text,
  note: text.optional(),
  replacedBy: text.optional(),
});
export const lockout = z.object({
  ...{ key: text, state: z.enum(["expired", "revoked"]), at: number },
  partly: z.boolean().describe("The agent has another key that works, and a process still sends this one."),
});

const decided = z.object({
  id: text,
  approved: z.boolean(),
  args: z.unknown(),
  by: text,
  note: text.optional(),
  at: count,
});
export const example = decided.extend({ agent: text, node: text.optional(), scope: text, name: text, rule: text });
export const likeDecision = decided.extend({
  likeness: z.enum(["same", "alike", "other"]),
  similarity: number.optional(),
});

/** How far pruning has come. `told` says that the event about who pruned has been raised. */
export const pruneCursor = z.object({ stage: count, at: count, n: count, told: z.boolean() });
export const pruned = z.object({ runs: count, records: count, contents: count, next: pruneCursor.optional() });

export const verifyCursor = z.object({ agent: name.optional(), n: count, seq: count, owner: shortText });
export const verification = z.object({
  runs: count,
  records: count,
  faults: z.array(z.object({ run: text, fault: text })),
  next: verifyCursor.optional(),
});
